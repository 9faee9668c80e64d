"""`cl discard`."""

from __future__ import annotations

from context_lifecycle.cli.current import RunArgument, RunFlag, current_run
from context_lifecycle.cli.output import say
from context_lifecycle.workspace.clearing import discard


def command(name: RunArgument = None, run: RunFlag = None) -> None:
    """Remove a run's working copy and branch. Its work is first saved for 30 days."""
    say("\n".join(discard(current_run(name, run))))
