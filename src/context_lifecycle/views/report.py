"""What the report says: the summary, the changes to review, and what the sessions did."""

from __future__ import annotations

import bisect
import contextlib
import functools
import itertools
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from context_lifecycle.changes.account import Account, can_show, patch_of
from context_lifecycle.config import documents
from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.errors import UsageError
from context_lifecycle.guard.budgets import BUDGETS, Budget
from context_lifecycle.io.git import GitError
from context_lifecycle.lifecycle import writing
from context_lifecycle.lifecycle.brief import next_actions
from context_lifecycle.models.capsule import InvestigationCapsule
from context_lifecycle.models.checkpoint import LoopCheckpoint
from context_lifecycle.models.run import CycleRecord, RunRecord
from context_lifecycle.session.lineage import SessionIndex
from context_lifecycle.session.standing import Standing
from context_lifecycle.session.state import Session
from context_lifecycle.testing.counts import without_colour
from context_lifecycle.views.cost import amount_used, known_sum
from context_lifecycle.views.diffs import (
    PATCH_OPTIONS,
    FileDiff,
    in_review_order,
    make_showable,
    read_patch,
)
from context_lifecycle.views.document_facts import description_of
from context_lifecycle.views.gauges import Gauge, figure, gauges_of, moment
from context_lifecycle.views.status import status_of
from context_lifecycle.views.summary import OUTCOMES, Summary, cycle_cells, summary_of
from context_lifecycle.views.timeline import (
    RowReader,
    TimelineRow,
    actor,
    fold,
    in_order,
    words_for,
)
from context_lifecycle.views.workers import Worker, worker_tree
from context_lifecycle.workspace.branch_state import branch_head
from context_lifecycle.workspace.repository import Repo

Point = tuple[float, float]  # a time and an amount

PAUSE_SECONDS = 1_800  # a longer silence is drawn no wider than `_PAUSE_SHARE` of the rest
_PAUSE_SHARE = 0.04
_COLUMNS = 400
_FAR_LIMIT = 10  # a limit this many times the peak would flatten the line, so it is only named

_FILE_LINES, _WORK_LINES = 10_000, 40_000  # the most that the whole diff shows
_CYCLE_FILE_LINES, _CYCLE_LINES = 1_000, 2_000
_DIFFED_CYCLES = 30  # the latest
_NOT_HERE = "The diff needs commits or snapshots that are not on this machine."
_DETAILED_SESSIONS = 20  # the latest; each costs the validation of its documents
_LISTED_BLOCKS = 30
_MARKS = {"checkpoint": "checkpoint", "compaction": "compaction", "start": "resume"}


# The charts. Their geometry is in percent of their width and height.


class TimeAxis:
    """Work that is resumed days later would otherwise be two slivers."""

    def __init__(self, times: Iterable[float]) -> None:
        self._times = sorted(set(times)) or [0.0]
        gaps = [later - earlier for earlier, later in itertools.pairwise(self._times)]
        busy = sum(gap for gap in gaps if gap <= PAUSE_SECONDS)
        pause = min(PAUSE_SECONDS, busy * _PAUSE_SHARE) or 1
        widths = (gap if gap <= PAUSE_SECONDS else pause for gap in gaps)
        self._places = list(itertools.accumulate(widths, initial=0.0))
        self._length = self._places[-1] or 1
        self.has_pauses = any(gap > PAUSE_SECONDS for gap in gaps)
        self.seconds = self._times[-1] - self._times[0]

    def x(self, at: float) -> float:
        """`at` is one of the times that the axis was made from."""
        return round(100 * self._places[bisect.bisect_left(self._times, at)] / self._length, 2)

    def time_at(self, x: float) -> float:
        place = self._places[-1] * x / 100
        index = max(0, bisect.bisect_right(self._places, place) - 1)
        return self._times[index] + place - self._places[index]


@dataclass(frozen=True)
class Series:
    """One session's part of a chart."""

    points: Sequence[Point]
    limit: float | None


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    grid: list[tuple[float, str]]  # y and its label
    lines: list[tuple[str, str]]  # the `points` of a line, and of the area under it
    dots: list[Point]  # x and y of each line's end
    limits: list[tuple[float, float, float]]  # from x, to x, at y


def draw(budget: Budget, sessions: Sequence[Series], axis: TimeAxis) -> Chart | None:
    """Returns None when nothing was measured."""
    drawn = [series for series in sessions if series.points]
    peak = max((amount for series in drawn for _, amount in series.points), default=0)
    if not peak:
        return None
    near = [(s.points, s.limit) for s in drawn if s.limit and s.limit <= peak * _FAR_LIMIT]
    top = _round_up(max([peak, *(limit for _, limit in near)]) * 1.04)

    def y(amount: float) -> float:
        return round(100 - 100 * amount / top, 2)

    spell = functools.partial(figure, budget, short=True)
    placed = [[(x, y(amount)) for x, amount in _thinned(s.points, axis)] for s in drawn]
    limit = drawn[-1].limit
    return Chart(
        title=budget.label.capitalize(),
        caption=f"peak {spell(peak)}, " + (f"limit {spell(limit)}" if limit else "no limit"),
        grid=[(y(top * share), spell(top * share)) for share in (0, 0.5, 1)],
        lines=[(_path(p), _path([(p[0][0], 100), *p, (p[-1][0], 100)])) for p in placed],
        dots=[points[-1] for points in placed],
        limits=[(axis.x(p[0][0]), axis.x(p[-1][0]), y(limit)) for p, limit in near],
    )


