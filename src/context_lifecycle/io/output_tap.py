"""Passing a program's output on, while noting when it last printed and how it ended."""

from __future__ import annotations

import contextlib
import os
import termios
import threading
import time
import tty
from collections.abc import Callable
from typing import Self

from context_lifecycle.io.signals import pending_stop

_KEPT_BYTES = 16_000
_DRAIN_SECONDS = 5.0


def write_all(descriptor: int, data: bytes) -> None:
    with open(descriptor, "wb", closefd=False) as stream:
        stream.write(data)


class OutputTap:
    """Give `stdout` and `stderr` to the program. Where ours is a terminal, it gets one too."""

    def __init__(self, write: Callable[[int, bytes], None] = write_all) -> None:
        self.printed_at = time.monotonic()
        self._write, self._end = write, b""
        self._blocked_on: set[int] = set()
        self._threads: list[threading.Thread] = []
        self.stdout = self._channel_to(1)
        # One channel for one destination, or the two streams would lose their order.
        self.stderr = self.stdout if os.path.sameopenfile(1, 2) else self._channel_to(2)

    @property
    def end(self) -> str:
        return self._end.decode(errors="replace")

    def _channel_to(self, target: int) -> int:
        if os.isatty(target):
            ours, theirs = os.openpty()
            tty.setraw(theirs)  # the real terminal does the translating
            termios.tcsetwinsize(theirs, termios.tcgetwinsize(target))
        else:
            ours, theirs = os.pipe()
        self._threads.append(threading.Thread(target=self._copy, args=(ours, target), daemon=True))
        self._threads[-1].start()
        return theirs

    def _copy(self, source: int, target: int) -> None:
        """When the target closes, so does the channel, as the program would have found it."""
        with contextlib.suppress(OSError), open(source, "rb", buffering=0) as stream:
            while data := stream.read(1 << 16):
                self.printed_at, self._end = time.monotonic(), (self._end + data)[-_KEPT_BYTES:]
                self._blocked_on.add(target)
                self._write(target, data)
                self._blocked_on.discard(target)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for descriptor in {self.stdout, self.stderr}:
            os.close(descriptor)
        for thread in self._threads:
            thread.join(_DRAIN_SECONDS)
            while thread.is_alive() and self._blocked_on and not pending_stop():
                thread.join(0.2)  # a slow reader, such as a pager, still gets it all
