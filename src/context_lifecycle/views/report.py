"""What the report says about a session and its lineage."""

from __future__ import annotations

import os
import time
from collections import Counter
from dataclasses import dataclass
from typing import Any

from context_lifecycle.config import documents
from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.guard.budgets import BUDGETS
from context_lifecycle.lifecycle import latest
from context_lifecycle.lifecycle.brief import next_actions
from context_lifecycle.models.capsule import InvestigationCapsule
from context_lifecycle.models.checkpoint import LoopCheckpoint, Observed
from context_lifecycle.session.lineage import SessionIndex
from context_lifecycle.session.standing import Standing
from context_lifecycle.session.state import Session
from context_lifecycle.views.chart import Series, TimeAxis, draw
from context_lifecycle.views.conclusion import OUTCOMES, conclusion_of
from context_lifecycle.views.cost import amount_used, known_sum
from context_lifecycle.views.document_facts import description_of
from context_lifecycle.views.gauges import Gauge, gauges_of
from context_lifecycle.views.report_cycles import describe_cycles
from context_lifecycle.views.status import status_of
from context_lifecycle.views.timeline import RowReader, TimelineRow, fold, in_order
from context_lifecycle.views.wording import actor, words_for
from context_lifecycle.views.workers import Worker, worker_tree

_DETAILED_SESSIONS = 20  # the latest; each costs the validation of its documents
_LISTED_BLOCKS = 30
_MARKS = {"checkpoint": "checkpoint", "compaction": "compaction", "start": "resume"}


@dataclass(frozen=True)
class Member:
    """One session of the lineage, with its lease."""

    id: str
    outcome: str
    runtime: str
    has_journal: bool
    gauges: dict[str, Gauge]
    workers: list[Worker]


def _member(standing: Standing, index: SessionIndex, rows: list[TimelineRow]) -> Member:
    session, is_plain = standing.session, standing.work_phase in ("stopped", "waiting")
    return Member(
        id=standing.paths.session_id,
        outcome=OUTCOMES[standing.phase if is_plain else standing.work_phase][0],
        runtime=session.totals.runtime,
        has_journal=standing.has_journal,
        gauges=gauges_of(session, standing.judged_at, standing.saved.usage),
        workers=worker_tree(standing, index, rows),
    )


def describe(session: Session) -> dict[str, Any]:
    """The template's variables. Asked about any cycle of a run, it tells of the whole run."""
    anchor, index = session.paths.anchor, SessionIndex(session.paths.anchor)
    verdict = conclusion_of(Standing.of(session), index)
    line, workers = index.family(SessionPaths(anchor, verdict.session_id))
    standings = [Standing(paths) for paths in line]
    session = standings[-1].session
    own = {paths.session_id: RowReader(paths, sampling=True) for paths in line}
    readers = own | {paths.session_id: RowReader(paths) for paths in workers}
    parts = {name: reader.read() for name, reader in readers.items()}
    members = [
        _member(standing, index, parts[standing.paths.session_id])
        for standing in standings[-_DETAILED_SESSIONS:]
    ]
    rows, status = fold(in_order(parts.values())), status_of(session, index)
    own_rows = [row for row in rows if row.session_id in own]
    checkpoint = latest.latest_checkpoint(session) or LoopCheckpoint(saved_by="automatic")
    capsules, problems = documents.capsules(session.paths)
    capsule = capsules[0][1] if capsules else InvestigationCapsule()
    words = (row.text for row in reversed(own_rows) if row.event == "stop")
    cycles = describe_cycles(verdict.run, session) if verdict.run else []
    return {
        "repo": os.path.basename(anchor),
        "written_at": time.time(),
        "status": status,
        "verdict": verdict,
        "cycles": cycles,
        "checkpoint": checkpoint,
        "last_words": next(words, "") or description_of(session).last_words,
        "next_actions": next_actions(checkpoint, capsule),
        "lineage": list(own),
        "members": members,
        "without_journal": [name for name, reader in readers.items() if reader.began_elsewhere],
        "remarks": [
            *status["problems"],
            *problems,
            *(remark for reader in readers.values() for remark in reader.remarks()),
        ],
        "totals": _totals(standings, rows)
        | {"is_partial": any(reader.began_elsewhere for reader in own.values())},
        "files": _files(checkpoint.observed, rows, session.checkout, cycles),
        "has_unlisted_files": any(c["unlisted_files"] for c in cycles)
        or bool(checkpoint.observed.unlisted_files),
        "blocks": _blocks(rows),
        "timeline": _timeline(rows, set(own), session.checkout),
        **_charts(own, {member.id: member for member in members}, own_rows),
    }


