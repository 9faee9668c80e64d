"""The flags that shape a run, declared once for `cl run` and `cl night`."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from context_lifecycle.errors import EXIT_RUN_REFUSED, CLError
from context_lifecycle.guard.budgets import BUDGETS
from context_lifecycle.lease.requests import check_amount
from context_lifecycle.run.options import checked, flag_of
from context_lifecycle.run.plan import CLIENT_GRACE_SECONDS, PROCESS_GRACE_SECONDS
from context_lifecycle.run.screen import tell
from context_lifecycle.run.target import Choice

_GRACE = f"Default: {CLIENT_GRACE_SECONDS:g} for a client, else {PROCESS_GRACE_SECONDS:g}."
# Each key of RunOptions that has a flag: its type, its metavar and its help.
_OPTIONS: dict[str, tuple[Any, str | None, str]] = {
    "cycles": (int, "N", "Relaunch until done, at most N times in all."),
    "gate": (str, "COMMAND", "Must keep passing. A cycle that breaks it is undone."),
    "validation_command": (str, "COMMAND", "Must pass for `cl checkpoint --done` to count."),
    "worktree": (str, "NAME", "Work in a worktree, on the branch cl/NAME. Implies --commit."),
    "commit": (bool, None, "Commit each kept cycle's own changes."),
    "until": (str, "TIME", "End the run by then: 07:00, 8h or a timestamp."),
    "total_usd": (str, "N", "Dollars for all cycles together, or `none`."),
    "total_tokens": (str, "N", "Tokens for all cycles together, or `none`."),
    "unpriced_tokens": (int, "N", "Takes the place of --total-usd if the model has no price."),
    "idle_minutes": (float, "N", "End a cycle after this long with no call and no output."),
    "max_wait": (str, "DURATION", "How long a loop may wait for the API, in all. Default: 6h."),
    "notify": (str, "COMMAND", "Gets the run as JSON when it ends or begins a long wait."),
    "grace": (float, "SECONDS", f"How long it may run on after the lease ends. {_GRACE}"),
}
_CHOICES: dict[str, tuple[Any, str | None, str]] = {
    "resume": (bool, None, "Continue unfinished work under a fresh lease."),
    "session": (str, "ID", "With --resume: continue this session."),
    "handoff": (str, "ID", "Work on this handoff; an id or a file."),
}
# As with a lease's flags, 0 could mean none or no limit.
_AMOUNTS = {
    "total_usd": "usd",
    "total_tokens": "tokens",
    "unpriced_tokens": "tokens",
    "idle_minutes": "minutes",
}


def _parameter(key: str, row: tuple[Any, str | None, str], panel: str) -> inspect.Parameter:
    kind, metavar, text = row
    option = typer.Option(flag_of(key), metavar=metavar, help=text, rich_help_panel=panel)
    kind, default = (kind, False) if kind is bool else (kind | None, None)
    return inspect.Parameter(
        key, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
    )


def _check(flags: dict[str, Any]) -> None:
    options = checked(flags)
    for key, budget in _AMOUNTS.items():
        if key in flags and str(flags[key]).lower() != "none":
            check_amount(BUDGETS[budget], getattr(options, key), flag_of(key))


def with_run_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's `flags` and `choice` parameters into the flags of a run."""
    own = inspect.signature(command, eval_str=True).parameters.values()
    parameters = [
        *(p for p in own if p.name not in ("flags", "choice")),
        *(_parameter(key, row, "The run") for key, row in _OPTIONS.items()),
        *(_parameter(key, row, "Earlier work") for key, row in _CHOICES.items()),
    ]

    @functools.wraps(command)
    def with_flags(**given: Any) -> None:
        values = {key: given.pop(key) for key in _OPTIONS}
        flags = {
            k: value for k, value in values.items() if value is not None and value is not False
        }
        choice = Choice(**{key: given.pop(key) for key in _CHOICES})
        try:
            _check(flags)
            command(flags=flags, choice=choice, **given)
        except (CLError, OSError) as error:  # any other code could be taken for the program's
            tell(str(error))
            raise typer.Exit(EXIT_RUN_REFUSED) from None

    vars(with_flags)["__signature__"] = inspect.Signature(parameters)
    with_flags.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_flags
