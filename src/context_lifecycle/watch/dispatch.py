"""Turning each new result into one worker's session, exactly once.

The proof of a dispatch is the `trigger` in that session's record. A session appears whole or not
at all, and is durable, so no crash, second watcher, clone or lost `tmp/` can repeat it.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from context_lifecycle.changes.writes import is_own_state, predicted_writes
from context_lifecycle.config import documents
from context_lifecycle.config.paths import (
    AnchorPaths,
    SessionPaths,
    context_dir,
    make_tmp_dir,
    new_id,
    session_ids,
)
from context_lifecycle.config.portable import Portable
from context_lifecycle.guard.safety.entries import entry_within
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.io.files import Lock, read_bytes, write_atomic
from context_lifecycle.lifecycle import opening
from context_lifecycle.lifecycle.requests import fitted, worker_terms
from context_lifecycle.models.capsule import InvestigationCapsule
from context_lifecycle.models.checkpoint import SessionRecord, Trigger
from context_lifecycle.models.config import CLConfig, WatcherConfig
from context_lifecycle.session import directory
from context_lifecycle.session.events import read_events
from context_lifecycle.session.standing import Standing
from context_lifecycle.session.state import Session
from context_lifecycle.text import count, one_line, timestamp
from context_lifecycle.watch.evidence import Unreadable, evidence

_SCRATCH_ENDINGS = (".tmp", ".part", ".partial", ".swp", ".lock", "~")
_SKIPPED_FOLDERS = ("node_modules", "__pycache__")
_SET_UP_FILES = ("config.", "schemas/", "templates/", "examples/")  # in `.context/`

QUIET_SECONDS = 1.0  # a file is read once it has stood still this long
PATIENCE_SECONDS = 30.0  # or once it has kept changing this long, as a busy log does
_TURN_SECONDS = 600.0  # another watcher may have a backlog
_LISTED_FAILURES = 10


class Version(NamedTuple):
    """Differs whenever the file may have changed."""

    modified: float
    size: int
    inode: int
    changed_ns: int


def version_of(path: str) -> Version | None:
    """Returns None unless it is a regular file: a link such as `latest.xml` would count twice."""
    try:
        found = os.lstat(path)
    except OSError:
        return None
    if not stat.S_ISREG(found.st_mode) or _is_own_output(found):
        return None
    return Version(found.st_mtime, found.st_size, found.st_ino, found.st_ctime_ns)


def _is_own_output(file: os.stat_result) -> bool:
    """`cl watch > .console/watch.log` must not feed on itself."""
    with contextlib.suppress(OSError):
        return any(os.path.samestat(file, os.fstat(stream)) for stream in (1, 2))
    return False


def watched_root(anchor: str, watcher: WatcherConfig) -> str:
    return os.path.realpath(os.path.join(anchor, os.path.expanduser(watcher.watch_path.strip())))


def from_checkout(anchor: str, path: str) -> str:
    """Names a file as scopes and evidence do."""
    return os.path.relpath(path, checkout_of(anchor) or anchor)


def watched_files(anchor: str, config: CLConfig, watcher: WatcherConfig) -> Iterator[str]:
    """Leaves out `cl`'s own files, and those that the worker would not be allowed to read."""
    worker, checkout = config.worker(watcher.dispatch_worker), checkout_of(anchor) or anchor
    forbidden = worker.forbidden_paths if worker else []
    set_up = tuple(f"{context_dir(anchor)}/{name}" for name in _SET_UP_FILES)
    for path in _walk(watched_root(anchor, watcher)):
        is_own = is_own_state(path) or path.startswith(set_up)
        if not is_own and not entry_within(os.path.relpath(path, checkout), forbidden):
            yield path


def _walk(root: str) -> Iterator[str]:
    if os.path.isfile(root):
        yield root
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(f for f in folders if f[0] != "." and f not in _SKIPPED_FOLDERS)
        results = (n for n in sorted(names) if n[0] != "." and not n.endswith(_SCRATCH_ENDINGS))
        yield from (f"{folder}/{name}" for name in results)


@dataclass(frozen=True)
class Dispatch:
    watcher: str
    evidence: str
    worker: str
    session_id: str
    capsule_id: str
    handoff_id: str


