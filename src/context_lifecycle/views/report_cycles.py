"""A run's cycles for the report: each one's row, how its checks failed, and its diff."""

from __future__ import annotations

import itertools
from typing import Any

from context_lifecycle.changes.diff import diff_text
from context_lifecycle.secrets import redact
from context_lifecycle.session.state import Session
from context_lifecycle.views.cycle_table import cycle_rows, waits_of
from context_lifecycle.views.document_facts import Run

_DIFFED_CYCLES = 30  # the latest; each takes several runs of Git
_DIFF_CHARACTERS = 100_000
_HEADINGS = ("diff --git ", "index ", "@@", "--- a/", "+++ b/", "--- /dev/null", "+++ /dev/null")
_LINE_KINDS = {"+": "added", "-": "removed"}


def describe_cycles(run: Run, session: Session) -> list[dict[str, Any]]:
    diffed = run["cycles"][-_DIFFED_CYCLES:]
    return [
        cycle
        | {"cells": cells, "waited": waits_of(cycle)}
        | _diff(cycle, session, is_wanted=cycle in diffed)
        for cycle, cells in zip(run["cycles"], cycle_rows(run), strict=True)
    ]


def _diff(cycle: dict[str, Any], session: Session, *, is_wanted: bool) -> dict[str, Any]:
    """`diff` is stretches of lines of one kind; `diff_remark` says what is missing from it."""
    command = f"`cl diff --cycle {cycle['number']} --session {session.paths.session_id}`"
    if not cycle["files"] or not is_wanted:
        return {"diff": [], "diff_remark": f"{command} shows its diff." if cycle["files"] else ""}
    points = (cycle["start_point"], cycle["end_point"])
    text = diff_text(session, *points) if all(points) else None
    if not text:
        return {"diff": [], "diff_remark": "Its diff needs snapshots that are not on this machine."}
    lines = redact(text[: _DIFF_CHARACTERS * 2])[:_DIFF_CHARACTERS].splitlines(keepends=True)
    is_cut = len(text) > _DIFF_CHARACTERS
    return {
        "diff": [(kind, "".join(same)) for kind, same in itertools.groupby(lines, _kind_of)],
        "diff_remark": f"The diff is cut short; {command} shows all of it." if is_cut else "",
    }


def _kind_of(line: str) -> str:
    return "heading" if line.startswith(_HEADINGS) else _LINE_KINDS.get(line[0], "")
