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

from context_lifecycle.io.process_tree import ProcessTree
from context_lifecycle.io.signals import next_signal, pending_stop
from context_lifecycle.run.lease_watch import LeaseWatch
from context_lifecycle.run.screen import tell

_POLL_SECONDS = 0.2
# Shows the cursor; ends focus, paste and mouse reports, extended keys and the alternate screen.
_PLAIN_TERMINAL = b"\x1b[?25h\x1b[?1004;2004;1000;1002;1003;1006;1047l\x1b[<u\x1b[0m"


@dataclass
class Exit:
    code: int = 0
    lease_ending: str = ""  # why the lease allows no more work, if it does not
    cut_off: Literal["", "lease", "done", "idle"] = ""  # why it was ended, if it was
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
    after_lease, after_done = _Grace(how.grace), _Grace(how.grace)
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
        if lease.ignores_denials or (is_late and not how.stays_open):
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
