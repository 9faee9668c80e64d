"""Journals as rows: each call with what came of it, and repeats folded into a count."""

from __future__ import annotations

import functools
import itertools
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from operator import attrgetter
from typing import Any, NamedTuple

from pydantic_core import PydanticSerializationError, to_json

from context_lifecycle.config import documents
from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.errors import InvalidFile
from context_lifecycle.guard.transitions import CLOSINGS
from context_lifecycle.guard.verdict import PREFIX, WARNING_PREFIX
from context_lifecycle.hosts.registry import client_hosts
from context_lifecycle.models.base import parse_time
from context_lifecycle.models.checkpoint import LoopCheckpoint
from context_lifecycle.secrets import redact
from context_lifecycle.session import lineage
from context_lifecycle.session.events import (
    CALL_OUTCOMES,
    OWN_COMMANDS,
    EventReader,
    JournalEvent,
    with_outcomes,
)
from context_lifecycle.session.journal import Tail
from context_lifecycle.text import count
from context_lifecycle.views.workers import short_id

FOLD_SECONDS = 60
_LOADED_CHECKPOINTS = 50  # the latest; the earlier ones are shown by their id and time
_HIDDEN = ("bookkeeping", "worker_use", "wait_end", "run_bounds_lifted")
_FOLDED = ("call", *CALL_OUTCOMES, "check", "notice", "settings")
_identity = attrgetter(
    *("session_id", "agent", "event", "digest", "reason", "outcome", "output", "text", "input")
)
_SAMPLE_SECONDS = 1  # how often amounts that stay the same are sampled

_TEST_RESULTS = {"passed": "The tests passed.", "unknown": "Whether the tests passed is unknown."}
_UNREPORTED = "The client reported no result, so it may not have run."
_CLIENT_STARTS = {
    "resume": "resumed its conversation",
    "compact": "was briefed again after the compaction",
    "clear": "cleared its context",
    "fork": "forked a conversation",
}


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
    """Returns JSON in ASCII only, so that no terminal obeys any of it."""
    try:
        return to_json(value, ensure_ascii=True).decode()  # several times as fast as `json`
    except PydanticSerializationError:  # a lone surrogate
        return json.dumps(value)


# A timeline's rows in words, the same for the terminal and the page.


class Words(NamedTuple):
    """The texts are as the agent or the user wrote them: whoever shows them makes them inert."""

    tone: str  # call, edit, warning, failure, block, checkpoint, worker or event
    label: str
    text: str
    detail: str = ""


def reason_of(row: TimelineRow) -> str:
    return row.reason.replace(WARNING_PREFIX, "").replace(PREFIX, "")


@functools.cache
def _short_name(tool: str) -> str:
    return min((tool.removeprefix(host.tool_namespace) for host in client_hosts()), key=len)


def _call(row: TimelineRow) -> Words:
    tool = _short_name(row.tool) or "process"
    named, reason = f"{tool}: {row.input}", row.reason and reason_of(row)
    if row.is_blocked:
        return Words("block", "BLOCKED", named, reason)
    if row.was_refused:
        return Words(
            "warning", "REFUSED", named, f"The client did not run it. {row.output}".strip()
        )
    if row.has_failed:
        reason = f"Observe mode let it through: {reason}" if row.would_block else reason
        return Words("failure", "FAILED", named, f"{row.output}\n{reason}".strip())
    remark = _UNREPORTED if row.unreported else _TEST_RESULTS.get(row.tests, "")
    if reason:
        tone, label = ("block", "would block") if row.would_block else ("warning", "warned")
        return Words(tone, label, named, f"{reason}\n{remark}".strip())
    return Words("edit" if row.writes and not row.unreported else "call", tool, row.input, remark)


def _check(row: TimelineRow) -> Words:
    if row.has_failed:
        text = f"{row.event}: {row.input}"
        return Words("failure", "FAILED", text, row.output)
    return Words("call", row.event, f"passed: {row.input}")


