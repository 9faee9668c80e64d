"""`cl accept` and `cl discard`."""

from __future__ import annotations

import sys
from typing import Annotated

import typer

from context_lifecycle.cli.current import RunArgument, RunFlag, current_run
from context_lifecycle.cli.output import say
from context_lifecycle.errors import Refused, UsageError
from context_lifecycle.run.accept import Acceptance
from context_lifecycle.workspace.clearing import discard


def accept_command(
    name: RunArgument = None,
    squash: Annotated[bool, typer.Option("--squash", help="Take it as one commit.")] = False,
    pull_request: Annotated[
        bool, typer.Option("--pr", help="Push its branch and open a pull request instead.")
    ] = False,
    force: Annotated[
        bool,
        typer.Option("--force", help="Even if it is not ready, fails, or began on another branch."),
    ] = False,
    run: RunFlag = None,
) -> None:
    """Merge a run's work into your branch if the result passes its checks, and clear it away."""
    if squash and pull_request:
        raise UsageError("--pr pushes the commits as they are.", "drop --squash.")
    Acceptance(squash, pull_request, force, _say_now, _confirm).accept(current_run(name, run))


def _say_now(text: str) -> None:
    say(text)
    sys.stdout.flush()  # the checks write to standard error in between


def _confirm() -> None:
    if sys.stdin.isatty() and not typer.confirm("Accept it all the same?", err=True):
        raise Refused("Nothing was changed.")


def discard_command(name: RunArgument = None, run: RunFlag = None) -> None:
    """Remove a run's working copy and branch. Its work is first saved for 30 days."""
    say("\n".join(discard(current_run(name, run))))
