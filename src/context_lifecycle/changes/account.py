"""The one account of what a session changed: its log's steps, added up file by file."""

from __future__ import annotations

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence

from context_lifecycle.changes.file_states import IGNORED, OUTSIDE, Blobs, FileState, name_of
from context_lifecycle.changes.snapshot_log import SnapshotLog
from context_lifecycle.changes.snapshots import Snapshot, describe, is_behind
from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.errors import CLError, UsageError
from context_lifecycle.guard.safety.scope import change_is_out_of_scope
from context_lifecycle.io.git import git_bytes, git_environment
from context_lifecycle.record import Record
from context_lifecycle.session.state import Session
from context_lifecycle.text import is_under

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable

    from context_lifecycle.changes.snapshot_log import RecordedChange, Step

_SIDES = ("before", "after")


class FileChange(Record):
    """One file, from before the session's first change to it until after its last."""

    path: str
    before: FileState
    after: FileState
    is_shared: bool = False  # someone else changed it too, or may have
    doubt: str = ""  # it counts as the session's only because it changed then; see RecordedChange
    holds_others_work: bool = False  # not all of its uncommitted changes are the session's

    @property
    def status(self) -> str:
        return "added" if not self.before.mode else "modified" if self.after.mode else "deleted"

    @property
    def unkept(self) -> str:
        """Why it can be neither shown nor undone; empty if it can."""
        return self.before.unkept or self.after.unkept

    @property
    def is_in_a_checkout(self) -> bool:
        return self.unkept not in (IGNORED, OUTSIDE) or bool(self.after.blob)


class Account:
    """A session's steps up to this moment, after those of the sessions that it continues."""

    def __init__(self, session: Session, *, own_only: bool = False, is_fresh: bool = False) -> None:
        """`is_fresh`: the caller has only just taken a snapshot, or holds the log's lock."""
        self.session = session
        anchor, name = session.paths.anchor, session.paths.session_id
        own = SnapshotLog.find(anchor, name)
        self.logs = [] if not own else [own] if own_only else SnapshotLog.line(anchor, name)
        self.problems: list[str] = []
        self.steps: list[tuple[SnapshotLog, Step]] = []
        if self.logs:
            self.blobs = self.logs[-1].blobs(keeps=False, earlier=self.logs[:-1])
        for log in self.logs:
            is_own = log.session_id == session.paths.session_id
            unsaved = [] if is_own and is_fresh else self._catch_up(log, is_own)
            self.steps += [(log, step) for step in (*log.steps(), *unsaved)]

    def _catch_up(self, log: SnapshotLog, is_own: bool) -> list[Step]:
        """Records what happened since the log's last step, or returns it if nothing is writable."""
        paths = SessionPaths(log.anchor, log.session_id)
        if not is_behind(paths, log):
            return []
        session = self.session if is_own else Session(paths).read()
        try:
            with contextlib.suppress(OSError, CLError), log.lock():
                snapshot = Snapshot(session, log)
                snapshot.record()
                return []
            snapshot = Snapshot(session, log, blobs=self.blobs)
        except Exception as error:  # what was recorded still stands, and a checkpoint must be saved
            self.problems.append(describe(error))
            return []
        return [snapshot.step]

    def files(self, since: str = "", until: str = "", cycle: int | None = None) -> list[FileChange]:
        """Lists what the session changed, including files that no snapshot could hold."""
        return _still_changed(self.touched(since, until, cycle))

    def touched(
        self, since: str = "", until: str = "", cycle: int | None = None
    ) -> list[FileChange]:
        """Lists what it changed, including files that it has since put back as they were."""
        changes = self._changes(since, until, cycle)
        return _added_up(change for change in changes if change.author != "unknown")

    def unclaimed(self, since: str = "", cycle: int | None = None) -> list[FileChange]:
        """Lists what changed while the session was at work, but during none of its calls."""
        changes = self._changes(since, "", cycle)
        claimed = {change.path for change in changes if change.author in ("session", "shared")}
        unknown = {change.path for change in changes if change.author == "unknown"} - claimed
        return _still_changed(_added_up(change for change in changes if change.path in unknown))

    def out_of_scope(self) -> list[str]:
        """Lists the files that the session itself changed, and should not have."""
        session = self.session
        steps = (step for log, step in self.steps if log.session_id == session.paths.session_id)
        settled = _settled(change for step in steps for change in step.changes)
        # An undo spares what changed while tests ran, but tests can stray like any program.
        changes = [change for change in settled if change.author != "unknown" or change.doubt]
        own = {change.path for change in changes if change.author != "undo"}
        files = (f for f in _still_changed(_added_up(changes)) if f.path in own)
        scopes, places = tuple(holder.terms.scope for holder in session.holders), session.places()
        paths = (file.path for file in files if file.is_in_a_checkout)
        return [path for path in paths if change_is_out_of_scope(path, scopes, places)]

    def fingerprint(self) -> str:
        """Returns a hash that stays the same for as long as the work leaves its files the same."""
        files = (file for file in self.files() if file.is_in_a_checkout)
        states = [(f.path, f.after.mode, f.after.blob or f.after.stamp) for f in files]
        return name_of(ascii(states).encode())

    def gaps(self) -> list[str]:
        gaps = (gap for _, step in self.steps for gap in step.gaps)
        return list(dict.fromkeys((*gaps, *self.problems)))

    def _changes(self, since: str, until: str, cycle: int | None) -> list[RecordedChange]:
        start = self._index(since) + 1 if since else 0
        steps = self.steps[start : self._index(until) + 1 if until else None]
        if cycle is None:
            return list(_settled(change for _, step in steps for change in step.changes))
        name = self._session_of(cycle)
        changes = (c for log, step in steps if log.session_id == name for c in step.changes)
        return [change for change in _settled(changes) if change.author != "undo"]

    def _index(self, point: str) -> int:
        for index, (_, step) in enumerate(self.steps):
            if point in (step.point, step.checkpoint_id):
                return index
        raise UsageError(
            f"{self.session.paths.session_id} has no snapshot named {point} on this machine.",
            "see `cl snapshots`.",
        )

    def _session_of(self, cycle: int) -> str:
        """Cycles are numbered from the first session on, through every resume."""
        names = {s.cycle: one.session_id for one in self.logs if (s := one.state())}
        if cycle not in names:
            known = ", ".join(map(str, sorted(names))) or "none"
            raise UsageError(
                f"There are no snapshots of cycle {cycle}. The cycles are: {known}.",
                "see `cl snapshots`.",
            )
        return names[cycle]


