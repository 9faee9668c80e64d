"""A timeline's rows in words, the same for the terminal and the page."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from context_lifecycle.guard.transitions import CLOSINGS
from context_lifecycle.guard.verdict import PREFIX, WARNING_PREFIX
from context_lifecycle.hosts.registry import records
from context_lifecycle.session.events import OUTCOMES, OWN_COMMANDS
from context_lifecycle.views.workers import short_id

if TYPE_CHECKING:
    from context_lifecycle.views.timeline import TimelineRow


class Words(NamedTuple):
    """The texts are as the agent or the user wrote them: whoever shows them makes them inert."""

    tone: str  # call, edit, warning, failure, block, checkpoint, worker or event
    label: str
    text: str
    detail: str = ""


_TEST_RESULTS = {"passed": "The tests passed.", "unknown": "Whether the tests passed is unknown."}
_UNREPORTED = "The client reported no result, so it may not have run."
_CLIENT_STARTS = {
    "resume": "resumed its conversation",
    "compact": "was briefed again after the compaction",
    "clear": "cleared its context",
    "fork": "forked a conversation",
}


def reason_of(row: TimelineRow) -> str:
    return row.reason.replace(WARNING_PREFIX, "").replace(PREFIX, "")


@functools.cache
def _short_name(tool: str) -> str:
    return min((tool.removeprefix(host.tool_namespace) for host in records()), key=len)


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
    **dict.fromkeys(("call", *OUTCOMES), _call),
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
    """Empty for the main agent of the sessions that were asked about."""
    session = "" if row.session_id in own_sessions else f"session {short_id(row.session_id)}"
    if not row.agent:
        return session
    return f"{session} {row.agent_type or 'subagent'} {short_id(row.agent)}".strip()