def _totals(standings: list[Standing], rows: list[TimelineRow]) -> dict[str, Any]:
    """Over the lineage, up to the end of the work. None is unknown."""
    worked_until = next((s.worked_until for s in reversed(standings) if s.worked_until), None)
    return {
        "tool_calls": known_sum(amount_used(s, "tool_calls") for s in standings)[0],
        "cache_reads": sum(s.totals.cache_read_tokens for s in standings if s.totals),
        "blocks": sum(row.count for row in rows if row.counts_as_block),
        "failures": sum(row.count for row in rows if row.has_failed),
        "first": rows[0].at if rows else None,
        "last": worked_until or (rows[-1].at if rows else None),
    }


def _files(
    observed: Observed, rows: list[TimelineRow], checkout: str, cycles: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """What calls are known to have written, and what the checkpoint saw change."""
    edits: Counter[str] = Counter()
    for row in rows:
        for path in row.writes if row.has_edited else ():
            edits[path.removeprefix(f"{checkout}/")] += row.count
    kept, undone = (
        {name for cycle in cycles if cycle["kept"] == is_kept for name in cycle["files"]}
        for is_kept in (True, False)
    )
    strays = set(observed.out_of_scope)
    names = {*edits, *observed.files_changed, *strays, *kept, *undone}
    return [
        {"name": n, "edits": edits[n], "is_stray": n in strays, "is_undone": n in undone - kept}
        for n in sorted(names, key=lambda name: (name not in strays, name))
    ]


def _blocks(rows: list[TimelineRow]) -> dict[str, Any]:
    """Each distinct block once, the latest first."""
    blocks: dict[tuple[str, ...], dict[str, Any]] = {}
    for row in (row for row in reversed(rows) if row.counts_as_block):
        words = words_for(row)
        first = {"words": words, "at": row.at, "count": 0, "was_let_through": not row.is_blocked}
        blocks.setdefault(words, first)["count"] += row.count
    listed = list(blocks.values())
    return {"listed": listed[:_LISTED_BLOCKS], "more": len(listed[_LISTED_BLOCKS:])}


def _timeline(rows: list[TimelineRow], own: set[str], checkout: str) -> list[list[Any]]:
    """Lists, not objects, to keep the page small. `report.js` names the columns."""
    table = []
    for row in rows:
        tone, label, text, detail = words_for(row)
        output = "" if row.output in detail else row.output
        who, files, kinds = actor(row, own), "", ""
        if row.writes and not (row.was_refused or row.unreported):
            names = (path.removeprefix(f"{checkout}/") for path in row.writes)
            files, kinds = ", ".join(name for name in names if name not in text), "edit"
        if row.would_block or row.was_refused:
            kinds += " refused" if row.was_refused else " block"
        table.append(
            [int(row.at), tone, row.count, label, row.tool, who, text, detail, output, files, kinds]
        )
    return table


def _charts(
    readers: dict[str, RowReader], members: dict[str, Member], rows: list[TimelineRow]
) -> dict[str, Any]:
    sampled = (sample.at for reader in readers.values() for sample in reader.samples)
    axis = TimeAxis([*(row.at for row in rows), *sampled])

    def series(name: str, budget: str) -> Series:
        gauge = members[name].gauges[budget] if name in members else None
        points = [
            (at, totals[budget]) for at, totals in readers[name].samples if totals.get(budget)
        ]
        return Series(
            points if not gauge or gauge.used is not None else [], gauge.limit if gauge else None
        )

    charts = [
        draw(budget, [series(name, budget.name) for name in readers], axis)
        for budget in BUDGETS.values()
        if budget.from_transcript
    ]
    marks = {
        (_MARKS[row.event], round(axis.x(row.at) * 2) / 2): row  # one for each half percent
        for row in rows
        if row.event in _MARKS and not row.draft and (row.event != "start" or row.resumed_from)
    }
    return {
        "axis": axis,
        "charts": list(filter(None, charts)),
        "marks": [
            {"kind": kind, "x": axis.x(row.at), "at": row.at, "text": words_for(row).text}
            for (kind, _), row in marks.items()
        ],
    }
