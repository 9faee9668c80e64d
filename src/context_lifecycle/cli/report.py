"""`cl report`."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from context_lifecycle.cli.current import SessionFlag, current_session
from context_lifecycle.cli.output import JsonFlag, note, report
from context_lifecycle.config.paths import AnchorPaths, make_tmp_dir
from context_lifecycle.errors import UsageError
from context_lifecycle.views.page import render
from context_lifecycle.views.report import describe

_OUTPUT_HELP = "Default: a file in .context/tmp/reports/, which Git ignores. `-` prints the page."


def command(
    session: SessionFlag = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FILE", help=_OUTPUT_HELP)
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write one self-contained HTML page about a session and its lineage."""
    if output and os.path.isdir(output):
        raise UsageError(f"--output {output} is a directory.", "name a file, such as report.html.")
    current = current_session(session)
    facts, paths = describe(current), current.paths
    page = render(facts)
    for remark in facts["remarks"]:
        note(remark)
    if output == "-":
        sys.stdout.buffer.write(page)
        return
    if not output:
        make_tmp_dir(paths.anchor)
    file = Path(output or f"{AnchorPaths(paths.anchor).reports}/{paths.session_id}.html").absolute()
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(page)
    written = {
        "session_id": paths.session_id,
        "path": str(file),
        "outcome": facts["verdict"].outcome,
        "lineage": facts["lineage"],
        "verdict": facts["verdict"].as_json(),
    }
    report(written, str(file), as_json)