class Watch:
    """`remark` hears of files that cannot be judged yet."""

    def __init__(
        self,
        anchor: str,
        issuer: SessionPaths | None,
        remark: Callable[[str], None],
        *,
        with_command: bool = False,
    ) -> None:
        self.anchor = anchor
        self._issuer, self._remark, self._with_command = issuer, remark, with_command
        self._judged: dict[tuple[str, str], Version] = {}
        self._restless_since: dict[str, float] = {}
        self._records: dict[str, SessionRecord] = {}

    def look(self, config: CLConfig) -> Iterator[Dispatch]:
        """Judges every file that has changed since the last look, the oldest first."""
        fresh = [
            (version, path, watcher)
            for watcher in config.watchers
            for path in watched_files(self.anchor, config, watcher)
            if (version := version_of(path)) and version != self._judged.get((repr(watcher), path))
        ]
        if not fresh:
            return
        fresh.sort(key=lambda found: found[:2])
        time.sleep(min(QUIET_SECONDS, max(0, fresh[-1][0].modified + QUIET_SECONDS - time.time())))
        for version, path, watcher in fresh:
            make_tmp_dir(self.anchor)
            with Lock(AnchorPaths(self.anchor).watch_lock, _TURN_SECONDS):
                dispatch = self._examine(config, watcher, path, version)
            if dispatch:
                yield dispatch

    def _examine(
        self, config: CLConfig, watcher: WatcherConfig, path: str, version: Version
    ) -> Dispatch | None:
        skipped = f"Skipped {from_checkout(self.anchor, path)} until it changes"
        self._judged[repr(watcher), path] = version
        try:
            content = Path(path).read_bytes()
        except OSError as error:
            self._remark(f"{skipped}: {error.strerror}.")
            return None
        if self._is_restless(path, version):
            return None
        try:
            return self._judge(config, watcher, path, content, version)
        except Unreadable as error:
            if self._is_first_sight(path, content):
                self._remark(f"{skipped}: it is incomplete or malformed ({error}).")
            return None

    def _is_first_sight(self, path: str, content: bytes) -> bool:
        """A watcher that is run from a timer would otherwise name a bad file every time."""
        mark = f"{AnchorPaths(self.anchor).recovered}/unreadable-{_digest(os.fsencode(path))}"
        if is_new := read_bytes(mark) != _digest(content).encode():
            write_atomic(mark, _digest(content), sync=False)
        return is_new

    def _is_restless(self, path: str, version: Version) -> bool:
        if version_of(path) != version:
            if path not in self._restless_since:
                self._remark(f"{from_checkout(self.anchor, path)} is still being written.")
            since = self._restless_since.setdefault(path, time.monotonic())
            if time.monotonic() - since < PATIENCE_SECONDS:
                return True
        self._restless_since.pop(path, None)
        return False

    def _judge(
        self, config: CLConfig, watcher: WatcherConfig, path: str, content: bytes, version: Version
    ) -> Dispatch | None:
        name = from_checkout(self.anchor, path)
        trigger = Trigger(
            watcher=watcher.id,
            path=Portable(self.anchor).text(name),
            sha256=_digest(content),
            size=len(content),
            with_command=self._with_command,
        )
        if not (lines := evidence(watcher.trigger_on, os.path.basename(path), content)):
            # The same failure is news again after a pass. Losing this mark errs towards silence.
            if content.strip() and (latest := self._latest(trigger)):
                write_atomic(self._recovery_mark(max(latest)), "", sync=False)
            return None
        latest = self._latest(trigger)
        trigger.sequence += max((earlier.sequence for earlier in latest.values()), default=0)
        if latest and not os.path.exists(self._recovery_mark(max(latest))):
            grown_from = [t.size for t in latest.values() if _digest(content[: t.size]) == t.sha256]
            if trigger.sha256 in (earlier.sha256 for earlier in latest.values()):
                return None
            if seen := max(grown_from, default=0):
                lines = evidence(watcher.trigger_on, os.path.basename(path), content, seen)
        if not lines or any(_wrote(worker, path, version) for worker, _ in self._workers()):
            return None
        return self._dispatch(config, watcher, trigger, lines)

    def _recovery_mark(self, session_id: str) -> str:
        return f"{AnchorPaths(self.anchor).recovered}/{session_id}"

    def _workers(self) -> list[tuple[SessionPaths, Trigger]]:
        """Lists the sessions that watchers opened. A record never changes, so it is read once."""
        found = []
        for session_id in session_ids(self.anchor, "sessions", "archived"):
            paths = SessionPaths(self.anchor, session_id)
            if session_id not in self._records and os.path.exists(paths.record):
                self._records[session_id] = documents.load_record(paths)
            if (record := self._records.get(session_id)) and record.trigger:
                found.append((paths, record.trigger))
        return found

    def _latest(self, trigger: Trigger) -> dict[str, Trigger]:
        """Returns the last dispatch on this file, by session: several if clones were merged."""
        self._workers()
        pruned = documents.pruned_sessions(self.anchor, skipping=self._records)
        self._records |= {gone.session_id: gone for gone in pruned}
        same = {
            name: earlier
            for name, record in self._records.items()
            if (earlier := record.trigger)
            and (earlier.watcher, earlier.path) == (trigger.watcher, trigger.path)
        }
        last = max((earlier.sequence for earlier in same.values()), default=0)
        return {name: earlier for name, earlier in same.items() if earlier.sequence == last}

    def _dispatch(
        self, config: CLConfig, watcher: WatcherConfig, trigger: Trigger, lines: list[str]
    ) -> Dispatch:
        issuer = Session(self._issuer).read() if self._issuer else None
        handoff = worker_terms(config, watcher.dispatch_worker)
        handoff.lease.starts_on_first_use = True
        handoff.task_description = handoff.task_description or f"Look into {trigger.path}."
        handoff.input_artifacts = [*handoff.input_artifacts, trigger.path]
        if issuer:
            handoff = fitted(handoff, issuer.holders, issuer.now)
        capsule = _capsule(self.anchor, trigger, lines)
        worker = opening.issue_handoff(self.anchor, issuer, handoff, capsule, trigger=trigger).paths
        return _described(worker, trigger)

    def owed_runs(self) -> list[Dispatch]:
        """Lists the workers that a watcher meant to run and that never started, oldest first."""
        owed = [
            _described(paths, trigger)
            for paths, trigger in self._workers()
            if trigger.with_command and is_waiting(paths)
        ]
        return sorted(owed, key=lambda dispatch: self._records[dispatch.session_id].created_at)


