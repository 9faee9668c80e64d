"""Watching one process until it exits, is told to stop, or outlasts its lease."""

from __future__ import annotations

import contextlib
import os
import signal
import termios
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from context_lifecycle.errors import CLError
from context_lifecycle.guard import budgets
from context_lifecycle.guard.pre_tool_use import MAX_REFUSALS_IN_WRAP_UP
from context_lifecycle.io.process_tree import ProcessTree, next_signal, pending_stop
from context_lifecycle.journal.session import Session
from context_lifecycle.store.paths import SessionPaths

_POLL_SECONDS = 0.2
# Shows the cursor; ends focus, paste and mouse reports, extended keys and the alternate screen.
_PLAIN_TERMINAL = b"\x1b[?25h\x1b[?1004;2004;1000;1002;1003;1006;1047l\x1b[<u\x1b[0m"


@dataclass
class Exit:
    code: int = 0
    lease_ending: str = ""  # why the lease allows no more work, if it does not
    was_cut_off: bool = False  # it outlasted the grace
    interrupt: signal.Signals | None = None


class _Lease:
    """Read afresh each time, so that a renewal or a revocation counts at once."""

    def __init__(self, paths: SessionPaths) -> None:
        self._paths = paths
        self._ending = ""
        self._deadline: float | None = None
        self.ignores_denials = False

    def ending(self) -> str:
        with contextlib.suppress(CLError, OSError):
            session = Session(SessionPaths(self._paths.anchor, self._paths.session_id)).read()
            guard, totals = session.policy.guard, session.totals
            if guard.mode == "observe":
                return ""
            # No hook can end a Codex turn, and each further refusal is another paid request.
            is_stuck = totals.runtime == "codex" and totals.refusals > MAX_REFUSALS_IN_WRAP_UP
            self.ignores_denials = is_stuck and bool(totals.closed)
            is_over = session.state != "active"
            if is_over or not session.policy.problem:
                self._ending = (session.ending or "The session was closed.") if is_over else ""
                left = budgets.least_left(session.holders, "minutes", session.now)
                if left is not None:
                    self._deadline = time.time() + left * 60 if guard.enforce_lease else None
        # A deadline can be moved, but emptying or breaking the file that holds it does not lift it.
        is_late = self._deadline and time.time() > self._deadline
        return self._ending or ("The lease has expired." if is_late else "")


@contextlib.contextmanager
def _terminal_restored(outcome: Exit) -> Iterator[None]:
    """A full-screen program that is killed leaves the terminal raw."""
    modes = termios.tcgetattr(0) if os.isatty(0) else None
    yield
    with contextlib.suppress(termios.error, OSError):
        if modes and (outcome.was_cut_off or outcome.interrupt) and os.tcgetpgrp(0) == os.getpgrp():
            was_raw = termios.tcgetattr(0) != modes
            termios.tcsetattr(0, termios.TCSANOW, modes)
            if os.isatty(2):
                os.write(2, _PLAIN_TERMINAL * was_raw + b"\n")


def supervise(
    start: Callable[[], ProcessTree], paths: SessionPaths, grace: float, tell: Callable[[str], None]
) -> Exit:
    """Nothing that the process started is running when this returns."""
    if interrupt := pending_stop():
        return Exit(128 + interrupt, interrupt=interrupt)
    outcome, lease = Exit(), _Lease(paths)
    lease.ending()
    with _terminal_restored(outcome):
        tree = start()
        try:
            _wait(tree, lease, grace, outcome)
        finally:
            had_exited = tree.poll() is not None
            running, survivors = tree.end()
    if had_exited and running and not outcome.interrupt:
        tell(f"Ended what it left running: {running} process{'es' if running > 1 else ''}.")
    if survivors:
        tell(f"These processes could not be ended: {', '.join(map(str, survivors))}.")
    code = tree.poll()
    outcome.code = 128 + signal.SIGKILL if code is None else code
    return outcome


def _wait(tree: ProcessTree, lease: _Lease, grace: float, outcome: Exit) -> None:
    ended_at = told_to_stop_at = None
    while tree.poll() is None:
        received, now = next_signal(_POLL_SECONDS), time.monotonic()
        if received and received.asks_to_stop:
            outcome.interrupt = received.number
        if received and not received.from_terminal:  # a key is the program's to interpret
            tree.relay(received.number)
            told_to_stop_at = told_to_stop_at or (now if received.asks_to_stop else None)
        outcome.lease_ending = lease.ending()
        ended_at = (ended_at or now) if outcome.lease_ending else None
        if told_to_stop_at and now >= told_to_stop_at + max(grace, _POLL_SECONDS):
            return
        if ended_at and (now >= ended_at + grace or lease.ignores_denials):
            outcome.was_cut_off = tree.poll() is None
            return
    outcome.lease_ending = lease.ending()
    outcome.interrupt = outcome.interrupt or pending_stop()
