"""A running process's lease, read afresh each time, so that a renewal or a revocation counts."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable

from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.errors import CLError
from context_lifecycle.guard import budgets
from context_lifecycle.guard.pre_tool_use import MAX_REFUSALS_IN_WRAP_UP
from context_lifecycle.hosts.registry import record
from context_lifecycle.lifecycle.completion import awaits_validation
from context_lifecycle.session.events import EventReader, JournalEvent, calls_in
from context_lifecycle.session.state import Session

_START_TIME_SLACK_SECONDS = 1.0  # a process's start time is reckoned from a boot time in seconds


class LeaseWatch:
    def __init__(self, session: Session, run_deadline: float | None) -> None:
        self.ignores_denials = False
        self.is_newly_done = False
        self.active_at = 0.0  # when the journal last grew, by the monotonic clock
        self._paths, self._run_deadline = session.paths, run_deadline
        self._size = session.tail.size
        self._reader = EventReader(session.paths.journal, self._size)
        self._events: list[JournalEvent] = []
        self._has_stopped_on_a_claim = False  # a `--done` that only `cl run` can validate
        self._was_done = session.totals.done
        self._ending = ""
        self._deadline: float | None = None
        self.look()

    @property
    def ending(self) -> str:
        """A deadline can be moved, but emptying or breaking its file does not lift it."""
        is_late = any(time.time() > end for end in (self._deadline, self._run_deadline) if end)
        return self._ending or ("The lease has expired." if is_late else "")

    def look(self) -> None:
        with contextlib.suppress(CLError, OSError):
            session = Session(SessionPaths(self._paths.anchor, self._paths.session_id)).read()
            if session.tail.size != self._size:
                self._size, self.active_at = session.tail.size, time.monotonic()
                self._read_events()
            self._was_done &= session.totals.done
            is_done = session.totals.done and not self._was_done
            self.is_newly_done = is_done or self._has_stopped_on_a_claim
            if session.policy.guard.mode == "observe":
                self._ending, self._deadline = "", None
            else:
                self._read_lease(session)

    def _read_events(self) -> None:
        self._events += self._reader.read(following=True)
        has_stopped = self._events and self._events[-1].event in ("stop", "client_end")
        self._has_stopped_on_a_claim = bool(has_stopped) and awaits_validation(self._events)

    def _read_lease(self, session: Session) -> None:
        totals = session.totals
        # Where no hook can end a turn, each further refusal is another paid request.
        is_stuck = totals.closed and totals.refusals > MAX_REFUSALS_IN_WRAP_UP
        self.ignores_denials = bool(is_stuck) and "end-turn" in record(totals.runtime).cannot
        is_over = session.state != "active"
        if is_over or not session.policy.problem:
            self._ending = (session.ending or "The session was closed.") if is_over else ""
            left = budgets.least_left(session.holders, "minutes", session.now)
            if left is not None:
                is_timed = session.policy.guard.enforce_lease
                self._deadline = time.time() + left * 60 if is_timed else None

    def take_unfinished_calls(self) -> Callable[[float], bool] | None:
        """A test of whether a time falls in a call that is still running. Each is given once."""
        calls, self._events = calls_in(self._events), []
        spans = [
            (call.start - _START_TIME_SLACK_SECONDS, min(call.end, time.time()))
            for call in calls
            if not (call.outcome or call.asked.wrap_up)
        ]
        return (lambda moment: any(a <= moment <= b for a, b in spans)) if spans else None