def _round_up(amount: float) -> float:
    unit = 10 ** math.floor(math.log10(amount))
    return float(next(n * unit for n in (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10) if n * unit >= amount))


def _thinned(points: Sequence[Point], axis: TimeAxis) -> list[Point]:
    """Each column keeps its ends and its extremes, so no peak and no compaction is lost."""
    placed = ((axis.x(at), amount) for at, amount in points)
    kept: list[Point] = []
    for _, group in itertools.groupby(placed, key=lambda point: int(point[0] * _COLUMNS / 100)):
        column = list(group)
        amounts = [amount for _, amount in column]
        picks = {0, amounts.index(min(amounts)), amounts.index(max(amounts)), len(column) - 1}
        kept += (column[index] for index in sorted(picks))
    return kept


def _path(points: Iterable[Point]) -> str:
    return " ".join(f"{x:g},{y:g}" for x, y in points)


# The template's variables.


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


def describe(run: RunRecord | None, paths: SessionPaths | None) -> dict[str, Any]:
    """Returns the template's variables. Asked about any cycle of a run, it tells of the whole."""
    anchor = paths.anchor if paths else run.anchor if run else ""
    index = SessionIndex(anchor)
    summary = summary_of(run, paths, index)
    run, account, activity = summary.run, None, None
    if summary.session_id:
        account = Account(Session(SessionPaths(anchor, summary.session_id)).read())
        activity = _activity(summary, index, account)
    files, remark = _work(run, account, activity["edited"] if activity else set())
    make_showable(files, _FILE_LINES, _WORK_LINES)
    cycles = [_cycle(run, cycle, account) for cycle in run.cycles] if run else []
    for file in files:
        file.cycles = [cycle["record"].number for cycle in cycles if file.path in cycle["kept"]]
    return {
        "anchor": anchor,
        "repo": os.path.basename(run.repo if run and run.repo else anchor),
        "summary": summary,
        "files": files,
        "files_remark": remark,
        "diff_command": f"cl diff {summary.flag}",
        "cycles": cycles,
        "activity": activity,
    }


def _work(
    run: RunRecord | None, account: Account | None, named: set[str]
) -> tuple[list[FileDiff], str]:
    """Returns the whole diff: a branch's from Git, and otherwise that of the snapshots.

    Where neither is at hand, the files are only `named`, and a remark says why.
    """
    if run and run.branch and run.tip:
        files = _from_git(run.repo, run.base, branch_head(run) or run.tip)
    else:
        files = _from_snapshots(account)
    if files is not None:
        return files, ""
    named |= {name for cycle in (run.cycles if run else ()) if cycle.kept for name in cycle.files}
    return in_review_order(map(FileDiff, sorted(named))), _NOT_HERE if named else ""


def _cycle(run: RunRecord, cycle: CycleRecord, account: Account | None) -> dict[str, Any]:
    files, is_wanted = None, cycle.files and cycle in run.cycles[-_DIFFED_CYCLES:]
    if is_wanted and cycle.start_commit and (work := cycle.commit or cycle.undone_commit):
        places = filter(None, [run.repo, run.worktree])
        files = next(filter(None, (_from_git(p, cycle.start_commit, work) for p in places)), None)
    if is_wanted and not files and cycle.start_point and cycle.end_point:
        files = _from_snapshots(account, cycle.start_point, cycle.end_point)
    make_showable(files or [], _CYCLE_FILE_LINES, _CYCLE_LINES, with_generated=False)
    names = {*cycle.files, *(file.path for file in files or ())}
    outputs = {
        "The gate": cycle.gate_output,
        "The validation": cycle.validation_output,
        "The commit": cycle.commit_refusal,
    }
    return {
        "record": cycle,
        "cells": cycle_cells(run, cycle),
        "outputs": {title: text for title, text in outputs.items() if text},
        "files": files or [],
        "kept": names if cycle.kept and not cycle.is_pending else (),
        "remark": _NOT_HERE if is_wanted and files is None and not cycle.is_pending else "",
    }


def _from_git(folder: str, before: str, after: str) -> list[FileDiff] | None:
    """Returns None if the commits are not there."""
    command = ("-c", "core.bigFileThreshold=8m", "diff-tree", "-r", *PATCH_OPTIONS)
    with contextlib.suppress(GitError):
        return read_patch(Repo(folder).run(*command, "--end-of-options", before, after))
    return None


