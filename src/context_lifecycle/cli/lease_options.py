"""The LEASE flags, declared once for every command that takes them."""

from __future__ import annotations

from typing import Any

from context_lifecycle.cli.flag_tables import Command, FlagRow, parameter, standing_for
from context_lifecycle.guard.budgets import BUDGETS
from context_lifecycle.lease.requests import LeaseRequest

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
