"""Stores a session's snapshots: its steps, its latest scans and their bytes. Old ones expire."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import time

from context_lifecycle.changes.file_states import Blobs, FileState
from context_lifecycle.changes.scan import Scan
from context_lifecycle.config.paths import AnchorPaths, SessionPaths, UserPaths, snapshots_dir
from context_lifecycle.config.portable import is_private
from context_lifecycle.errors import CLError, InvalidFile
from context_lifecycle.io.clock import DAY_SECONDS
from context_lifecycle.io.files import (
    Lock,
    append_line,
    list_names,
    read_bytes,
    read_json_lines,
    read_state,
    remove,
    write_atomic,
    write_state,
)
from context_lifecycle.record import Record
from context_lifecycle.session.lineage import line_to
from context_lifecycle.session.standing import Standing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any, Literal, Self

    Author = Literal["session", "shared", "undo", "command", "unknown"]


LOG_FORMAT = 1
_LOCK_SECONDS = 20.0

KEPT_DAYS = 30


class RecordedChange(Record):
    path: str
    before: FileState
    after: FileState
    author: Author = "session"
    # When it changed, if that is all that is known of who changed it: "while `./build` ran".
    doubt: str = ""
    was_clean: bool = False  # it had no uncommitted change before this one


class Step(Record):
    """What changed since the step before. One that has a cause is a point."""

    point: str = ""
    at: float = 0.0
    cause: str = ""
    changes: Sequence[RecordedChange] = ()
    gaps: Sequence[str] = ()  # what could not be told, in sentences
    empty_folders: Sequence[str] = ()  # at a point
    checkpoint_id: str = ""


class LogState(Record):
    anchor: str
    continues: str = ""  # as in the session's record, which the work to be undone may delete
    cycle: int = 1
    steps: int = 0
    kept_bytes: int = 0
    scans: Mapping[str, Scan]  # by root
    # An undo that has begun: its point, and what it is putting where.
    undo_point: str = ""
    undo_targets: Mapping[str, FileState]


class SnapshotLog:
    def __init__(self, anchor: str, session_id: str, *, is_private: bool) -> None:
        """Only a private log, in the user's state folder, holds bytes."""
        self.anchor, self.session_id, self.is_private = anchor, session_id, is_private
        self._store = stores(anchor)[not is_private]
        self.folder = f"{self._store}/sessions/{session_id}"
        self._state_file = f"{self.folder}/state.json"
        self._steps_file = f"{self.folder}/steps.jsonl"
        self._more_file = f"{self.folder}/at-work"
        self.blob_folder = f"{self.folder}/blobs"

    @classmethod
    def find(cls, anchor: str, session_id: str) -> Self | None:
        both = (cls(anchor, session_id, is_private=is_private) for is_private in (True, False))
        return next((log for log in both if log.written_at), None)

    @classmethod
    def all(cls, anchor: str) -> list[Self]:
        return [
            cls(anchor, name, is_private=is_private)
            for is_private, store in zip((True, False), stores(anchor), strict=True)
            for name in list_names(f"{store}/sessions")
        ]

    @classmethod
    def line(cls, anchor: str, session_id: str) -> list[Self]:
        """Lists the logs of a session and of those that it continues, oldest first."""

        def earlier(name: str) -> str:
            state = (log := cls.find(anchor, name)) and log.state()
            return state.continues if state else ""

        return list(filter(None, (cls.find(anchor, n) for n in line_to(session_id, earlier))))

    @property
    def written_at(self) -> float:
        return os.path.getmtime(self._state_file) if os.path.exists(self._state_file) else 0.0

    @property
    def may_have_more(self) -> bool:
        """At its last step a turn or a run was under way, so that more changes may have come."""
        return os.path.exists(self._more_file)

    def lock(self, seconds: float = _LOCK_SECONDS) -> Lock:
        for folder in (os.path.dirname(self._store), self._store, f"{self._store}/pool"):
            os.makedirs(folder, mode=0o700, exist_ok=True)
        os.makedirs(self.blob_folder, mode=0o700, exist_ok=True)
        return Lock(f"{self.folder}/lock", seconds)

    def blobs(self, *, keeps: bool, earlier: Sequence[SnapshotLog] = ()) -> Blobs:
        folders = [log.blob_folder for log in (*earlier, self)]
        return Blobs(folders, f"{self._store}/pool" if keeps and self.is_private else "")

    def state(self) -> LogState | None:
        """Returns None before its first step, or if the file is damaged."""
        data = read_state(self._state_file)
        if data.pop("format", LOG_FORMAT) != LOG_FORMAT:
            raise InvalidFile(f"{self._state_file} is from a newer `cl`.", "upgrade `cl`.")
        try:
            scans = {
                root: Scan(**scan | {"files": _versions(scan["files"])})
                for root, scan in data["scans"].items()
            }
            data.update(scans=scans, undo_targets=_versions(data["undo_targets"]))
            return LogState(**data)
        except (KeyError, TypeError, AttributeError):
            return None

    def steps(self) -> list[Step]:
        """If a writer died before it saved the state, its step is told again by the next."""
        by_number: dict[int, Step] = {}
        names = {}
        for line in read_json_lines(self._steps_file):
            try:
                if "checkpoint_id" in line:
                    names[line["point"]] = line["checkpoint_id"]
                    continue
                changes = [_change(change) for change in line.pop("changes", ())]
                number = line.pop("number")
                by_number[number] = Step(**line, changes=changes)
            except (KeyError, TypeError, AttributeError):
                continue
        return [s.replace(checkpoint_id=names.get(s.point, "")) for s in by_number.values()]

    def add(self, step: Step, state: LogState, *, may_have_more: bool) -> LogState:
        """The caller holds the lock."""
        if step.cause or step.changes or step.gaps:
            number = state.steps or len(self.steps())  # a damaged state has lost the count
            self._append({"number": number, **step.given()})
            state = state.replace(steps=number + 1)
        stored = state.replace(
            scans={r: scan.replace(hidden=()) for r, scan in state.scans.items()}
        )
        write_state(self._state_file, _plain({"format": LOG_FORMAT, **stored.given()}))
        if not may_have_more:
            remove(self._more_file)
        elif not self.may_have_more:
            write_atomic(self._more_file, "", sync=False)
        return state

    def name_point(self, point: str, checkpoint_id: str) -> None:
        self._append({"point": point, "checkpoint_id": checkpoint_id})

    def _append(self, line: Mapping[str, Any]) -> None:
        # The newline in front ends whatever a full disk has left unfinished.
        append_line(self._steps_file, "\n" + json.dumps(_plain(line), separators=(",", ":")))


