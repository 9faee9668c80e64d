"""Putting a session's files back. Nothing is overwritten that is not safely kept first."""

from __future__ import annotations

import contextlib
import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from context_lifecycle.changes.account import Account, FileChange, is_within
from context_lifecycle.changes.file_states import (
    ONLY_COPY,
    Blobs,
    FileKeeper,
    FileState,
    content_of,
    name_of,
)
from context_lifecycle.changes.history import committed_states
from context_lifecycle.changes.snapshot_log import SnapshotLog
from context_lifecycle.changes.snapshots import Snapshot
from context_lifecycle.changes.writes import HALF_RESTORED
from context_lifecycle.errors import CLError, Refused
from context_lifecycle.io.files import remove
from context_lifecycle.session.state import Session
from context_lifecycle.text import count, one_line

CHANGED_SINCE = "someone else has changed it since; --force puts it back anyway"
CHANGED_TOO = "someone else may have changed it too; --force puts it back anyway"
DECLINED = "it may be yours, and you chose to keep it"
UNCLAIMED = "no call of this session changed it; --force puts it back anyway"


@dataclass
class Undone:
    """What an undo did, or would do. Paths are absolute."""

    restored: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)  # those that were put back by deleting them
    skipped: list[tuple[str, str]] = field(default_factory=list)  # each with the reason
    point: str = ""  # undoing to this undoes the undo; empty if nothing was to be changed
    unclaimed: list[str] = field(default_factory=list)  # changed meanwhile, and left alone
    # Of the restored, those whose author is unknown, each with when it changed.
    uncertain: dict[str, str] = field(default_factory=dict)
    gaps: list[str] = field(default_factory=list)
    failures: int = 0  # of the skipped, those that could not be written

    def seen_from(self, folder: str) -> Undone:
        """Returns the same with paths relative to `folder`."""
        return replace(
            self,
            restored=[os.path.relpath(path, folder) for path in self.restored],
            removed=[os.path.relpath(path, folder) for path in self.removed],
            skipped=[(os.path.relpath(path, folder), why) for path, why in sorted(self.skipped)],
            unclaimed=[os.path.relpath(path, folder) for path in self.unclaimed],
            uncertain={os.path.relpath(path, folder): w for path, w in self.uncertain.items()},
        )


def require_snapshots(session: Session) -> SnapshotLog:
    log = SnapshotLog.find(session.paths.anchor, session.paths.session_id)
    if not session.policy.snapshots:
        raise Refused("Snapshots are off.", "remove `snapshots: false` from the config.")
    if not log or not log.is_private:
        raise no_snapshots(session)
    return log


def no_snapshots(session: Session) -> Refused:
    return Refused(
        f"{session.paths.session_id} has no snapshots on this machine: it changed nothing here, "
        "or they were off, failed or have expired.",
        "see `cl log`, or name another session with --session ID.",
    )


def undo(
    session: Session,
    to: str = "",
    cycle: int | None = None,
    paths: Collection[str] = (),
    *,
    force: bool = False,
    dry_run: bool = False,
    only_certain: bool = False,
) -> Undone:
    """Undoes what the session changed after the point `to`, or in one cycle, under `paths`."""
    log = require_snapshots(session)
    earlier = SnapshotLog.line(log.anchor, log.session_id)[:-1]
    blobs = log.blobs(keeps=True, earlier=earlier)
    roots = [r for one in earlier if (s := one.state()) for r in s.scans if os.path.isdir(r)]
    with log.lock():
        snapshot = Snapshot(session, log, roots=roots, blobs=blobs)
        if snapshot.problems and not snapshot.state.scans:
            raise snapshot.problems[0]
        snapshot.record()
        account = Account(session, is_fresh=True)
        undone = Undone(gaps=account.gaps())
        files = _chosen(account, undone, to, cycle, paths, force=force)
        snapshot.keeper.exempt.update(file.path for file in files)
        plan = _plan(_with_bytes_from_git(files, snapshot), snapshot.keeper, undone, force=force)
        doubts = {file.path: file.doubt for file in plan if file.doubt and file.path not in paths}
        if only_certain:
            undone.skipped += [(path, DECLINED) for path in doubts]
            plan = _unobstructed([f for f in plan if f.path not in doubts], snapshot.keeper, undone)
        else:
            undone.uncertain = doubts
        undone.removed = [file.path for file in plan if not file.before.mode]
        if dry_run or not plan:
            undone.restored = [file.path for file in plan]
            return undone
        replaced = (content_of(file.path) for file in plan if file.after.mode)
        blobs.secure(data for data in replaced if data is not None)
        undone.point = _begin(snapshot, plan)
        kept_folders = _empty_folders(account, to)
        _apply(plan, snapshot.keeper, undone, {*snapshot.state.scans, *kept_folders, os.getcwd()})
        with contextlib.suppress(OSError, CLError):  # else the next snapshot records it
            Snapshot(session, log, blobs=blobs).record("after an undo")
    _journal(session, undone)
    return undone


