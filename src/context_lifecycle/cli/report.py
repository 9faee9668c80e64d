"""`cl report`."""

from __future__ import annotations

import os
import sys
from typing import Annotated

import typer

from context_lifecycle.cli.current import SessionFlag, current_choice
from context_lifecycle.cli.output import JsonFlag, note, report
from context_lifecycle.errors import Refused, UsageError
from context_lifecycle.views.page import render, write_page, write_runs_page
from context_lifecycle.views.report import describe
from context_lifecycle.views.status import open_runs

_OUTPUT_HELP = "Default: a file in .context/tmp/reports/, which Git ignores. `-` prints the page."


def report_command(
    session: SessionFlag = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FILE", help=_OUTPUT_HELP)
    ] = None,
    every: Annotated[
        bool, typer.Option("--all", help="A page that leads to the report of each open run.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Write one self-contained HTML page on which to review a run or a session."""
    if output and os.path.isdir(output):
        raise UsageError(f"--output {output} is a directory.", "name a file, such as report.html.")
    if every:
        if session or output == "-":
            raise UsageError("--all writes a file for every open run.", "drop the other option.")
        if not (runs := [summary.run for summary in open_runs(None) if summary.run]):
            raise Refused("No run is open on this machine.", "name one with --run NAME.")
        path = str(write_runs_page(runs, output))
        return report({"path": path}, path, as_json)
    chosen = current_choice(session)
    facts = describe(chosen.run, chosen.paths)
    summary, activity, page = facts["summary"], facts["activity"] or {}, render(facts)
    for remark in activity.get("remarks", ()):
        note(remark)
    if output == "-":
        sys.stdout.buffer.write(page)
        return None
    name = summary.name if summary.name == summary.session_id else f"run-{summary.name}"
    path = str(write_page(page, facts["anchor"], name, output))
    written = {
        "session_id": (chosen.paths and chosen.paths.session_id) or None,
        "path": path,
        "outcome": summary.outcome,
        "lineage": activity.get("lineage", []),
        "verdict": summary.as_json(),
    }
    return report(written, path, as_json)
