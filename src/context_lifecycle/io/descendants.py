"""Finding and ending what this process has started, however far it has wandered."""

from __future__ import annotations

import contextlib
import ctypes
import signal
import sys
import time
from collections.abc import Callable, Iterable

import psutil

TERM_SECONDS = 3.0  # between TERM and KILL; a client gives its last hook as long
_KILL_SECONDS = 3.0
PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


def prctl(option: int, value: int) -> bool:
    return sys.platform == "linux" and not ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


class Descendants:
    """Those that are started from now on."""

    def __init__(self) -> None:
        # Linux hands us the orphans, so a daemon stays our descendant. Elsewhere we keep watch.
        self._adopts = prctl(_PR_SET_CHILD_SUBREAPER, 1)
        self._strangers = set(psutil.Process().children(recursive=True))
        self._seen: set[psutil.Process] = set()

    def keep_watch(self) -> None:
        if not self._adopts:
            self._seen = set(self.living())

    def living(self) -> list[psutil.Process]:
        """Parents first: a script that saw its command die would start the next one."""
        depths = {}
        for process in _with_descendants({*psutil.Process().children(), *self._seen}):
            with contextlib.suppress(psutil.Error):
                line = [process, *process.parents()]
                is_ours = self._strangers.isdisjoint(line)
                if is_ours and process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    depths[process] = len(line)
        return sorted(depths, key=depths.__getitem__)


def end_all(find: Callable[[], list[psutil.Process]]) -> tuple[int, list[int]]:
    """TERM, then KILL. Returns how many were running, and the ids of any that still are."""
    running = find()
    send(running, signal.SIGTERM)
    send(running, signal.SIGCONT)
    left, kill_at = running, time.monotonic() + TERM_SECONDS
    while left and time.monotonic() < kill_at + _KILL_SECONDS:
        if time.monotonic() >= kill_at:
            send(left, signal.SIGKILL)
        time.sleep(0.03)
        left = find()
    return len(running), [process.pid for process in left]


def send(processes: Iterable[psutil.Process], number: signal.Signals) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):  # psutil refuses an id that has been reused
            process.send_signal(number)


def _with_descendants(roots: set[psutil.Process]) -> set[psutil.Process]:
    found = set(roots)
    for root in roots:
        with contextlib.suppress(psutil.Error):
            found.update(root.children(recursive=True))
    return found