def _from_snapshots(
    account: Account | None, since: str = "", until: str = ""
) -> list[FileDiff] | None:
    if not (account and account.logs and all(log.is_private for log in account.logs)):
        return None
    try:
        changed = [file for file in account.files(since, until) if file.is_in_a_checkout]
    except UsageError:
        return None
    checkout = account.session.checkout
    unshown = (
        FileDiff(os.path.relpath(f.path, checkout), remark=f"It is {f.unkept or 'lost'}.")
        for f in changed
        if not can_show(f, account.blobs)
    )
    shown = read_patch(patch_of(changed, account.blobs, checkout, *PATCH_OPTIONS))
    return in_review_order([*shown, *unshown])


def _activity(summary: Summary, index: SessionIndex, account: Account) -> dict[str, Any]:
    """Returns what the sessions of the work did, from their journals and their documents."""
    session, last = account.session, account.session.paths
    line, workers = index.family(last)
    reviews = (r.session_id for r in (summary.run.reviews if summary.run else ()) if r.session_id)
    others = [*workers, *(SessionPaths(last.anchor, name) for name in reviews)]
    standings = [Standing(paths) for paths in line]
    own = {paths.session_id: RowReader(paths, sampling=True) for paths in line}
    readers = own | {paths.session_id: RowReader(paths) for paths in others}
    parts = {name: reader.read() for name, reader in readers.items()}
    members = [
        _member(standing, index, parts[standing.paths.session_id])
        for standing in standings[-_DETAILED_SESSIONS:]
    ]
    rows, status = fold(in_order(parts.values())), status_of(session, index)
    own_rows = [row for row in rows if row.session_id in own]
    checkpoint = writing.latest_checkpoint(session) or LoopCheckpoint(saved_by="automatic")
    capsules, problems = documents.capsules(session.paths)
    capsule = capsules[0][1] if capsules else InvestigationCapsule()
    words = (row.text for row in reversed(own_rows) if row.event == "stop")
    written = (path for row in rows if row.has_edited for path in row.writes)
    checkout = (summary.run and summary.run.worktree) or session.checkout
    changes = list(_unforeseen_changes(rows, summary, account, f"{checkout}/"))
    return {
        "status": status,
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
        "edited": {
            *checkpoint.observed.files_changed,
            *(path.removeprefix(f"{checkout}/") for path in written),
        },
        "blocks": _blocks(rows),
        "timeline": _timeline(in_order([rows, changes]), set(own), checkout),
        **_charts(own, {member.id: member for member in members}, own_rows),
    }


def _unforeseen_changes(
    rows: list[TimelineRow], summary: Summary, account: Account, root: str
) -> Iterator[TimelineRow]:
    """Yields rows for the files that changed though no call named them, as by a script."""
    named = {(row.session_id, path.removeprefix(root)) for row in rows for path in row.writes}
    cycles = summary.run.cycles if summary.run else ()
    seen = [(cycle.session_id, moment(cycle.ended_at), cycle.files) for cycle in cycles]
    for log, step in account.steps:
        own = [change.path for change in step.changes if change.author in ("session", "shared")]
        seen.append((log.session_id, step.at, [path.removeprefix(root) for path in own]))
    for name, at, paths in sorted(seen):
        if at and (new := [path for path in paths if (name, path) not in named]):
            named.update((name, path) for path in new)
            yield TimelineRow(at=at, event="changed", text=", ".join(new), session_id=name)


def _totals(standings: list[Standing], rows: list[TimelineRow]) -> dict[str, Any]:
    """Adds the lineage up, to the end of the work. None is unknown."""
    worked_until = next((s.worked_until for s in reversed(standings) if s.worked_until), None)
    return {
        "tool_calls": known_sum(amount_used(s, "tool_calls") for s in standings)[0],
        "cache_reads": sum(s.totals.cache_read_tokens for s in standings if s.totals),
        "blocks": sum(row.count for row in rows if row.counts_as_block),
        "failures": sum(row.count for row in rows if row.has_failed),
        "first": rows[0].at if rows else None,
        "last": worked_until or (rows[-1].at if rows else None),
    }


def _blocks(rows: list[TimelineRow]) -> dict[str, Any]:
    """Lists each distinct block once, the latest first."""
    blocks: dict[tuple[str, ...], dict[str, Any]] = {}
    for row in (row for row in reversed(rows) if row.counts_as_block):
        words = words_for(row)
        first = {"words": words, "at": row.at, "count": 0, "was_let_through": not row.is_blocked}
        blocks.setdefault(words, first)["count"] += row.count
    listed = list(blocks.values())
    return {"listed": listed[:_LISTED_BLOCKS], "more": len(listed[_LISTED_BLOCKS:])}


def _timeline(rows: list[TimelineRow], own: set[str], checkout: str) -> list[list[Any]]:
    """Returns the rows as lists, to keep the page small. `report.js` names the columns."""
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
        detail, output = without_colour(detail), without_colour(output)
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
