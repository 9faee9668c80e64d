"""Bringing a session's token totals up to date from its hosts' transcripts."""

from __future__ import annotations

import os
import time

from context_lifecycle.hosts.metering import Meter
from context_lifecycle.hosts.registry import part
from context_lifecycle.io.files import append_line, read_bytes, read_state, remove, write_state
from context_lifecycle.text import timestamp

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.hosts.events import Event
    from context_lifecycle.journal.session import Session

_APPEARS_WITHIN_SECONDS = 1.0  # a client writes its transcript a moment after it starts


class _Counted:
    """The ids of the responses that any of the session's transcripts has paid for."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._ids: bytes | None = None

    def __contains__(self, response_id: object) -> bool:
        if self._ids is None:
            self._ids = b"\n" + (read_bytes(self.path) or b"")
        return f"\n{response_id!a}\n".encode() in self._ids


def count_tokens(session: Session, event: Event, *, inherits: bool = False) -> dict[str, Meter]:
    """The caller holds the lock. `inherits`: a new transcript opens with an earlier one's past.

    The totals follow from the meters, so a crash between saving the two counts nothing twice.
    """
    file, counted = f"{session.paths.tmp}/usage.json", _Counted(f"{session.paths.tmp}/responses")
    saved = read_state(file)
    meters = {name: Meter(**state) for name, state in saved.items()}
    adapter = part(event.runtime, "usage")
    if not adapter or not (event.transcript or event.agent_transcript):
        session.totals = session.totals.replace(usage_problem=_problem(session, "", ""))
        return meters
    if not saved:
        remove(counted.path)
    for path in filter(None, (event.transcript, *adapter.subagent_transcripts(event))):
        name = os.path.basename(path)  # entering a worktree moves the file
        if name not in meters:
            meters[name] = Meter(since=timestamp(time.time()) if inherits else "")
        meters[name].path, meters[name].runtime = path, event.runtime
    main = meters.get(os.path.basename(event.transcript))
    if main and not main.offset and _limits_tokens(session) and event.call:
        _wait_for(main.path)
    fresh, problem, batches = [], "", main.batches if main else 0
    for meter in (meter for meter in meters.values() if meter.runtime == event.runtime):
        try:
            fresh += meter.advance(adapter.read_usage, counted)
            fault = meter.problem
        except (OSError, ValueError) as error:
            is_due = meter is main and (event.call or meter.offset)
            fault = f"cannot be read ({getattr(error, 'strerror', error)})" if is_due else ""
        problem = problem or (fault and _problem(session, meter.path, fault))
    if inherits and main and main.offset and os.path.basename(main.path) not in saved:
        main.tokens, main.cached = 0, 0  # whatever is there already is the past
        main.since = main.since if main.running is None and not main.open else ""
    if (states := {name: vars(meter) for name, meter in meters.items()}) != saved:
        write_state(file, states)
    if fresh:
        append_line(counted.path, "\n".join(map(ascii, fresh)))
    _charge(session, meters, main, problem)
    if main and main.batches:
        refusals = session.totals.batch_refusals if main.batches == batches else 0
        session.totals = session.totals.replace(marks_batches=True, batch_refusals=refusals)
    return meters


def _charge(session: Session, meters: dict[str, Meter], main: Meter | None, problem: str) -> None:
    totals = session.totals
    tokens = max(totals.own_tokens, sum(meter.tokens for meter in meters.values()))
    cached = max(totals.own_cached, sum(meter.cached for meter in meters.values()))
    session.totals = totals.replace(
        tokens=totals.tokens + tokens - totals.own_tokens,
        cache_read_tokens=totals.cache_read_tokens + cached - totals.own_cached,
        own_tokens=tokens,
        own_cached=cached,
        context_tokens=main.context if main else totals.context_tokens,
        usage_problem=problem,
    )


def _limits_tokens(session: Session) -> bool:
    return any(h.terms.limits.tokens or h.terms.limits.context_tokens for h in session.holders)


def _problem(session: Session, path: str, fault: str) -> str:
    if not _limits_tokens(session):
        return ""
    return f"the transcript {path} {fault}" if path else "the client keeps no transcript"


def _wait_for(path: str) -> None:
    deadline = time.monotonic() + _APPEARS_WITHIN_SECONDS
    while not os.path.exists(path) and time.monotonic() < deadline:
        time.sleep(0.02)
