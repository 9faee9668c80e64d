"""Removing the snapshots of sessions that are long over, in every repository of this user's."""

from __future__ import annotations

import contextlib
import os
import shutil
import time

from context_lifecycle.changes.snapshot_log import SnapshotLog
from context_lifecycle.config.paths import SessionPaths, UserPaths
from context_lifecycle.config.privacy import is_private
from context_lifecycle.errors import CLError
from context_lifecycle.io.files import list_names, read_bytes, read_state, remove, write_atomic
from context_lifecycle.session.standing import Standing

KEPT_DAYS = 30
_DAY_SECONDS = 86_400


def expire_daily() -> None:
    """Expires old snapshots once a day. It never fails, since its callers have other work."""
    folder = UserPaths(os.environ).snapshots
    today, mark = time.strftime("%Y-%m-%d").encode(), f"{folder}/.expired"
    with contextlib.suppress(OSError):
        if os.path.isdir(folder) and read_bytes(mark) != today:
            write_atomic(mark, today, sync=False)
            expire()


def expire_discarded() -> None:
    """Removes what `cl discard` saved, once its days are over."""
    folder = UserPaths(os.environ).discarded
    for path in (f"{folder}/{name}" for name in list_names(folder)):
        with contextlib.suppress(OSError):
            if time.time() - os.path.getmtime(path) > KEPT_DAYS * _DAY_SECONDS:
                shutil.rmtree(path)


def expire() -> None:
    expire_discarded()
    folder = UserPaths(os.environ).snapshots
    for store in (f"{folder}/{name}" for name in list_names(folder)):
        names = list_names(f"{store}/sessions")
        states = (read_state(f"{store}/sessions/{name}/state.json") for name in names)
        if anchor := next(filter(None, (state.get("anchor") for state in states)), None):
            with contextlib.suppress(OSError, CLError):
                _expire_in(anchor)
        for path in (f"{store}/pool/{name}" for name in list_names(f"{store}/pool")):
            with contextlib.suppress(OSError):
                if os.stat(path).st_nlink == 1:
                    remove(path)


def _expire_in(anchor: str) -> None:
    """Deletes a line of resumes all together, once its newest session has expired."""
    logs = {log.session_id: log for log in SnapshotLog.all(anchor)}
    continued = {state.continues for log in logs.values() if (state := log.state())}
    needed = {name for name in logs.keys() - continued if _is_needed(logs[name])}
    needed |= {log.session_id for name in needed for log in SnapshotLog.line(anchor, name)}
    for name in logs.keys() - needed:
        with logs[name].lock():
            shutil.rmtree(logs[name].folder)


def _is_needed(log: SnapshotLog) -> bool:
    standing = Standing(SessionPaths(log.anchor, log.session_id))
    times = [step.at for step in log.steps() if step.point] or [os.path.getmtime(log.folder)]
    last_active = max(*times, standing.totals.at if standing.totals else 0.0)
    if time.time() - last_active < KEPT_DAYS * _DAY_SECONDS or standing.has_running_client:
        return True
    return _is_unfinished_task(standing)


def _is_unfinished_task(standing: Standing) -> bool:
    """A conversation that nobody gave a lease or a checkpoint is no task, and is never finished."""
    is_task = os.path.isdir(standing.paths.root) and not is_private(standing.paths)
    return is_task and not standing.is_done
