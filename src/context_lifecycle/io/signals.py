"""Holding signals back until they are asked for, so that none can interrupt a checkpoint."""

from __future__ import annotations

import os
import signal
import sys
import time
from typing import NamedTuple

_STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_ALSO_HELD = (signal.SIGUSR1, signal.SIGUSR2, signal.SIGCHLD)


class Received(NamedTuple):
    number: signal.Signals
    from_terminal: bool  # so the whole process group has had it already

    @property
    def asks_to_stop(self) -> bool:
        return self.number in _STOPPING


def _held() -> set[signal.Signals]:
    """Returns the signals to hold. One that is ignored, as under `nohup`, stays ignored."""
    return {n for n in (*_STOPPING, *_ALSO_HELD) if signal.getsignal(n) != signal.SIG_IGN}


def hold_signals() -> None:
    """From here on a signal waits for `next_signal`."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # ignoring it would discard exit codes
    signal.pthread_sigmask(signal.SIG_BLOCK, _held())


def release_signals() -> None:
    """Lifts the hold in a child, which inherits it."""
    signal.pthread_sigmask(signal.SIG_UNBLOCK, (*_STOPPING, *_ALSO_HELD))


def next_signal(seconds: float) -> Received | None:
    """Waits that long at most; a child's exit ends the wait too."""
    if sys.platform == "linux":
        info = signal.sigtimedwait(_held(), seconds)
        number, from_terminal = (info.si_signo, info.si_code > 0) if info else (0, False)
    else:
        time.sleep(seconds)
        pending = signal.sigpending() & _held()
        number, from_terminal = signal.sigwait(pending) if pending else 0, os.isatty(0)
    if number in (0, signal.SIGCHLD):
        return None
    is_a_key = number in (signal.SIGINT, signal.SIGQUIT)
    return Received(signal.Signals(number), from_terminal and is_a_key)


def pending_stop() -> signal.Signals | None:
    """Returns a request to stop that came while no program was running. It stays pending."""
    return next(iter(signal.sigpending() & set(_STOPPING)), None)
