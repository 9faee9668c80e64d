"""The LEASE flags, declared once for every command that takes them."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from context_lifecycle.guard.budgets import BUDGETS
from context_lifecycle.lease.requests import LeaseRequest

# Each flag: its type, its metavar and its help.
_OPTIONS: dict[str, tuple[Any, str | None, str]] = {
    "worker": (str | None, "ID", "Start from this configured worker's terms."),
    "task": (str | None, "TEXT", "What the agent is to do."),
    **{n: ((int if b.is_whole else float) | None, "N", b.help) for n, b in BUDGETS.items()},
    "allow": (list[str] | None, "PATH", "Write only here. Repeatable; globs work."),
    "forbid": (list[str] | None, "PATH", "Never read or write here. Repeatable."),
    "read_only": (bool, None, "Inspect and run tests, but change nothing."),
    "sandbox": (bool, None, "The kernel enforces the scope, for scripts too. Needs `cl run`."),
}


def _parameter(name: str) -> inspect.Parameter:
    kind, metavar, text = _OPTIONS[name]
    flag = "--" + name.replace("_", "-")
    option = typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Lease")
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=False if kind is bool else None,
        annotation=Annotated[kind, option],
    )


def with_lease(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's `lease: LeaseRequest` parameter into the LEASE flags."""
    own = inspect.signature(command, eval_str=True).parameters.values()
    parameters = [*(p for p in own if p.name != "lease"), *map(_parameter, _OPTIONS)]

    @functools.wraps(command)
    def with_flags(**given: Any) -> None:
        flags = {name: given.pop(name) for name in _OPTIONS}
        flags |= {name: tuple(flags[name] or ()) for name in ("allow", "forbid")}
        amounts = {name: n for name in BUDGETS if (n := flags.pop(name)) is not None}
        command(lease=LeaseRequest(budgets=amounts, **flags), **given)

    vars(with_flags)["__signature__"] = inspect.Signature(parameters)
    with_flags.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_flags
