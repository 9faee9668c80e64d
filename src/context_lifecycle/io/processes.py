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
    """Returns the id with the start time, since ids are reused; empty if the process has ended."""
    if _HAS_PROC:
        stat = _stat(pid)
        return f"{pid}@{stat[1][19]}" if stat and stat[1] and stat[1][0] != "Z" else ""
    import psutil  # which is slow to load, and so not used where /proc will do

    try:
        process = psutil.Process(pid)
        return "" if process.status() == psutil.STATUS_ZOMBIE else f"{pid}@{process.create_time()}"
    except psutil.Error:
        return ""


def is_running(identity: str) -> bool:
    pid = identity.partition("@")[0]
    return pid.isdigit() and identify(int(pid)) == identity


def arguments(pid: int) -> list[bytes]:
    """Returns a process's command line, or nothing if it cannot be read."""
    try:
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            return file.read().split(b"\0")
    except OSError:
        return []


def parent_named(name: str) -> int | None:
    """Finds the parent of that name, or the grandparent when a shell stands between."""
    pid = os.getppid()
    if not _HAS_PROC:
        return pid
    for _ in range(2):
        stat = _stat(pid)
        if not stat or stat[0].startswith(name):
            return pid if stat else None
        pid = int(stat[1][1])
    return None
