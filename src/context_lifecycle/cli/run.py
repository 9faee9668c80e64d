"""`cl run`."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated

import typer

from context_lifecycle.cli.run_options import with_run_flags
from context_lifecycle.lifecycle.requests import LeaseRequest
from context_lifecycle.run.output import tell
from context_lifecycle.run.plan import make_plan
from context_lifecycle.run.start import start
from context_lifecycle.run.target import RunRequest

RUN_SETTINGS = {"allow_interspersed_args": False}  # what follows the program is its own


@with_run_flags(is_night=False)
def run_command(
    request: RunRequest,
    lease: LeaseRequest,
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="-- COMMAND", help="{brief} in it becomes the brief's path."),
    ] = None,
) -> None:
    """Run any process under a lease: `cl run --minutes 30 -- claude`.

    Exits with the process's code, 124 when a bound ended it, or 125 when `cl` refused.
    """
    plan = make_plan(replace(request, lease=lease, words=words or ()))
    for remark in plan.remarks:
        tell(remark)
    raise typer.Exit(start(plan))
