"""A timeline's rows in words, the same for the terminal and the page."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from context_lifecycle.guard.lease_rules import CLOSINGS
from context_lifecycle.guard.verdict import PREFIX, WARNING_PREFIX
from context_lifecycle.views.timeline import Row, has_failed


class Words(NamedTuple):
    """The texts are as the agent or the user wrote them: whoever shows them makes them inert."""

    tone: str  # call, edit, warning, failure, block, checkpoint, worker or event
    label: str
    text: str
    detail: str = ""


_CLIENT_STARTS = {
    "resume": "resumed its conversation",
    "compact": "was briefed again after the compaction",
    "clear": "cleared its context",
    "fork": "forked a conversation",
}


def reason_of(row: Row) -> str:
    return str(row.get("reason", "")).replace(WARNING_PREFIX, "").replace(PREFIX, "")


def _call(row: Row) -> Words:
    tool = row.get("tool", "process").removeprefix("collaboration")  # Codex's namespace
    text = row.get("input", "")
    if row.get("decision") == "block":
        return Words("block", "BLOCKED", f"{tool}: {text}", reason_of(row))
    if "would_block" in row:
        return Words("block", "would block", f"{tool}: {text}", reason_of(row))
    if has_failed(row):
        detail = f"{row.get('output', '')}\n{reason_of(row)}".strip()
        return Words("failure", "FAILED", f"{tool}: {text}", detail)
    if "reason" in row:
        return Words("warning", "warned", f"{tool}: {text}", reason_of(row))
    return Words("edit" if "writes" in row else "call", tool, text)


def _check(row: Row) -> Words:
    if has_failed(row):
        text = f"{row['event']}: {row.get('input', '')}"
        return Words("failure", "FAILED", text, row.get("output", ""))
    return Words("call", row["event"], f"passed: {row.get('input', '')}")


def _start(row: Row) -> Words:
    if earlier := row.get("resumed_from"):
        return Words("event", "resume", f"{row['session_id']} resumed from {earlier}")
    return Words("event", "session", f"{row['session_id']} started")


def _client_start(row: Row) -> Words:
    deed = _CLIENT_STARTS.get(row.get("source", ""), "started")
    return Words("event", "client", f"{row.get('runtime', 'the client')} {deed}")


def _checkpoint(row: Row) -> Words:
    maker = {"automatic": "automatic", "hand": "by hand", "subagent": "by a subagent"}
    marks = [maker.get(row.get("saved_by", "")), row.get("draft") and "draft"]
    notes = ", ".join(filter(None, [*marks, row.get("done") and "done"]))
    text = row.get("text") or row.get("checkpoint_id", "")
    return Words("checkpoint", "checkpoint", f"({notes}) {text}" if notes else text)


def _stop(row: Row) -> Words:
    if row.get("decision") == "block":
        return Words("block", "BLOCKED", f"stop: {row.get('text', '')}", reason_of(row))
    return Words("event", "stop", row.get("text", "the turn ended"))


def _settings(row: Row) -> Words:
    is_block = row.get("decision") == "block"
    tone, label = ("block", "BLOCKED") if is_block else ("warning", "warned")
    return Words(tone, label, "a change to the client's settings", reason_of(row))


def _other(row: Row) -> Words:
    text = row.get("text") or row.get("input") or row.get("cause") or reason_of(row)
    return Words("event", str(row["event"]).replace("_", " "), text)


_WORDING: dict[str, Callable[[Row], Words]] = {
    **dict.fromkeys(("call", "result", "failure"), _call),
    **dict.fromkeys(("check", "validation"), _check),
    "start": _start,
    "client_start": _client_start,
    "checkpoint": _checkpoint,
    "stop": _stop,
    "settings": _settings,
    "client_end": lambda row: Words(
        "event", "client", "ended its conversation" if row.get("source") == "clear" else "exited"
    ),
    "compaction": lambda row: Words(
        "checkpoint", "compaction", f"the context was compacted ({row.get('source', 'auto')})"
    ),
    "subagent_start": lambda row: Words(
        "worker", "subagent", "started over the limit" if row.get("over_limit") else "started"
    ),
    "subagent_stop": lambda row: Words(
        "worker", "subagent", f"finished: {row.get('text', '')}".removesuffix(": ")
    ),
    "handoff": lambda row: Words(
        "worker", "handoff", f"to {row.get('worker')}: {row.get('text', '')}".removesuffix(": ")
    ),
    "worker_result": lambda row: Words(
        "worker", "result", f"from {row.get('worker')}: {row.get('text', '')}"
    ),
    "out_of_scope": lambda row: Words(
        "warning", "warned", f"changed out of scope: {row.get('text', '')}"
    ),
    "notice": lambda row: Words("warning", "notice", row.get("text", "")),
    "run_start": lambda row: Words("event", "run", row.get("input", "")),
    "run_end": lambda row: Words("event", "run", row.get("text", "")),
    "renewed": lambda row: Words("event", "lease", "renewed"),
    "revoked": lambda row: Words("warning", "lease", "revoked"),
    "closed": lambda row: Words(
        "event", "closed", CLOSINGS.get(cause := str(row.get("cause", "")), cause)
    ),
}


def words_for(row: Row) -> Words:
    return _WORDING.get(row["event"], _other)(row)


def short_id(name: str) -> str:
    """The end, since ids begin with their time."""
    return name[-6:]


def actor(row: Row, own_sessions: set[str]) -> str:
    """Empty for the main agent of the sessions that were asked about."""
    session = "" if row["session_id"] in own_sessions else f"session {short_id(row['session_id'])}"
    if "agent" not in row:
        return session
    return f"{session} {row.get('agent_type') or 'subagent'} {short_id(row['agent'])}".strip()
