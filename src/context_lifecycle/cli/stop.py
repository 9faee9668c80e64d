"""`cl stop`."""

from __future__ import annotations

import time
from typing import Annotated

import typer

from context_lifecycle.cli.current import RunArgument, RunFlag, current_run
from context_lifecycle.cli.output import note, say
from context_lifecycle.config.paths import RunPaths
from context_lifecycle.errors import Refused
from context_lifecycle.io.files import write_atomic
from context_lifecycle.session.runs import is_under_way, load_run
from context_lifecycle.views.status_text import closing_lines

_POLL_SECONDS = 0.2


def command(
    name: RunArgument = None,
    run_flag: RunFlag = None,
    now: Annotated[bool, typer.Option("--now", help="Do not wait for the agent.")] = False,
) -> None:
    """Stop a run: the agent checkpoints, and then its work is checked and committed."""
    run = current_run(name, run_flag, at_work=True)
    if not is_under_way(run):
        raise Refused(f"The run {run.name} is not running.", f"see `cl status --run {run.name}`.")
    write_atomic(RunPaths(run.anchor, run.name).stop, "now" if now else "")
    note(f"{run.name} is stopping. Ctrl-C leaves it to do so by itself.")
    while (latest := load_run(run.anchor, run.name, read_only=True)) and is_under_way(latest):
        time.sleep(_POLL_SECONDS)
    for line in closing_lines(latest, None) if latest else ():
        say(line)
