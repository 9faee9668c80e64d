"""Journals as rows: each call with what came of it, and repeats folded into a count."""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Iterable, Iterator, Mapping
from operator import attrgetter
from typing import Any, NamedTuple

from pydantic_core import PydanticSerializationError, to_json

from context_lifecycle.config import documents
from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.errors import InvalidFile
from context_lifecycle.models.base import parse_time
from context_lifecycle.models.checkpoint import LoopCheckpoint
from context_lifecycle.secrets import redact
from context_lifecycle.session import lineage
from context_lifecycle.session.events import OUTCOMES, EventReader, JournalEvent, with_outcomes
from context_lifecycle.session.journal import Tail
from context_lifecycle.text import count

FOLD_SECONDS = 60
_LOADED_CHECKPOINTS = 50  # the latest; the earlier ones are shown by their id and time
_HIDDEN = ("bookkeeping", "worker_use", "wait_end", "run_bounds_lifted")
_FOLDED = ("call", *OUTCOMES, "check", "notice", "settings")
_identity = attrgetter(
    *("session_id", "agent", "event", "digest", "reason", "outcome", "output", "text", "input")
)
_SAMPLE_SECONDS = 1  # how often amounts that stay the same are sampled


class TimelineRow(JournalEvent, frozen=False):
    session_id: str
    count: int = 1  # how many alike it stands for
    resumed_from: str = ""  # on a `start`

    @property
    def counts_as_block(self) -> bool:
        """Also what observe mode would have blocked."""
        return self.is_blocked or self.would_block


class Sample(NamedTuple):
    at: float
    totals: Mapping[str, Any]


class RowReader:
    """One session's rows. Each `read` gives those that are new since the last."""

    def __init__(self, paths: SessionPaths, *, sampling: bool = False) -> None:
        Tail(paths.journal)  # refuses a newer format
        self.paths = paths
        self.began_elsewhere = lineage.began_elsewhere(paths)
        self.samples: list[Sample] = []
        self._journal = EventReader(paths.journal, with_totals=sampling)
        self._needs_checkpoint_rows = self.began_elsewhere
        self._agent_types: dict[str, str] = {}

    def read(self, *, following: bool = False) -> list[TimelineRow]:
        """Returns the new rows. When `following`, an unfinished last line is left for later."""
        events = self._journal.read(following=following)
        if self._needs_checkpoint_rows:
            events = self._with_checkpoints_first(list(events))
            self._needs_checkpoint_rows = False
        return [self._row(event) for event in with_outcomes(self._sampled(events))]

    def remarks(self) -> list[str]:
        """Says what the rows that were read since the last time leave out."""
        skipped, self._journal.skipped = self._journal.skipped, 0
        where = self.paths.shown(self.paths.journal)
        return [f"Skipped {count(skipped, 'torn or damaged line')} in {where}."] if skipped else []

    def _with_checkpoints_first(self, local: list[JournalEvent]) -> Iterator[JournalEvent]:
        past = _events_from_documents(self.paths, local[0].at if local else math.inf)
        return itertools.chain(past, local[bool(past) :])  # the local start is not its start

    def _sampled(self, events: Iterable[JournalEvent]) -> Iterator[JournalEvent]:
        """Yields the events that are shown, and samples their totals for the charts."""
        then, tokens = 0.0, 0
        for event in events:
            totals = vars(event).pop("totals", {})
            used = totals.get("tokens")
            is_due = event.event == "call" and event.at - then > _SAMPLE_SECONDS
            if used and (used != tokens or is_due):
                then, tokens = event.at, used
                self.samples.append(Sample(then, totals))
            if event.event not in _HIDDEN:
                yield event

    def _row(self, event: JournalEvent) -> TimelineRow:
        row = TimelineRow.stored(vars(event))
        row.session_id = self.paths.session_id
        if row.event == "start":
            row.resumed_from = lineage.resumed_from(self.paths)
        if row.agent:
            row.agent_type = self._agent_types.setdefault(row.agent, row.agent_type)
        return row


def _events_from_documents(paths: SessionPaths, before: float) -> list[JournalEvent]:
    """Returns its start and its checkpoints up to that time, for a session with no journal here."""
    links = documents.checkpoint_links(paths)
    timed = sorted((documents.age_order(link.path, link.created_at)[0], link) for link in links)
    timed = [(at, link) for at, link in timed if at < before]
    entries = [
        {"at": at, "event": "checkpoint", "checkpoint_id": link.checkpoint_id} for at, link in timed
    ]
    for entry, (_, link) in zip(entries[::-1][:_LOADED_CHECKPOINTS], timed[::-1], strict=False):
        entry.update(_contents(link.path, paths.anchor))
    created = parse_time(documents.ordering_fields(paths.record).get("created_at", ""))
    began = [*([created] if created else []), *(at for at, _ in timed[:1])]
    start = [{"at": min(began), "event": "start"}] if began else []
    return [JournalEvent.stored(entry) for entry in (*start, *entries)]


def _contents(path: str, anchor: str) -> dict[str, Any]:
    try:
        checkpoint = documents.load(path, LoopCheckpoint, anchor)
    except InvalidFile as error:
        return {"text": f"It cannot be read. {error}"}
    return {
        "saved_by": checkpoint.saved_by,
        "done": checkpoint.done,
        "text": redact(checkpoint.operator_summary),
        "totals": checkpoint.observed.usage,
    }


def in_order(parts: Iterable[list[TimelineRow]]) -> list[TimelineRow]:
    return sorted(itertools.chain.from_iterable(parts), key=attrgetter("at"))


def fold(rows: Iterable[TimelineRow]) -> list[TimelineRow]:
    """An edit or a turn of the conversation ends every fold: the same call after it is news."""
    folded: list[TimelineRow] = []
    recent: dict[tuple[Any, ...], TimelineRow] = {}
    for row in rows:
        key = _identity(row)
        first = recent.get(key)
        if first and row.at - first.at <= FOLD_SECONDS:
            first.count += 1
            continue
        row.count = 1
        folded.append(row)
        is_observation = row.event in _FOLDED
        if not is_observation or row.writes:
            recent.clear()
        if is_observation:
            recent[key] = row
    return folded


def json_text(value: object) -> str:
    """ASCII only, so that no terminal obeys any of it."""
    try:
        return to_json(value, ensure_ascii=True).decode()  # several times as fast as `json`
    except PydanticSerializationError:  # a lone surrogate
        return json.dumps(value)
