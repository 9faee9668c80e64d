"""`cl stop` and `cl tell`, which reach a run that is under way."""

from __future__ import annotations

import contextlib
import os
import time
from typing import Annotated

import typer

from context_lifecycle.cli.current import RunArgument, RunFlag, current_run
from context_lifecycle.cli.output import note, say
from context_lifecycle.config.manifests import resolve_anchor
from context_lifecycle.config.paths import RunPaths, SessionPaths, list_paths
from context_lifecycle.errors import AnchorMissing, Refused
from context_lifecycle.io.files import write_atomic
from context_lifecycle.io.processes import is_running
from context_lifecycle.lifecycle import task
from context_lifecycle.models.run import RunRecord
from context_lifecycle.session.runs import is_under_way, load_run
from context_lifecycle.views.status_text import closing_lines, runs_table
from context_lifecycle.workspace.choosing import runs_at

_POLL_SECONDS = 0.2


def stop_command(
    name: RunArgument = None,
    run_flag: RunFlag = None,
    now: Annotated[bool, typer.Option("--now", help="Do not wait for the agent.")] = False,
) -> None:
    """Stop a run: the agent checkpoints, and then its work is checked and committed.

    With a task list's file as NAME, or no name while only that list is at work, stop all of it.
    """
    listed = _runs_of_list(name or run_flag)
    runs = listed or [current_run(name, run_flag, at_work=True)]
    first, at_work = runs[0], [run for run in runs if is_under_way(run)]
    if not (at_work or is_running(first.list_process)):
        raise Refused(
            f"The run {first.name} is not running.", f"see `cl status --run {first.name}`."
        )
    if listed:
        write_atomic(list_paths(first.anchor, first.task_list).stop, "now" if now else "")
    else:
        write_atomic(RunPaths(first.anchor, first.name).stop, "now" if now else "")
    if not (at_work or listed):
        say(f"{first.name} will not be started.")
        return
    note(
        f"{'The list' if listed else first.name} is stopping. Ctrl-C leaves it to do so by itself."
    )
    while is_running(first.list_process if listed else first.process):
        time.sleep(_POLL_SECONDS)
    ended = [load_run(run.anchor, run.name, read_only=True) or run for run in runs]
    for line in runs_table(ended) if listed else closing_lines(ended[0], None):
        say(line)


def _runs_of_list(name: str | None) -> list[RunRecord]:
    """Gives the runs of the list at work that the command means, if it means one."""
    with contextlib.suppress(AnchorMissing):
        live = [
            r for r in runs_at(resolve_anchor()) if is_under_way(r) or is_running(r.list_process)
        ]
        listed = [run for run in live if is_running(run.list_process)]
        if name is not None:
            return [run for run in listed if run.task_list == os.path.realpath(name)]
        if listed == live and len({run.task_list for run in listed}) == 1:
            return listed
    return []


def tell_command(
    text: Annotated[list[str], typer.Argument(metavar="TEXT", help="What the agent should know.")],
    run: RunFlag = None,
) -> None:
    """Tell a run's agent something, at its next call and in every later brief."""
    chosen = current_run(None, run, at_work=True)
    if chosen.cleared_as:
        problem = f"The run {chosen.name} was {chosen.cleared_as}, so no agent would hear this."
        raise Refused(problem, "start a new run with `cl night`.")
    line = task.tell(RunPaths(chosen.anchor, chosen.name), " ".join(text))
    # A session that begins from now on finds the message in its brief.
    chosen = load_run(chosen.anchor, chosen.name, read_only=True) or chosen
    if chosen.session_id:
        task.pass_on(SessionPaths(chosen.anchor, chosen.session_id), line)
    if is_under_way(chosen):
        say(f"Told {chosen.name}. Its agent hears this at its next call, or in its next brief.")
    else:
        say(f"{chosen.name} is not running. Its agent hears this once you resume it.")
