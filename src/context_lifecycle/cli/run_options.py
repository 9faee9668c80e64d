"""The flags that shape a run, declared once for `cl run` and `cl night`."""

from __future__ import annotations

from typing import Any

import typer

from context_lifecycle.cli.lease_options import Command, FlagRow, parameter, standing_for
from context_lifecycle.errors import EXIT_RUN_REFUSED, CLError
from context_lifecycle.guard.budgets import BUDGETS
from context_lifecycle.lifecycle.requests import check_amount
from context_lifecycle.run.options import checked, flag_of
from context_lifecycle.run.plan import CLIENT_GRACE_SECONDS, PROCESS_GRACE_SECONDS
from context_lifecycle.run.screen import tell
from context_lifecycle.run.target import Choice

_GRACE = f"Default: {CLIENT_GRACE_SECONDS:g} for a client, else {PROCESS_GRACE_SECONDS:g}."
# Each key of RunOptions that has a flag: its type, its metavar and its help.
_OPTIONS: dict[str, FlagRow] = {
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
_CHOICES: dict[str, FlagRow] = {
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


def _check(flags: dict[str, Any]) -> None:
    options = checked(flags)
    for key, budget in _AMOUNTS.items():
        if key in flags and str(flags[key]).lower() != "none":
            check_amount(BUDGETS[budget], getattr(options, key), flag_of(key))


def with_run_flags(command: Command) -> Command:
    """Turn a command's `flags` and `choice` parameters into the flags of a run."""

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

    flags = [parameter(key, row, "The run", flag_of(key)) for key, row in _OPTIONS.items()]
    choices = [parameter(key, row, "Earlier work") for key, row in _CHOICES.items()]
    return standing_for(command, with_flags, drops=("flags", "choice"), adds=[*flags, *choices])
