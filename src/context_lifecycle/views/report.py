"""What the report says about a session and its lineage."""

from __future__ import annotations

import os
import time
from collections import Counter
from dataclasses import dataclass
from typing import Any

from context_lifecycle.checkpoint import latest
from context_lifecycle.checkpoint.brief import next_actions
from context_lifecycle.journal import directory
from context_lifecycle.journal.related_sessions import Descent
from context_lifecycle.journal.session import Session
from context_lifecycle.models.capsule import InvestigationCapsule
from context_lifecycle.models.checkpoint import LoopCheckpoint
from context_lifecycle.store import documents
from context_lifecycle.views.chart import Series, TimeAxis, draw
from context_lifecycle.views.gauges import Gauge, gauges_of
from context_lifecycle.views.status import status_of
from context_lifecycle.views.timeline import (
    Reader,
    Row,
    fold,
    has_failed,
    is_blocked,
    read_together,
)
from context_lifecycle.views.wording import actor, words_for
from context_lifecycle.views.workers import Worker, worker_tree

_LISTED_BLOCKS = 30
_MARKS = {"checkpoint": "checkpoint", "compaction": "compaction", "start": "resume"}


@dataclass(frozen=True)
class Member:
    """One session of the lineage."""

    session: Session
    status: dict[str, Any]
    checkpoint: LoopCheckpoint
    gauges: dict[str, Gauge]
    workers: list[Worker]
    reader: Reader


def _member(session: Session) -> Member:
    checkpoint = latest.latest_checkpoint(session) or LoopCheckpoint(saved_by="automatic")
    is_own = checkpoint.session_id == session.paths.session_id
    recorded = checkpoint.observed.usage if is_own else {}
    gauges = {gauge.budget: gauge for gauge in gauges_of(session)}
    if session.totals.halted == "journal-lost":
        known = {b: n for b, n in recorded.items() if n or not b.endswith("tokens")}
        gauges = {b: gauge.replace(used=known.get(b)) for b, gauge in gauges.items()}
    reader = Reader(session.paths, sampling=True)
    return Member(session, status_of(session), checkpoint, gauges, worker_tree(session), reader)


def describe(session: Session) -> dict[str, Any]:
    """The template's variables."""
    line, workers = Descent(session.paths.anchor).family(session.paths)
    members = [*(_member(Session(paths).read()) for paths in line[:-1]), _member(session)]
    readers = [*(member.reader for member in members), *map(Reader, workers)]
    rows, own = fold(read_together(readers)), {paths.session_id for paths in line}
    latest = members[-1]
    capsules, problems = documents.capsules(session.paths)
    capsule = capsules[0][1] if capsules else InvestigationCapsule()
    blockers = [blocker.description for blocker in latest.checkpoint.unresolved_blockers]
    blockers = blockers or list(filter(None, [capsule.current_blocker]))
    later = directory.successors(session.paths.anchor, session.paths.session_id)
    words = (
        r.get("text") for r in reversed(rows) if r["event"] == "stop" and r["session_id"] in own
    )
    return {
        "repo": os.path.basename(session.paths.anchor),
        "written_at": time.time(),
        "status": latest.status,
        "outcome": _outcome(latest, blockers, later),
        "resumed_as": later,
        "checkpoint": latest.checkpoint,
        "last_words": next(words, "") or latest.checkpoint.observed.last_words,
        "next_actions": next_actions(latest.checkpoint, capsule),
        "blockers": blockers,
        "members": members,
        "without_journal": [r.paths.session_id for r in readers if r.began_elsewhere],
        "remarks": [
            *latest.status["problems"],
            *problems,
            *(remark for reader in readers for remark in reader.remarks()),
        ],
        "totals": _totals(members, rows),
        "files": _files(latest, rows),
        "blocks": _blocks(rows),
        "timeline": _timeline(rows, own),
        **_charts(members, [row for row in rows if row["session_id"] in own]),
    }