def _plain(value: Any) -> Any:
    if isinstance(value, Record):
        value = value.given()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def _versions(data: Mapping[str, Any]) -> dict[str, FileState]:
    return {name: FileState(**version) for name, version in data.items()}


def _change(data: dict[str, Any]) -> RecordedChange:
    data.update(before=FileState(**data["before"]), after=FileState(**data["after"]))
    return RecordedChange(**data)


def stores(anchor: str) -> tuple[str, str]:
    """Returns the user's private store for this anchor, and the one inside the anchor.

    The second holds no bytes. It accounts for changes when snapshots are off or cannot be written.
    """
    return snapshots_dir(anchor), AnchorPaths(anchor).changes


def is_own_worktree(checkout: str) -> bool:
    """Tells whether `cl run --worktree` made it, so that nobody else works there."""
    return checkout.startswith(f"{os.path.realpath(UserPaths(os.environ).worktrees)}/")


def store_bytes(anchor: str) -> int:
    """Measures the room that this anchor's snapshots take."""
    sizes = {}
    for folder, _, names in os.walk(stores(anchor)[0]):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                found = os.lstat(f"{folder}/{name}")
                sizes[found.st_ino] = found.st_size
    return sum(sizes.values())


# Removing the snapshots of sessions that ended long ago, in all of this user's repositories.


def expire_daily() -> None:
    """Expires old snapshots once a day. It never fails, since its callers have other work."""
    folder = UserPaths(os.environ).snapshots
    today, mark = time.strftime("%Y-%m-%d").encode(), f"{folder}/.expired"
    with contextlib.suppress(OSError):
        if os.path.isdir(folder) and read_bytes(mark) != today:
            write_atomic(mark, today, sync=False)
            expire_snapshots()


def expire_discarded() -> None:
    """Removes what `cl discard` saved, once its days are over."""
    folder = UserPaths(os.environ).discarded
    for path in (f"{folder}/{name}" for name in list_names(folder)):
        with contextlib.suppress(OSError):
            if time.time() - os.path.getmtime(path) > KEPT_DAYS * DAY_SECONDS:
                shutil.rmtree(path)


def expire_snapshots() -> None:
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
    if time.time() - last_active < KEPT_DAYS * DAY_SECONDS or standing.has_running_client:
        return True
    return _is_unfinished_task(standing)


def _is_unfinished_task(standing: Standing) -> bool:
    """A conversation that nobody gave a lease or a checkpoint is no task, and is never finished."""
    is_task = os.path.isdir(standing.paths.root) and not is_private(standing.paths)
    return is_task and not standing.is_done