def is_waiting(paths: SessionPaths) -> bool:
    standing = Standing(paths)
    return standing.is_waiting_worker and not standing.has_ended


def _digest(content: bytes) -> str:
    """Git may change a file's line endings on the way to another clone."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def _described(worker: SessionPaths, trigger: Trigger) -> Dispatch:
    handoff = directory.find_handoff(worker.anchor, worker.session_id)[1]
    return Dispatch(
        watcher=trigger.watcher,
        evidence=trigger.path,
        worker=handoff.target_worker_id,
        session_id=worker.session_id,
        capsule_id=handoff.input_capsule_id,
        handoff_id=handoff.handoff_id,
    )


def _wrote(worker: SessionPaths, path: str, version: Version) -> bool:
    """A worker's own notes on a failure would otherwise call up another worker, without end."""
    if path not in predicted_writes(worker):
        return False
    events = read_events(worker.journal)
    last_call = max((n for n, event in enumerate(events) if event.event == "call"), default=0)
    later = events[last_call + 1 :]
    if not later and Standing(worker).has_running_client:
        return True
    return version.modified <= (later or events[-1:])[0].at + 0.001


def _capsule(anchor: str, trigger: Trigger, lines: list[str]) -> InvestigationCapsule:
    """It quotes the evidence, since the next run may overwrite the file."""
    now, portable = timestamp(time.time()), Portable(anchor)
    quoted = [one_line(portable.text(line), 300) for line in lines[:_LISTED_FAILURES]]
    unlisted = len(lines) - len(quoted)
    failures = [{"timestamp": now, "description": q, "artifact_path": trigger.path} for q in quoted]
    return InvestigationCapsule.model_validate(
        {
            "capsule_id": new_id("inv", time.time()),
            "created_at": now,
            "updated_at": now,
            "created_by": trigger.watcher,
            "status": "active",
            "current_phase": "initial triage",
            "failing_invariant": quoted[0],
            "evidence_paths": [trigger.path],
            "recent_failures": failures,
            "handoff_notes": f"{trigger.path} shows {count(unlisted, 'more line')} like these."
            if unlisted
            else "",
        }
    )