def _chosen(
    account: Account,
    undone: Undone,
    to: str,
    cycle: int | None,
    paths: Collection[str],
    *,
    force: bool,
) -> list[FileChange]:
    """A file that the session is not known to have changed is undone only if it is asked for."""
    unclaimed = {f.path: f for f in account.unclaimed(to, cycle) if is_within(f.path, paths)}
    files = {f.path: f for f in account.files(to, cycle=cycle) if is_within(f.path, paths)}
    unclaimed = {path: file for path, file in unclaimed.items() if path not in files}
    if not paths:
        undone.unclaimed = list(unclaimed)
    elif force:
        files |= unclaimed
    else:
        undone.skipped += [(path, UNCLAIMED) for path in unclaimed]
    return list(files.values())


def _with_bytes_from_git(files: Sequence[FileChange], snapshot: Snapshot) -> list[FileChange]:
    """When more files changed at once than a snapshot copies, their commit still has them."""
    waiting = defaultdict(list)
    for file in files:
        roots = (root for root in snapshot.state.scans if file.path.startswith(f"{root}/"))
        if file.before.commit and (root := max(roots, key=len, default="")):
            waiting[root, file.before.commit].append(file.path.removeprefix(f"{root}/"))
    found = {}
    for (root, commit), names in waiting.items():
        then = snapshot.state.scans[root].replace(head=commit, listing="")
        for name, state in committed_states(then, names, snapshot.keeper).items():
            found[f"{root}/{name}"] = state if state.unkept else state.replace(commit=commit)
    return [file.replace(before=found.get(file.path, file.before)) for file in files]


def _plan(
    files: Sequence[FileChange], keeper: FileKeeper, undone: Undone, *, force: bool
) -> list[FileChange]:
    """Lists the files to put back, each with what is there now as its `after`."""
    plan = []
    for file in files:
        now = keeper.read(file.path)
        if not file.before.unkept and now.same_as(file.before):
            continue
        if why := _objection(file, now, keeper.blobs, force=force):
            undone.skipped.append((file.path, why))
        else:
            plan.append(file.replace(after=now))
    return _unobstructed(plan, keeper, undone)


def _unobstructed(
    plan: Sequence[FileChange], keeper: FileKeeper, undone: Undone
) -> list[FileChange]:
    leaving = {file.path for file in plan if not file.before.mode}
    written = (file.path for file in plan if file.before.mode)
    blocked = {path: why for path in written if (why := _obstacle(path, leaving, keeper))}
    undone.skipped += blocked.items()
    return [file for file in plan if file.path not in blocked]


def _objection(file: FileChange, now: FileState, blobs: Blobs, *, force: bool) -> str:
    if why := file.before.unkept or now.unkept:
        return f"it is {why}"
    if file.after.unkept == ONLY_COPY and not force:
        return f"it is {ONLY_COPY}; --force puts it back anyway"
    if file.before.mode and blobs.get(file.before.blob) is None:
        return "its earlier bytes are missing from the store"
    if force:
        return ""
    return CHANGED_SINCE if not now.same_as(file.after) else CHANGED_TOO if file.is_shared else ""


def _obstacle(path: str, leaving: Collection[str], keeper: FileKeeper) -> str:
    """Returns what is in the way of a file, and would stay so after the undo's own removals."""
    spelled = keeper.spelling(path)
    if spelled != path and spelled not in leaving and os.path.isfile(path):
        return f"{os.path.basename(spelled)} is in its place, on a disk that ignores case"
    folder = path
    while (folder := os.path.dirname(folder)) != "/":
        if folder in leaving:
            return ""
        if os.path.islink(folder) or os.path.isfile(folder):
            return f"{os.path.basename(folder)} is no longer a folder"
    for folder, folders, names in () if os.path.islink(path) else os.walk(path):
        links = (name for name in folders if os.path.islink(f"{folder}/{name}"))
        if any(f"{folder}/{name}" not in leaving for name in (*names, *links)):
            return "a folder that holds other files is in its place"
    return ""


