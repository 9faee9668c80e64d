"""`cl status` and `cl statusline`."""

from __future__ import annotations

import os
import re
import time
from typing import TYPE_CHECKING, Annotated

import typer

from context_lifecycle.cli.current import SessionFlag, anchor_for
from context_lifecycle.cli.output import JsonFlag, note, report
from context_lifecycle.errors import AnchorMissing, UsageError
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.io.processes import is_running
from context_lifecycle.session.runs import is_under_way
from context_lifecycle.views.live import Screen, live_lines, live_row
from context_lifecycle.views.status import show_all_runs, show_status
from context_lifecycle.views.status_line import status_line
from context_lifecycle.workspace.choosing import RUN_PREFIX, choose, run_named, runs_at

if TYPE_CHECKING:
    from context_lifecycle.models.run import RunRecord

_POLL_SECONDS = 0.5
_TIMES = re.compile(r" ?\b\d+[smhd]\b")


def status_command(
    session: SessionFlag = None,
    every: Annotated[bool, typer.Option("--all", help="Every open run on this machine.")] = False,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Show the run live until it ends.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show how the work stands, what it cost, what to run next, and the other open runs."""
    if every and (session or follow):
        raise UsageError("--all cannot be combined with a name or --follow.", "drop one of them.")
    anchor = None if every else _anchor(session, follow)
    if not anchor:
        return show_all_runs(as_json=as_json)
    chosen = choose(anchor, os.environ, session)
    if follow:
        if not chosen.run:
            raise UsageError("This session has no run to follow.", "use `cl log --follow`.")
        is_listed = is_running(chosen.run.list_process)
        if is_listed or is_under_way(chosen.run):
            _follow(anchor, chosen.run, whole_list=is_listed and not chosen.is_named)
            chosen = choose(anchor, os.environ, RUN_PREFIX + chosen.run.name)
    return show_status(anchor, chosen, as_json=as_json)


def _anchor(named: str | None, follow: bool) -> str | None:
    """Outside a repository, returns the anchor of the run that is meant, or None for them all."""
    try:
        return anchor_for(named)
    except AnchorMissing:
        running = {run.anchor for run in runs_at(None) if follow and is_under_way(run)}
        if named or (checkout_of(os.getcwd()) and not runs_at(None)):
            raise
        return running.pop() if len(running) == 1 else None


def _follow(anchor: str, first: RunRecord, *, whole_list: bool) -> None:
    """Only reads, so leaving it stops nothing. A pipe gets the lines whenever the news changes."""
    screen, said, runs = Screen(is_live=True), set[str](), [first]

    def lines() -> list[str]:
        return live_lines(runs[0]) if not whole_list else [live_row(run) for run in runs]

    with screen.showing(lines) as refresh:
        while True:
            if whole_list:
                runs = [run for run in runs_at(anchor) if run.list_process == first.list_process]
                runs = [run for run in runs if is_under_way(run)]
            else:
                runs = [run_named(anchor, RUN_PREFIX + first.name)]
            is_in_line = is_running(first.list_process) and (whole_list or not runs[0].process)
            if not (is_in_line or any(map(is_under_way, runs))):
                return
            refresh()
            news = {} if screen.is_live else {_TIMES.sub("", n): n for n in map(live_row, runs)}
            for key in news.keys() - said:
                note(news[key])
            said = set(news)
            time.sleep(_POLL_SECONDS)


def statusline_command(session: SessionFlag = None, as_json: JsonFlag = False) -> None:
    """Print the lease in one line, for the client's status line: `cl init --statusline`."""
    shown = status_line(session)
    report(shown, shown["line"], as_json)
