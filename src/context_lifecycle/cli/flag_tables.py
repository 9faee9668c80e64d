"""Giving a command the flags that a table declares. Typer reads them from its signature."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection, Iterable
from typing import Annotated, Any

import typer

Command = Callable[..., None]
FlagRow = tuple[Any, str | None, str]  # its type, its metavar and its help


def parameter(name: str, row: FlagRow, panel: str, flag: str = "") -> inspect.Parameter:
    """A switch that is left out is False, and any other flag None."""
    kind, metavar, text = row
    flag = flag or "--" + name.replace("_", "-")
    option = typer.Option(flag, metavar=metavar, help=text, rich_help_panel=panel)
    kind, default = (kind, False) if kind is bool else (kind | None, None)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
    )


def standing_for(
    command: Command, wrapper: Command, drops: Collection[str], adds: Iterable[inspect.Parameter]
) -> Command:
    """The wrapper, with the command's name and help, and its parameters but for those changes."""
    own = inspect.signature(command, eval_str=True).parameters.values()
    parameters = [*(p for p in own if p.name not in drops), *adds]
    functools.update_wrapper(wrapper, command)
    vars(wrapper)["__signature__"] = inspect.Signature(parameters)
    wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
    return wrapper
