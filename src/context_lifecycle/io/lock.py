"""An exclusive lock between processes. The kernel releases it however its holder dies."""

from __future__ import annotations

import fcntl
import os
import time

from context_lifecycle.errors import LockTimeout

WAIT_SECONDS = 10.0
_RETRY_SECONDS = 0.002


class Lock:
    """`with Lock(path): ...` waits up to `seconds`, then raises LockTimeout. Not re-entrant."""

    def __init__(self, path: str | os.PathLike[str], seconds: float = WAIT_SECONDS) -> None:
        self._path = os.fspath(path)
        self._seconds = seconds

    def __enter__(self) -> None:
        try:
            self._fd = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
        except FileNotFoundError:
            os.makedirs(os.path.dirname(self._path), exist_ok=True)
            self._fd = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
        deadline = time.monotonic() + self._seconds
        while True:
            try:
                return fcntl.flock(self._fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if time.monotonic() > deadline:
                    os.close(self._fd)
                    raise LockTimeout(
                        f"{self._path} stayed locked for {self._seconds:g} seconds.",
                        "try again; if it persists, look for a stuck `cl` process.",
                    ) from None
                time.sleep(_RETRY_SECONDS)

    def __exit__(self, *_: object) -> None:
        os.close(self._fd)
