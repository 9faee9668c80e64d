"""From two scans of a checkout to the changes that a session made between them."""

from __future__ import annotations

import stat

from context_lifecycle.changes import history
from context_lifecycle.changes.file_states import (
    ABSENT,
    CLOCK_TICK_SECONDS,
    IGNORED,
    NESTED,
    ONLY_COPY,
    FileState,
    stamp_of,
    status_of,
)
from context_lifecycle.changes.scan import folders_below
from context_lifecycle.changes.snapshot_log import RecordedChange
from context_lifecycle.changes.writes import is_work
from context_lifecycle.io.git import GitError
from context_lifecycle.text import count

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterator, Mapping, Sequence

    from context_lifecycle.changes.authors import Authors
    from context_lifecycle.changes.file_states import Keeper
    from context_lifecycle.changes.scan import Scan
    from context_lifecycle.changes.snapshot_log import Author

_UNSEEN = FileState(unkept="not looked at")  # the same as no other state


class Comparison:
    """`changes` and `gaps` are its result; `new` gains the files that it had to read."""

    def __init__(
        self, old: Scan, new: Scan, keeper: Keeper, authors: Authors, left_out: Collection[str]
    ) -> None:
        """`left_out` are folders that another scan covers, or none should."""
        self._old, self.new, self._keeper, self._authors = old, new, keeper, authors
        self._left_out = folders_below(new.root, left_out)
        self.gaps: list[str] = []

    def changes(self, undo_targets: Mapping[str, FileState]) -> list[RecordedChange]:
        found = [*self._files(self._attributed(undo_targets)), *self._never_kept()]
        for index, change in enumerate(found):
            if change.author == "undo":  # so that it is known for the state that it went back to
                found[index] = change.replace(after=undo_targets[change.path])
        return _sparing_only_copies(found, self._old.at)

    def _path(self, name: str) -> str:
        return f"{self.new.root}/{name}"

    def _candidates(self) -> list[str]:
        old, new = self._old, self.new
        names = {n for n, now in new.files.items() if not now.same_as(old.files.get(n, _UNSEEN))}
        try:
            names |= history.names_between(old, new, self._keeper.blobs) - new.files.keys()
        except GitError:
            self.gaps.append(
                f"Commit {old.head[:10]} is gone from {old.root}, so files that were as it had "
                "them may have changed unseen, and cannot be put back."
            )
        return sorted(
            n for n in names if is_work(n) and not self._path(n).startswith(self._left_out)
        )

    def _attributed(self, undo_targets: Mapping[str, FileState]) -> dict[str, Author]:
        names = self._candidates()
        from_git, only_from_git = history.brought_in(self._old, self.new) if names else ((), ())
        authors: dict[str, Author] = {}
        came_with_commits = []
        for name in names:
            path = self._path(name)
            if undo_targets.get(path, _UNSEEN).same_as(self.new.files.get(name, _UNSEEN)):
                authors[name] = "undo"
            elif name in only_from_git and path not in self._authors.own.named:
                came_with_commits.append(path)
            elif author := self._authors.of(path, may_be_new=name not in self._old.files):
                authors[name] = "shared" if name in from_git and author == "session" else author
        if any(self._authors.of(p, may_be_new=False) == "session" for p in came_with_commits[:1]):
            self.gaps.append(
                f"Left out: {count(len(came_with_commits), 'file')} that Git changed as HEAD moved "
                f"from {self._old.head[:10]} to other work. `git reflog` shows the way back."
            )
        return authors

    def _files(self, authors: Mapping[str, Author]) -> Iterator[RecordedChange]:
        old, was_dirty = self._old, set(self._old.dirty)
        unread = {n: self._keeper.read(self._path(n)) for n in authors if n not in self.new.files}
        self.new = self.new.replace(files={**self.new.files, **unread})
        committed = history.committed_states(old, authors.keys() - old.files.keys(), self._keeper)
        for name, author in authors.items():
            before, after = old.files.get(name) or committed[name], self.new.files[name]
            if name in committed and not before.mode and _is_ignored(name, old):
                before = _ignored("", name)
            elif name in committed and not old.listing and _is_alike(before, after):
                before = before.replace(mode=after.mode)  # Git knows no more of its permissions
            if before.unkept and name in committed and not self._changed_lately(name):
                continue  # it has only come into Git's sight
            if not before.same_as(after):
                path, was_clean = self._path(name), name not in was_dirty
                yield RecordedChange(
                    path=path, before=before, after=after, author=author, was_clean=was_clean
                )

    def _changed_lately(self, name: str) -> bool:
        found = status_of(self._path(name))
        return not found or found.st_ctime >= self._old.at - CLOCK_TICK_SECONDS

    def _never_kept(self) -> Iterator[RecordedChange]:
        """Ignored files and whole repositories, which an undo can only name."""
        old, new = self._old, self.new
        named = (path.removeprefix(f"{new.root}/") for path in self._authors.own.named)
        inside = {n for n in named if _is_ignored(n, new) and self._changed_lately(n)}
        pairs = {
            name: (_ignored(old.ignored.get(name, ""), name), _ignored(stamp, name))
            for name in {*old.ignored, *new.ignored, *inside} - new.files.keys()
            if (stamp := stamp_of(status_of(self._path(name)))) != old.ignored.get(name, "")
            and (name in old.ignored or self._changed_lately(name))
        }
        for name in set(old.nested) ^ set(new.nested):
            repository = FileState(mode=stat.S_IFDIR, unkept=NESTED)
            pairs[name] = (repository, ABSENT) if name in old.nested else (ABSENT, repository)
        for name, (before, after) in sorted(pairs.items()):
            path = self._path(name).rstrip("/")
            if self._authors.of(path, may_be_new=False) in ("session", "shared"):
                yield RecordedChange(path=path, before=before, after=after)


def _ignored(stamp: str, name: str) -> FileState:
    mode = stat.S_IFDIR if name.endswith("/") else stat.S_IFREG
    return FileState(mode=mode, stamp=stamp, unkept=IGNORED)


def _is_ignored(name: str, scan: Scan) -> bool:
    folders = (name[: at + 1] for at, character in enumerate(name) if character == "/")
    return name in scan.ignored or any(folder in scan.ignored for folder in folders)


def _is_alike(before: FileState, after: FileState) -> bool:
    """Of one type, and both executable or neither."""
    return before.mode & ~0o7677 == after.mode & ~0o7677


def _sparing_only_copies(changes: Sequence[RecordedChange], since: float) -> list[RecordedChange]:
    """After `mv .env env.old`, an undo that removed the new file could not bring back the old."""
    unkept = [change.before for change in changes if change.before.unkept]
    sizes_and_times = {before.stamp.rpartition(":")[0] for before in unkept}
    had_folder = any(stat.S_ISDIR(before.mode) for before in unkept)
    restorable = {change.before.blob for change in changes}

    def may_be_moved(change: RecordedChange) -> bool:
        if not change.after.blob or change.after.blob in restorable:
            return False
        found = status_of(change.path) if had_folder else None
        is_old = found and found.st_mtime < since - CLOCK_TICK_SECONDS
        return bool(is_old) or change.after.stamp.rpartition(":")[0] in sizes_and_times

    return [
        change.replace(after=change.after.replace(blob="", unkept=ONLY_COPY))
        if may_be_moved(change)
        else change
        for change in changes
    ]
