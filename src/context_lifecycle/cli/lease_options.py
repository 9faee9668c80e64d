"""The LEASE flags, declared once for every command that takes them."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection, Iterable
from typing import Annotated, Any

import typer

from context_lifecycle.guard.budgets import BUDGETS
from context_lifecycle.lifecycle.requests import LeaseRequest

# Giving a command the flags that a table declares. Typer reads them from its signature.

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


# The LEASE flags, declared once for every command that takes them.

_OPTIONS: dict[str, FlagRow] = {
    "worker": (str, "ID", "Start from this configured worker's terms."),
    "task": (str, "TEXT", "What the agent is to do."),
    **{n: (int if b.is_whole else float, "N", b.help) for n, b in BUDGETS.items()},
    "allow": (list[str], "PATH", "Write only here. Repeatable; globs work."),
    "forbid": (list[str], "PATH", "Never read or write here. Repeatable."),
    "read_only": (bool, None, "Inspect and run tests, but change nothing."),
    "sandbox": (bool, None, "The kernel enforces the scope, for scripts too. Needs `cl run`."),
}


def with_lease(command: Command) -> Command:
    """Turn a command's `lease: LeaseRequest` parameter into the LEASE flags."""

    def with_flags(**given: Any) -> None:
        flags = {name: given.pop(name) for name in _OPTIONS}
        flags |= {name: tuple(flags[name] or ()) for name in ("allow", "forbid")}
        amounts = {name: n for name in BUDGETS if (n := flags.pop(name)) is not None}
        command(lease=LeaseRequest(budgets=amounts, **flags), **given)

    parameters = [parameter(name, row, "Lease") for name, row in _OPTIONS.items()]
    return standing_for(command, with_flags, drops=("lease",), adds=parameters)
