"""The flags that shape a run, for `cl run` and `cl night`. `models/loop.py` declares them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import typer

from context_lifecycle.cli.lease import Command, FlagRow, parameter, with_lease, with_signature_of
from context_lifecycle.errors import EXIT_RUN_REFUSED, CLError, explained
from context_lifecycle.guard.budgets import BUDGETS
from context_lifecycle.lifecycle.requests import check_amount
from context_lifecycle.models.loop import FLAGS, RunOptions, flag_of
from context_lifecycle.run.output import tell
from context_lifecycle.run.plan import parse_flags
from context_lifecycle.run.target import RunRequest

_CHOICES: dict[str, FlagRow] = {
    "resume": (bool, None, "Go on with earlier work, under a fresh lease."),
    "session": (str, "ID", "With --resume: go on with this session."),
    "handoff": (str, "ID", "Work on this handoff; an id or a file."),
}
# As with a lease's flags, 0 could mean none or no limit.
_AMOUNTS = {
    "total_usd": "usd",
    "total_tokens": "tokens",
    "unpriced_tokens": "tokens",
    "idle_minutes": "minutes",
}
_MOST_NEEDED = ("gate", "total_usd", "until", "runtime", "review", "detach", "resume")


def _check(flags: dict[str, Any]) -> None:
    options = parse_flags(flags)
    for key, budget in _AMOUNTS.items():
        if key in flags and str(flags[key]).lower() != "none":
            check_amount(BUDGETS[budget], getattr(options, key), flag_of(key))


def with_run_flags(*, is_night: bool) -> Callable[[Command], Command]:
    """Turns a command's `request` and `lease` parameters into the flags of a run."""
    rows: dict[str, FlagRow] = {
        key: (
            str if flag.metavar else bool,
            flag.metavar,
            RunOptions.model_fields[key].description or "",
        )
        for key, flag in FLAGS.items()
        if is_night or not flag.is_for_nights
    }

    every = rows | _CHOICES
    first = [key for key in _MOST_NEEDED if key in every]
    parameters = [
        parameter(key, every[key], "Options" if key in first else "The run", flag_of(key))
        for key in dict.fromkeys([*first, *every])
    ]

    def decorate(command: Command) -> Command:
        leased = with_lease(command)

        def with_flags(**given: Any) -> None:
            flags = {key: value for key in rows if (value := given.pop(key)) not in (None, False)}
            choices = {key: given.pop(key) for key in _CHOICES}
            try:
                _check(flags)
                leased(request=RunRequest(flags=flags, is_night=is_night, **choices), **given)
            except (CLError, OSError) as error:  # any other code could be taken for the program's
                tell(explained(error))
                raise typer.Exit(EXIT_RUN_REFUSED) from None

        return with_signature_of(leased, with_flags, drops=("request",), before=parameters)

    return decorate
