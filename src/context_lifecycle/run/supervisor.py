"""Watching one process until it exits, is told to stop, or outlasts its lease or its use."""

from __future__ import annotations

import contextlib
import os
import signal
import termios
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.errors import CLError
from context_lifecycle.guard import budgets
from context_lifecycle.guard.pre_tool_use import MAX_REFUSALS_IN_WRAP_UP
from context_lifecycle.hosts.registry import host_for
from context_lifecycle.io.process_tree import ProcessTree
from context_lifecycle.io.signals import next_signal, pending_stop
from context_lifecycle.lifecycle.completion import awaits_validation
from context_lifecycle.run.output import tell
from context_lifecycle.session.events import EventReader, JournalEvent, calls_in
from context_lifecycle.session.state import Session

_POLL_SECONDS = 0.2
_START_TIME_SLACK_SECONDS = 1.0  # a process's start time is reckoned from a boot time in seconds
# Shows the cursor; ends focus, paste and mouse reports, extended keys and the alternate screen.
_PLAIN_TERMINAL = b"\x1b[?25h\x1b[?1004;2004;1000;1002;1003;1006;1047l\x1b[<u\x1b[0m"


class LeaseWatch:
    """Reads a process's lease afresh each time, so that a renewal or a revocation counts."""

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
        self.ignores_denials = bool(is_stuck) and "end-turn" in host_for(totals.runtime).cannot
        is_over = session.state != "active"
        if is_over or not session.policy.problem:
            self._ending = (session.ending or "The session was closed.") if is_over else ""
            left = budgets.least_left(session.holders, "minutes", session.now)
            if left is not None:
                is_timed = session.policy.guard.enforce_lease
                self._deadline = time.time() + left * 60 if is_timed else None

    def take_unfinished_calls(self) -> Callable[[float], bool] | None:
        """Gives a test of whether a time falls in a call that is still running, once for each."""
        calls = [c for c in calls_in(self._events) if not (c.outcome or c.asked.wrap_up)]
        self._events = []
        spans = [(call.start - _START_TIME_SLACK_SECONDS, call.end) for call in calls]
        return (lambda moment: any(a <= moment <= b for a, b in spans)) if spans else None


@dataclass
class Exit:
    code: int = 0
    lease_ending: str = ""  # why the lease allows no more work, if it does not
    cut_off: Literal["", "lease", "done", "idle", "stop"] = ""  # why it was ended, if it was
    interrupt: signal.Signals | None = None


@dataclass(frozen=True)
class Supervision:
    lease: LeaseWatch
    grace: float
    idle_seconds: float  # 0: it may be silent for ever
    printed_at: Callable[[], float]  # by the monotonic clock
    has_person: bool
    stays_open: bool  # hooks hold its work, so a client with a person at it need not be ended
    tick: Callable[[], None]
    stop_request: Callable[[], str | None]  # see `Run.stop_request`


@contextlib.contextmanager
def _terminal_restored(outcome: Exit) -> Iterator[None]:
    """A full-screen program that is killed leaves the terminal raw."""
    modes = termios.tcgetattr(0) if os.isatty(0) else None
    yield
    with contextlib.suppress(termios.error, OSError):
        if modes and (outcome.cut_off or outcome.interrupt) and os.tcgetpgrp(0) == os.getpgrp():
            was_raw = termios.tcgetattr(0) != modes
            termios.tcsetattr(0, termios.TCSANOW, modes)
            if os.isatty(2):
                os.write(2, _PLAIN_TERMINAL * was_raw + b"\n")


def supervise(start: Callable[[], ProcessTree], how: Supervision) -> Exit:
    """Nothing that the process started is running when this returns."""
    if interrupt := pending_stop():
        return Exit(128 + interrupt, interrupt=interrupt)
    outcome = Exit()
    with _terminal_restored(outcome):
        tree = start()
        try:
            _wait(tree, how, outcome)
        finally:
            had_exited = tree.poll() is not None
            running, survivors = tree.end()
    if had_exited and running and not outcome.interrupt:
        tell(f"Ended what it left running: {running} process{'es' if running > 1 else ''}.")
    if survivors:
        tell(f"These processes could not be ended: {', '.join(map(str, survivors))}.")
    code = tree.poll()
    outcome.code = 128 + signal.SIGKILL if code is None else code
    outcome.cut_off = "" if had_exited else outcome.cut_off
    return outcome


class _Grace:
    """Runs for as long as its cause lasts."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._since: float | None = None

    def is_over(self, cause: object) -> bool:
        now = time.monotonic()
        self._since = (self._since or now) if cause else None
        return self._since is not None and now >= self._since + self._seconds


def _wait(tree: ProcessTree, how: Supervision, outcome: Exit) -> None:
    lease, began, was_told_to_stop = how.lease, time.monotonic(), False
    after_lease, after_done, after_stop = _Grace(how.grace), _Grace(how.grace), _Grace(how.grace)
    after_signal = _Grace(max(how.grace, _POLL_SECONDS))
    while tree.poll() is None:
        if received := next_signal(_POLL_SECONDS):
            outcome.interrupt = received.number if received.asks_to_stop else outcome.interrupt
            if not received.from_terminal:  # a key is the program's to interpret
                tree.relay(received.number)
                was_told_to_stop = was_told_to_stop or received.asks_to_stop
        lease.look()
        how.tick()
        outcome.lease_ending = lease.ending
        silence = time.monotonic() - max(began, lease.active_at, how.printed_at())
        is_late = after_lease.is_over(lease.ending)
        if after_signal.is_over(was_told_to_stop):
            return
        stop = how.stop_request()
        if after_stop.is_over(stop is not None) or stop == "now":
            outcome.cut_off = "stop"
        elif lease.ignores_denials or (is_late and not how.stays_open):
            outcome.cut_off = "lease"
        elif after_done.is_over(lease.is_newly_done and not how.has_person):
            outcome.cut_off = "done"
        elif how.idle_seconds and silence >= how.idle_seconds:
            outcome.cut_off = "idle"
        elif is_late and (during_a_call := lease.take_unfinished_calls()):
            tree.end_started_at(during_a_call)
        if outcome.cut_off:
            return
    lease.look()
    outcome.lease_ending = lease.ending
    outcome.interrupt = outcome.interrupt or pending_stop()