def _settled(changes: Iterable[RecordedChange]) -> Iterator[RecordedChange]:
    """Counts a gate's change as the session's only in a file that the session had changed."""
    own = set()
    for change in changes:
        if change.author == "command":
            is_own = change.path in own
            change = (
                change.replace(author="session")
                if is_own
                else change.replace(author="unknown", doubt="")
            )
        elif change.author != "unknown":
            own.add(change.path)
        yield change


def _added_up(changes: Iterable[RecordedChange]) -> list[FileChange]:
    files: dict[str, FileChange] = {}
    for change in changes:
        so_far = files.get(change.path)
        follows_on = bool(so_far and so_far.after.same_as(change.before))
        is_shared = change.author == "shared"
        was_all_own = change.was_clean or (so_far and follows_on and not so_far.holds_others_work)
        files[change.path] = FileChange(
            path=change.path,
            before=(so_far or change).before,
            after=change.after,
            is_shared=is_shared or bool(so_far and (so_far.is_shared or not follows_on)),
            doubt=change.doubt or (so_far.doubt if so_far else ""),
            holds_others_work=is_shared or not was_all_own,
        )
    return [files[path] for path in sorted(files)]


def _still_changed(files: Iterable[FileChange]) -> list[FileChange]:
    return [file for file in files if not file.before.same_as(file.after)]


def is_within(path: str, paths: Collection[str]) -> bool:
    """No paths at all stand for every file."""
    return not paths or any(is_under(path, folder) for folder in paths)


def changed_files(session: Session, since: str = "", *, own_only: bool = False) -> list[FileChange]:
    """Lists the files in its checkouts that the session, and those that it continues, changed."""
    files = Account(session, own_only=own_only).files(since)
    return [file for file in files if file.is_in_a_checkout]


def out_of_scope(session: Session) -> list[str]:
    return Account(session, own_only=True).out_of_scope() if session.is_scoped else []


def fingerprint(session: Session) -> str:
    return Account(session).fingerprint()


# The changes as a patch. Git makes it, in a temporary repository.


def can_show(file: FileChange, blobs: Blobs) -> bool:
    states = (file.before, file.after)
    return not file.unkept and all(blobs.get(v.blob) is not None for v in states if v.mode)


def patch_of(files: Sequence[FileChange], blobs: Blobs, checkout: str, *options: str) -> bytes:
    with _repository(files, blobs, checkout) as folder:
        arguments = _arguments("--no-color", "--no-ext-diff", *options)
        return git_bytes(folder, *arguments, timeout=None)


def show_patch(files: Sequence[FileChange], blobs: Blobs, checkout: str, *options: str) -> None:
    """Prints the patch, coloured and paged as the user has set Git up."""
    with _repository(files, blobs, checkout) as folder:
        subprocess.run(["git", "-C", folder, *_arguments(*options)], env=git_environment())


def _arguments(*options: str) -> list[str]:
    return ["--git-dir=.", "diff", "--no-renames", *options, *_SIDES, "--"]


@contextlib.contextmanager
def _repository(files: Sequence[FileChange], blobs: Blobs, checkout: str) -> Iterator[str]:
    """Has the branches `before` and `after`. A tree cannot hold `..`, so if a file lies in
    another repository, names start from the folder that holds both."""
    shown = [file for file in files if can_show(file, blobs)]
    base = os.path.commonpath([checkout, *(os.path.dirname(file.path) for file in shown)])
    stream = []
    for side in _SIDES:
        stream.append(f"commit refs/heads/{side}\ncommitter cl <> 0 +0000\ndata 0\n".encode())
        states = ((os.path.relpath(file.path, base), getattr(file, side)) for file in shown)
        stream += [_entry(name, state, blobs) for name, state in states if state.mode]
    with tempfile.TemporaryDirectory() as folder:
        git_bytes(folder, "init", "--bare", "--quiet", "--template=")
        quiet = ("--git-dir=.", "-c", "core.hooksPath=/dev/null")
        git_bytes(folder, *quiet, "fast-import", "--quiet", given=b"".join(stream), timeout=None)
        yield folder


def _entry(name: str, state: FileState, blobs: Blobs) -> bytes:
    mode = "120000" if state.is_link else "100755" if state.mode & 0o100 else "100644"
    quoted = "".join(f"\\{byte:03o}" for byte in os.fsencode(name))
    data = blobs.get(state.blob) or b""
    return f'M {mode} inline "{quoted}"\ndata {len(data)}\n'.encode() + data + b"\n"