def _commit(row: TimelineRow) -> Words:
    if row.has_failed:
        return Words("failure", "FAILED", "commit", row.output)
    return Words("checkpoint", "commit", "the cycle's work")


def _start(row: TimelineRow) -> Words:
    if earlier := row.resumed_from:
        return Words("event", "resume", f"{row.session_id} resumed from {earlier}")
    return Words("event", "session", f"{row.session_id} started")


def _client_start(row: TimelineRow) -> Words:
    deed = _CLIENT_STARTS.get(row.source, "started")
    return Words("event", "client", f"{row.runtime or 'the client'} {deed}")


def _checkpoint(row: TimelineRow) -> Words:
    maker = {"automatic": "automatic", "hand": "by hand", "subagent": "by a subagent"}
    marks = [maker.get(row.saved_by), "draft" * row.draft]
    notes = ", ".join(filter(None, [*marks, "done" * row.done]))
    text = row.text or row.checkpoint_id
    return Words("checkpoint", "checkpoint", f"({notes}) {text}" if notes else text)


def _stop(row: TimelineRow) -> Words:
    if row.is_blocked:
        return Words("block", "BLOCKED", f"stop: {row.text}", reason_of(row))
    return Words("event", "stop", row.text or "the turn ended")


def _settings(row: TimelineRow) -> Words:
    tone, label = ("block", "BLOCKED") if row.is_blocked else ("warning", "warned")
    return Words(tone, label, "a change to the client's settings", reason_of(row))


def _other(row: TimelineRow) -> Words:
    text = row.text or row.input or row.cause or reason_of(row)
    return Words("event", row.event.replace("_", " "), text)


_WORDING: dict[str, Callable[[TimelineRow], Words]] = {
    **dict.fromkeys(("call", *CALL_OUTCOMES), _call),
    **dict.fromkeys(OWN_COMMANDS, _check),
    "start": _start,
    "client_start": _client_start,
    "checkpoint": _checkpoint,
    "stop": _stop,
    "settings": _settings,
    "client_end": lambda row: Words(
        "event", "client", "ended its conversation" if row.source == "clear" else "exited"
    ),
    "compaction": lambda row: Words(
        "checkpoint", "compaction", f"the context was compacted ({row.source or 'auto'})"
    ),
    "subagent_start": lambda row: Words(
        "worker", "subagent", "started over the limit" if row.over_limit else "started"
    ),
    "subagent_stop": lambda row: Words(
        "worker", "subagent", f"finished: {row.text}".removesuffix(": ")
    ),
    "handoff": lambda row: Words(
        "worker", "handoff", f"to {row.worker}: {row.text}".removesuffix(": ")
    ),
    "worker_result": lambda row: Words("worker", "result", f"from {row.worker}: {row.text}"),
    "out_of_scope": lambda row: Words("warning", "warned", f"changed out of scope: {row.text}"),
    "changed": lambda row: Words("edit", "changed", row.text),
    "notice": lambda row: Words("warning", "notice", row.text),
    "moved": lambda row: Words("event", "checkout", row.input),
    "undo": lambda row: Words("warning", "undo", row.text),
    "commit": _commit,
    "run_start": lambda row: Words("event", "run", row.input),
    "run_end": lambda row: Words("event", "run", row.text),
    "renewed": lambda row: Words("event", "lease", "renewed"),
    "revoked": lambda row: Words("warning", "lease", "revoked"),
    "closed": lambda row: Words("event", "closed", CLOSINGS.get(row.cause, row.cause)),
}


def words_for(row: TimelineRow) -> Words:
    return _WORDING.get(row.event, _other)(row)


def actor(row: TimelineRow, own_sessions: set[str]) -> str:
    """Returns nothing for the main agent of the sessions that were asked about."""
    session = "" if row.session_id in own_sessions else f"session {short_id(row.session_id)}"
    if not row.agent:
        return session
    return f"{session} {row.agent_type or 'subagent'} {short_id(row.agent)}".strip()
