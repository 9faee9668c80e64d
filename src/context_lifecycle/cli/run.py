"""`cl run`."""

from __future__ import annotations

from typing import Annotated

import typer

from context_lifecycle.cli.lease_options import with_lease
from context_lifecycle.cli.run_options import with_run_flags
from context_lifecycle.lifecycle.requests import LeaseRequest
from context_lifecycle.run.options import Flags
from context_lifecycle.run.plan import RunRequest, make_plan
from context_lifecycle.run.start import start
from context_lifecycle.run.target import Choice

CONTEXT_SETTINGS = {"allow_interspersed_args": False}  # what follows the program is its own


@with_run_flags
@with_lease
def command(
    lease: LeaseRequest,
    flags: Flags,
    choice: Choice,
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="-- COMMAND", help="{brief} in it becomes the brief's path."),
    ] = None,
) -> None:
    """Run any process under a lease: `cl run --minutes 30 -- claude`.

    Exits with the process's code, 124 when a bound ended it, or 125 when `cl` refused.
    """
    raise typer.Exit(start(make_plan(RunRequest(words or (), lease, flags, choice))))
