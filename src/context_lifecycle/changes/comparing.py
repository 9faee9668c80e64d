"""From two scans of a checkout to the changes that a session made between them."""

from __future__ import annotations

import os
import stat

from context_lifecycle.changes import history
from context_lifecycle.changes.ledger import Change
from context_lifecycle.changes.versions import (
    ABSENT,
    CLOCK_TICK_SECONDS,
    IGNORED,
    NESTED,
    ONLY_COPY,
    Version,
    stamp_of,
    status_of,
)
from context_lifecycle.changes.writes import is_work
from context_lifecycle.io.git import GitError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterator, Mapping, Sequence

    from context_lifecycle.changes.authors import Authors
    from context_lifecycle.changes.ledger import Author
    from context_lifecycle.changes.scan import Scan
    from context_lifecycle.changes.versions import Keeper

_UNSEEN = Version(unkept="not looked at")  # the same as no other version


class Comparison:
    """`changes` and `gaps` are its result; `new` gains the files that it had to read."""

    def __init__(
        self, old: Scan, new: Scan, keeper: Keeper, authors: Authors, left_out: Collection[str]
    ) -> None:
        """`left_out` are folders that another scan covers, or none should."""
        self._old, self.new, self._keeper, self._authors = old, new, keeper, authors
        self._left_out = tuple(f"{f}/" for f in left_out if f.startswith(f"{new.root}/"))
        self.gaps: list[str] = []

    def changes(self, undo_targets: Mapping[str, Version]) -> list[Change]:
        found = [*self._files(self._attributed(undo_targets)), *self._never_kept()]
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

    def _attributed(self, undo_targets: Mapping[str, Version]) -> dict[str, Author]:
        names = self._candidates()
        from_git, only_from_git = history.brought_in(self._old, self.new) if names else ((), ())
        authors: dict[str, Author] = {}
        for name in names:
            path = self._path(name)
            if path in undo_targets and undo_targets[path].same_as(
                self.new.files.get(name, _UNSEEN)
            ):
                authors[name] = "undo"
            elif name in only_from_git and path not in self._authors.own.named:
                continue
            elif author := self._authors.of(path, may_be_new=name not in self._old.files):
                authors[name] = "shared" if name in from_git and author == "session" else author
        return authors

    def _files(self, authors: Mapping[str, Author]) -> Iterator[Change]:
        old, was_dirty = self._old, set(self._old.dirty)
        unread = {n: self._keeper.read(self._path(n)) for n in authors if n not in self.new.files}
        self.new = self.new.replace(files={**self.new.files, **unread})
        committed = history.committed_versions(old, authors.keys() - old.files.keys(), self._keeper)
        for name, author in authors.items():
            before, after = old.files.get(name) or committed[name], self.new.files[name]
            if name in committed and not before.mode and _is_ignored(name, old):
                if not self._changed_lately(name):  # it has only come into Git's sight
                    continue
                before = _ignored("")
            elif name in committed and not old.listing and _is_alike(before, after):
                before = before.replace(mode=after.mode)  # Git knows no more of its permissions
            if not before.same_as(after):
                path, was_clean = self._path(name), name not in was_dirty
                yield Change(
                    path=path, before=before, after=after, author=author, was_clean=was_clean
                )

    def _changed_lately(self, name: str) -> bool:
        found = status_of(self._path(name))
        return not found or found.st_ctime >= self._old.at - CLOCK_TICK_SECONDS

    def _never_kept(self) -> Iterator[Change]:
        """Ignored files and whole repositories, which an undo can only name."""
        old, new = self._old, self.new
        named = (path.removeprefix(f"{new.root}/") for path in self._authors.own.named)
        inside = {n for n in named if _is_ignored(n, new) and self._changed_lately(n)}
        pairs = {
            name: (_ignored(old.ignored.get(name, "")), _ignored(stamp))
            for name in {*old.ignored, *new.ignored, *inside} - new.files.keys()
            if (stamp := stamp_of(status_of(self._path(name)))) != old.ignored.get(name, "")
            and (name in old.ignored or self._changed_lately(name))
        }
        for name in set(old.nested) ^ set(new.nested):
            repository = Version(mode=stat.S_IFDIR, unkept=NESTED)
            pairs[name] = (repository, ABSENT) if name in old.nested else (ABSENT, repository)
        for name, (before, after) in sorted(pairs.items()):
            path = self._path(name).rstrip("/")
            if self._authors.of(path, may_be_new=False) in ("session", "shared"):
                yield Change(path=path, before=before, after=after)


def _ignored(stamp: str) -> Version:
    return Version(mode=stat.S_IFREG, stamp=stamp, unkept=IGNORED)


def _is_ignored(name: str, scan: Scan) -> bool:
    folders = (name[: at + 1] for at, character in enumerate(name) if character == "/")
    return name in scan.ignored or any(folder in scan.ignored for folder in folders)


def _is_alike(before: Version, after: Version) -> bool:
    """Of one type, and both executable or neither."""
    return before.mode & ~0o7677 == after.mode & ~0o7677


def _sparing_only_copies(changes: Sequence[Change], since: float) -> list[Change]:
    """After `mv .env env.old`, an undo that removed the new file could not bring back the old."""
    if not any(change.before.unkept and not os.path.lexists(change.path) for change in changes):
        return list(changes)
    restorable = {change.before.blob for change in changes}

    def spared(change: Change) -> Change:
        found = status_of(change.path)
        is_old = found and found.st_mtime < since - CLOCK_TICK_SECONDS
        if is_old and change.after.blob and change.after.blob not in restorable:
            return change.replace(after=change.after.replace(blob="", unkept=ONLY_COPY))
        return change

    return [spared(change) for change in changes]
