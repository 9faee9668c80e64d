"""Finding and ending what this process has started, however far it has wandered."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Iterable, Iterator

import psutil

TERM_SECONDS = 3.0  # between TERM and KILL; a client gives its last hook as long
_KILL_SECONDS = 3.0
PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


def prctl(option: int, value: int) -> bool:
    return sys.platform == "linux" and not ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


class Descendants:
    """Finds the processes that are started after this object is made.

    Linux hands us the orphans, so a daemon stays our descendant. Elsewhere an orphan is known by a
    mark that it inherits twice: as a variable and as an open file. Few programs drop both.
    """

    def __init__(self, mark: str = "") -> None:
        """`mark` is that of another process's object, for the same descendants."""
        self._strangers = set(psutil.Process().children(recursive=True))
        if not prctl(_PR_SET_CHILD_SUBREAPER, 1) and not mark:
            descriptor, mark = tempfile.mkstemp(prefix="cl-started-")
            os.close(descriptor)
        self.mark = mark and os.path.realpath(mark)
        self._variable = f"CL_STARTED_{zlib.crc32(os.fsencode(self.mark)):08X}"

    def hand_down(self) -> dict[str, str]:
        """Opens the mark for the next child, and returns what its environment has to gain."""
        if not self.mark:
            return {}
        os.set_inheritable(os.open(self.mark, os.O_RDONLY), True)
        return {self._variable: "1"}

    def forget(self) -> None:
        """Removes the mark, once all have ended."""
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self.mark)

    def _marked(self) -> Iterator[psutil.Process]:
        own = psutil.Process()
        for process in psutil.process_iter() if self.mark else ():
            with contextlib.suppress(psutil.Error, OSError):
                if process == own or process.create_time() < own.create_time():
                    continue
                if self._variable in process.environ() or any(
                    file.path == self.mark for file in process.open_files()
                ):
                    yield process

    def living(self) -> list[psutil.Process]:
        """Parents first: a script that saw its command die would start the next one."""
        depths = {}
        for process in _with_descendants({*psutil.Process().children(), *self._marked()}):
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
