"""Whole-file reads, atomic writes and a lock. They import almost nothing, for the hook's sake."""

from __future__ import annotations

import fcntl
import os
import time

from context_lifecycle.errors import LockTimeout
from context_lifecycle.io import compact_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    StrPath = str | os.PathLike[str]

WAIT_SECONDS = 10.0
_RETRY_SECONDS = 0.002


def read_bytes(path: StrPath, limit: int = -1) -> bytes | None:
    """Returns the file's first `limit` bytes, or None when there is no such file."""
    try:
        with open(path, "rb") as file:
            return file.read(limit)
    except (FileNotFoundError, NotADirectoryError):
        return None


def read_text(path: StrPath, limit: int = -1) -> str:
    """Returns the file's text, decoded as paths are. A missing file is an empty one."""
    return os.fsdecode(read_bytes(path, limit) or b"")


def last_line_with(path: StrPath, needle: bytes) -> bytes:
    """Returns the last line that holds `needle`, if it is near the end of the file; else empty."""
    with open(path, "rb") as file:
        size = file.seek(0, os.SEEK_END)
        for reach in (1 << 16, 1 << 23):
            start = file.seek(max(0, size - reach))
            before, found, after = file.read(reach).rpartition(needle)
            if found and (b"\n" in before or not start):
                return before.rpartition(b"\n")[2] + found + after.partition(b"\n")[0]
    return b""


def from_home(path: str) -> str:
    """Spells a path in the user's home with `~`."""
    home = os.path.expanduser("~/")
    return f"~/{path.removeprefix(home)}" if path.startswith(home) else path


def list_names(folder: StrPath) -> list[str]:
    """Returns the sorted names in a folder; a missing folder is an empty one."""
    try:
        return sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []


def write_atomic(path: StrPath, data: bytes | str, *, sync: bool = True) -> None:
    """Replaces a file so that readers see all of the old content or all of the new.

    A symlink is written through and the mode is kept. `sync=False` is for what can be rebuilt.
    """
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    os.makedirs(folder, exist_ok=True)
    aside = os.path.join(folder, f".{os.urandom(6).hex()}.part")
    try:
        with open(aside, "xb") as file:
            file.write(data.encode("utf-8", "surrogateescape") if isinstance(data, str) else data)
            if os.path.exists(target):
                os.fchmod(file.fileno(), os.stat(target).st_mode)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        os.replace(aside, target)
    except BaseException:
        remove(aside)
        raise


def remove(path: StrPath) -> None:
    try:
        os.unlink(path)
    except FileNotFoundError:
        pass


def read_state(path: StrPath) -> dict[str, Any]:
    """Returns one of `cl`'s own JSON side files; empty when it is missing or damaged."""
    try:
        state = compact_json.loads(read_bytes(path) or b"{}")
    except ValueError:
        return {}
    return state if isinstance(state, dict) else {}


def write_state(path: StrPath, state: dict[str, Any]) -> None:
    write_atomic(path, compact_json.dumps(state), sync=False)


def append_line(path: StrPath, line: str) -> None:
    """Appends in one write, so that lines from several processes never interleave."""
    data = line.encode() + b"\n"
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
    try:
        while data:  # a short write means a full disk, which the next one reports
            data = data[os.write(descriptor, data) :]
    finally:
        os.close(descriptor)


def read_json_lines(path: StrPath) -> list[Any]:
    """Returns the distinct, readable lines of a small JSONL side file."""
    values = []
    for line in dict.fromkeys((read_bytes(path) or b"").splitlines()):
        try:
            values.append(compact_json.loads(line))
        except ValueError:
            continue
    return values


class Lock:
    """An exclusive lock between processes. The kernel releases it however its holder dies.

    `with Lock(path): ...` waits up to `seconds`, then raises LockTimeout. It is not re-entrant.
    """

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
