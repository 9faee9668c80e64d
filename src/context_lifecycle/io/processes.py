"""Whether a process that was seen earlier is still running. Nothing here signals one."""

from __future__ import annotations

import os

_HAS_PROC = os.path.exists("/proc/self/stat")


def _stat(pid: int) -> tuple[str, list[str]] | None:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            name, _, fields = os.fsdecode(file.read()).partition("(")[2].rpartition(")")
    except OSError:
        return None
    return name, fields.split()


def identify(pid: int) -> str:
    """The id with the process's start time, since ids are reused. Empty once it has ended."""
    if _HAS_PROC:
        stat = _stat(pid)
        return f"{pid}@{stat[1][19]}" if stat and stat[1] and stat[1][0] != "Z" else ""
    try:
        os.getpgid(pid)
    except ProcessLookupError:
        return ""
    return f"{pid}@"


def is_running(identity: str) -> bool:
    pid = identity.partition("@")[0]
    return pid.isdigit() and identify(int(pid)) == identity


def arguments(pid: int) -> list[bytes]:
    """Empty where they cannot be read."""
    try:
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            return file.read().split(b"\0")
    except OSError:
        return []


def parent_named(name: str) -> int | None:
    """The parent process if it has that name, or the grandparent when a shell stands between."""
    pid = os.getppid()
    if not _HAS_PROC:
        return pid
    for _ in range(2):
        stat = _stat(pid)
        if not stat or stat[0].startswith(name):
            return pid if stat else None
        pid = int(stat[1][1])
    return None
