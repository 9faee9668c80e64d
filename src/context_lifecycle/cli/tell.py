"""`cl tell`."""

from __future__ import annotations

from typing import Annotated

import typer

from context_lifecycle.cli.current import RunFlag, current_run
from context_lifecycle.cli.output import say
from context_lifecycle.config.paths import RunPaths, SessionPaths
from context_lifecycle.errors import Refused
from context_lifecycle.lifecycle import told
from context_lifecycle.session.runs import is_under_way, load_run


def command(
    text: Annotated[list[str], typer.Argument(metavar="TEXT", help="What the agent should know.")],
    run: RunFlag = None,
) -> None:
    """Tell a run's agent something, at its next call and in every later brief."""
    chosen = current_run(None, run, at_work=True)
    if chosen.cleared_as:
        problem = f"The run {chosen.name} was {chosen.cleared_as}, so no agent would hear this."
        raise Refused(problem, "start a new run with `cl night`.")
    line = told.tell(RunPaths(chosen.anchor, chosen.name), " ".join(text))
    # A session that begins from now on finds the message in its brief.
    chosen = load_run(chosen.anchor, chosen.name, read_only=True) or chosen
    if chosen.session_id:
        told.pass_on(SessionPaths(chosen.anchor, chosen.session_id), line)
    if is_under_way(chosen):
        say(f"Told {chosen.name}. Its agent hears this at its next call, or in its next brief.")
    else:
        say(f"{chosen.name} is not running. Its agent hears this once you resume it.")