def _begin(snapshot: Snapshot, plan: Sequence[FileChange]) -> str:
    """Writes down what is about to be done, so that a kill half-way leaves a true account."""
    scans = dict(snapshot.state.scans)
    for root, scan in scans.items():
        inside = (f for f in plan if f.path.startswith(f"{root}/"))
        now = {file.path.removeprefix(f"{root}/"): file.after for file in inside}
        scans[root] = scan.replace(files={**scan.files, **now})
    targets = {file.path: file.before for file in plan}
    snapshot.state = snapshot.state.replace(scans=scans)
    is_taken_up_again = targets.keys() <= snapshot.state.undo_targets.keys()
    point = snapshot.state.undo_point if is_taken_up_again else snapshot.record("before an undo")
    snapshot.state = snapshot.state.replace(undo_point=point, undo_targets=targets)
    snapshot.record(more_follows=True)
    return point


def _empty_folders(account: Account, to: str) -> set[str]:
    """Lists the folders that were there, though empty, at the point that is gone back to."""
    points = [step for _, step in account.steps if step.point]
    chosen = [step for step in points if to in (step.point, step.checkpoint_id)] if to else points
    return {folder for step in chosen[:1] for folder in step.empty_folders}


def _apply(
    plan: Sequence[FileChange], keeper: FileKeeper, undone: Undone, kept_folders: Collection[str]
) -> None:
    """Removals come first, since a file may have to take a folder's place, or a folder a file's."""
    for file in sorted(plan, key=lambda file: bool(file.before.mode)):
        try:
            if not _is_still(file):
                undone.skipped.append((file.path, CHANGED_SINCE))
                continue
            if file.before.mode:
                _respell(os.path.dirname(file.path), keeper)
                _write(file.path, file.before, keeper.blobs.get(file.before.blob))
            else:
                remove(file.path)
            undone.restored.append(file.path)
        except OSError as error:
            undone.skipped.append((file.path, f"it could not be written: {error.strerror}"))
            undone.failures += 1
    for folder in {os.path.dirname(file.path) for file in plan if not file.before.mode}:
        _remove_emptied(folder, kept_folders)
    undone.restored.sort()


def _respell(folder: str, keeper: FileKeeper) -> None:
    """Gives folders their old names back, on a disk where only the case of those has changed."""
    while (spelled := keeper.spelling(folder)) != folder:
        if os.path.basename(spelled) != os.path.basename(folder):
            os.rename(spelled, folder)
        folder = os.path.dirname(folder)


def _is_still(file: FileChange) -> bool:
    """Tells whether it is as the plan found it, and no link leads the write elsewhere."""
    folder = os.path.dirname(file.path)
    if os.path.realpath(folder) != folder:
        return False
    is_file = os.path.islink(file.path) or os.path.isfile(file.path)
    data = content_of(file.path) if is_file else None
    return ("" if data is None else name_of(data)) == file.after.blob


def _write(path: str, state: FileState, data: bytes | None) -> None:
    if data is None:
        raise FileNotFoundError(0, "its earlier bytes are missing from the store")
    aside = f"{os.path.dirname(path)}/{HALF_RESTORED}"
    os.makedirs(os.path.dirname(path), exist_ok=True)
    remove(aside)
    try:
        if state.is_link:
            os.symlink(os.fsdecode(data), aside)
        else:
            with open(aside, "xb") as file:
                if os.fstat(file.fileno()).st_mode != state.mode:  # some disks have no modes to set
                    os.fchmod(file.fileno(), state.mode & 0o7777)
                file.write(data)
        if os.path.isdir(path) and not os.path.islink(path):
            for folder, _, _ in os.walk(path, topdown=False):
                os.rmdir(folder)
        os.replace(aside, path)
    finally:
        remove(aside)


def _remove_emptied(folder: str, kept_folders: Collection[str]) -> None:
    with contextlib.suppress(OSError):  # it is not empty, or is no folder any more
        while folder not in kept_folders and os.path.realpath(folder) == folder:
            os.rmdir(folder)
            folder = os.path.dirname(folder)


def _journal(session: Session, undone: Undone) -> None:
    if not undone.restored or not os.path.exists(session.paths.journal):
        return
    names = ", ".join(os.path.relpath(path, session.checkout) for path in undone.restored)
    text = f"Put back {count(len(undone.restored), 'file')}: {one_line(names, 400)}"
    with contextlib.suppress(OSError, CLError), session:
        session.record("undo", text=text, point=undone.point)