def _outcome(member: Member, blockers: list[str], later: list[str]) -> tuple[str, str]:
    """A tone and a word or two: the first that holds."""
    status, totals = member.status, member.session.totals
    is_here = totals.halted != "journal-lost"
    outcomes = (
        (later, "event", "Resumed"),
        (status["done"] and not totals.unsaved, "checkpoint", "Done"),
        (blockers, "block", "Blocked"),
        (is_here and totals.halted == "revoked", "warning", "Lease revoked"),
        (totals.closed == "ended", "warning", "Ended unfinished"),
        (is_here and status["state"] != "active", "warning", "Lease ended"),
        (status["client"] == "running", "worker", "Running"),
        (is_here and totals.client and not totals.idle, "block", "Interrupted"),
        (is_here and not (totals.runtime or totals.tool_calls), "event", "Not started"),
    )
    found = ((tone, word) for holds, tone, word in outcomes if holds)
    return next(found, ("warning", "Stopped, not marked done"))


def _totals(members: list[Member], rows: list[Row]) -> dict[str, Any]:
    """Over the lineage. None is unknown."""

    def used(budget: str) -> float | None:
        known = [n for member in members if (n := member.gauges[budget].used) is not None]
        return sum(known) if known else None

    times = [row["at"] for row in rows]
    return {
        **{budget: used(budget) for budget in ("tool_calls", "tokens")},
        "cache_reads": sum(member.session.totals.cache_read_tokens for member in members),
        "blocks": sum(row["count"] for row in rows if is_blocked(row)),
        "failures": sum(row["count"] for row in rows if has_failed(row)),
        "is_partial": any(member.reader.began_elsewhere for member in members),
        "first": min(times, default=None),
        "last": max(times, default=None),
    }


def _files(member: Member, rows: list[Row]) -> list[dict[str, Any]]:
    """What calls are known to have written, and what the checkpoint saw in Git."""
    observed, root = member.checkpoint.observed, f"{member.session.checkout}/"
    edits: Counter[str] = Counter()
    for row in (row for row in rows if "writes" in row and row.get("outcome") == "result"):
        for path in row["writes"]:
            edits[path.removeprefix(root)] += row["count"]
    strays = set(observed.out_of_scope)
    names = sorted({*edits, *observed.files_changed, *strays}, key=lambda n: (n not in strays, n))
    return [{"name": name, "edits": edits[name], "is_stray": name in strays} for name in names]


def _blocks(rows: list[Row]) -> dict[str, Any]:
    """Each distinct block once, the latest first."""
    blocks: dict[tuple[str, ...], dict[str, Any]] = {}
    for row in filter(is_blocked, reversed(rows)):
        words = words_for(row)
        block = blocks.setdefault(words, {"words": words, "at": row["at"], "count": 0})
        block["count"] += row["count"]
    listed = list(blocks.values())
    return {"listed": listed[:_LISTED_BLOCKS], "more": len(listed[_LISTED_BLOCKS:])}


def _timeline(rows: list[Row], own: set[str]) -> list[list[Any]]:
    """Lists, not objects, to keep the page small. `report.js` names the columns."""
    table = []
    for row in rows:
        tone, label, text, detail = words_for(row)
        output = "" if has_failed(row) else row.get("output", "")
        who, tool = actor(row, own), row.get("tool", "")
        table.append([int(row["at"]), tone, row["count"], label, tool, who, text, detail, output])
    return table


def _charts(members: list[Member], rows: list[Row]) -> dict[str, Any]:
    samples = [member.reader.samples for member in members]
    axis = TimeAxis([*(row["at"] for row in rows), *(s[0] for part in samples for s in part)])

    def series(budget: str, column: int) -> list[Series]:
        return [
            Series([(s[0], s[column]) for s in part if s[column]], member.gauges[budget].limit)
            for member, part in zip(members, samples, strict=True)
        ]

    charts = [
        draw("Context size", series("context_tokens", 2), axis),
        draw("Tokens used", series("tokens", 1), axis),
    ]
    marks = {
        (_MARKS[row["event"]], round(axis.x(row["at"]) * 2) / 2): row  # one for each half percent
        for row in rows
        if row["event"] in _MARKS
        and not row.get("draft")
        and (row["event"] != "start" or row["resumed_from"])
    }
    return {
        "axis": axis,
        "charts": list(filter(None, charts)),
        "marks": [
            {"kind": kind, "x": axis.x(row["at"]), "at": row["at"], "text": words_for(row).text}
            for (kind, _), row in marks.items()
        ],
    }
