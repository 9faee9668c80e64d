"""From two scans of a checkout, and Git's history between them, to a session's changes."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import stat
import time

from context_lifecycle.changes.file_states import (
    ABSENT,
    IGNORED,
    NESTED,
    ONLY_COPY,
    OVER_LIMIT,
    FileState,
    content_of,
    lstat_or_none,
    stamp_of,
)
from context_lifecycle.changes.scan import SUBMODULE_MODE, folders_below, list_commit, parse_listing
from context_lifecycle.changes.snapshot_log import RecordedChange
from context_lifecycle.changes.writes import is_work
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.io.git import (
    TIMEOUT_SECONDS,
    GitError,
    git_bytes,
    git_fields,
    is_ancestor,
)
from context_lifecycle.text import count

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

    from context_lifecycle.changes.authors import Attribution, Authors
    from context_lifecycle.changes.file_states import Blobs, FileKeeper
    from context_lifecycle.changes.scan import Scan, TreeEntry


MOST_IN_A_BATCH = 2_000
_BATCH_BYTES = 50 << 20
_MOST_ARGUMENTS = 200
_REFLOG_ENTRIES = 2_000
# The moves of HEAD that bring in work which was done elsewhere, by the start of the reflog's line.
_BRINGS_IN = ("rebase", "pull", "merge", "commit (merge)", "checkout", "reset")


def _git(scan: Scan, *args: str, given: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
    """Runs Git for the scan, even if its folder has gone: a submodule's commits outlive that."""
    if checkout_of(scan.root) == scan.root:
        return git_bytes(scan.root, *args, given=given, env=env)
    return git_bytes(scan.git_dir, "--git-dir=.", "--work-tree=.", *args, given=given, env=env)


def committed_files(scan: Scan, blobs: Blobs, names: Collection[str] = ()) -> dict[str, TreeEntry]:
    """Lists at least `names` of the commit's files, with sizes, or else all. Raises GitError."""
    listing = blobs.get(scan.listing) if scan.head else b""
    if listing is None:
        git, only = functools.partial(_git, scan), names if len(names) <= _MOST_ARGUMENTS else ()
        listing = list_commit(git, scan.head, set(names).__contains__, *only)
    return {n: e for n, e in parse_listing(listing).items() if e.git_mode != SUBMODULE_MODE}


def names_between(old: Scan, new: Scan, blobs: Blobs) -> set[str]:
    """Finds the files that differ between the two commits. Raises GitError."""
    if old.head == new.head:
        return set()
    if old.head and new.head and not old.listing:
        return _differing(new.root, old.head, new.head)
    before, after = (
        {(name, e.git_mode, e.object_id) for name, e in committed_files(scan, blobs).items()}
        for scan in (old, new)
    )
    return {name for name, _, _ in before ^ after}


def _differing(root: str, *commits: str) -> set[str]:
    options = ("--name-only", "-z", "--no-renames", "--no-relative", "--ignore-submodules")
    return set(git_fields(root, "diff", *options, *commits, "--"))


def committed_states(
    scan: Scan, names: Collection[str], keeper: FileKeeper
) -> dict[str, FileState]:
    """Copies those files as they were on disk at the scan, so that Git may now forget them."""
    gone = FileState(mode=stat.S_IFREG, unkept=f"no longer to be had from commit {scan.head[:10]}")
    try:
        entries = committed_files(scan, keeper.blobs, names) if names else {}
    except GitError:
        return dict.fromkeys(names, gone)
    states = dict.fromkeys(names, ABSENT)
    # In a small checkout, a file that a filter had changed would be in the scan itself.
    read = _stored_bytes if scan.listing else _checked_out_bytes
    for batch in _batches({name: entries[name] for name in sorted(entries.keys() & names)}):
        wanted = {}
        for name, entry in batch.items():
            if why := keeper.objection(f"{scan.root}/{name}", entry.size):
                commit = scan.head if why == OVER_LIMIT else ""
                states[name] = FileState(mode=entry.mode(scan.umask), unkept=why, commit=commit)
            else:
                states[name], wanted[name] = gone, entry
        with contextlib.suppress(GitError):
            for name, data in read(scan, wanted).items() if wanted else ():
                states[name] = keeper.keep(FileState(mode=wanted[name].mode(scan.umask)), data)
    return states


def _batches(entries: Mapping[str, TreeEntry]) -> Iterator[dict[str, TreeEntry]]:
    """Splits the files into groups that fit in memory."""
    batch: dict[str, TreeEntry] = {}
    size = 0
    for name, entry in entries.items():
        batch[name], size = entry, size + entry.size
        if size >= _BATCH_BYTES or len(batch) >= MOST_IN_A_BATCH:
            yield batch
            batch, size = {}, 0
    yield batch


def _stored_bytes(scan: Scan, entries: Mapping[str, TreeEntry]) -> dict[str, bytes]:
    ids = "".join(f"{entry.object_id}\n" for entry in entries.values())
    output, at, contents = _git(scan, "cat-file", "--batch", given=ids.encode()), 0, {}
    for name in entries:
        start = output.index(b"\n", at) + 1
        size, at = output[at:start].split()[-1], start
        if size.isdigit():  # else it is missing
            contents[name], at = output[start : start + int(size)], start + int(size) + 1
    return contents


def _checked_out_bytes(scan: Scan, entries: Mapping[str, TreeEntry]) -> dict[str, bytes]:
    import tempfile

    lines = "".join(f"{e.git_mode:o} {e.object_id}\t{name}\0" for name, e in entries.items())
    with tempfile.TemporaryDirectory() as scratch:
        env = {"GIT_INDEX_FILE": f"{scratch}/index"}
        quiet = ("-c", "core.hooksPath=/dev/null", "-c", "core.splitIndex=false")
        _git(scan, *quiet, "update-index", "-z", "--index-info", given=os.fsencode(lines), env=env)
        deadline = time.monotonic() + TIMEOUT_SECONDS
        checkout = (*quiet, "checkout-index", f"--prefix={scratch}/files/")
        try:
            _git(scan, *checkout, "--all", env=env)
        except GitError:  # one file's filter has failed, and Git has given up on the rest
            for name in itertools.takewhile(lambda _: time.monotonic() < deadline, entries):
                with contextlib.suppress(GitError):
                    _git(scan, *checkout, "--", name, env=env)
        contents = {name: content_of(f"{scratch}/files/{name}") for name in entries}
    return {name: data for name, data in contents.items() if data is not None}


def brought_in(old: Scan, new: Scan) -> tuple[set[str], set[str]]:
    """Finds the files that a rebase, a pull, a merge or a switch changed between two scans.

    It returns all of them, and then those that no commit or edit made here has also changed.
    """
    theirs: set[str] = set()
    ours = {*old.dirty, *new.dirty}
    with contextlib.suppress(GitError):
        moves = _moves(old, new) if old.head and new.head and old.head != new.head else []
        start = old.head
        for is_theirs, run in itertools.groupby(moves, key=lambda move: move[1]):
            end = list(run)[-1][0]
            (theirs if is_theirs else ours).update(_differing(new.root, start, end))
            start = end
        if new.is_merging and not old.is_merging:
            merged = _differing(new.root, "HEAD...MERGE_HEAD")
            theirs |= merged
            ours -= merged - _differing(new.root, "MERGE_HEAD") - set(old.dirty)
    return theirs, theirs - ours


def _moves(old: Scan, new: Scan) -> list[tuple[str, bool]]:
    """Lists where HEAD went since the older scan, and whether each move brought work in."""
    options = ("-z", "--date=unix", "--no-show-signature", "--format=%H %gd %gs")
    entries = []
    for line in git_fields(new.root, "log", "-g", f"-{_REFLOG_ENTRIES}", *options, "HEAD", "--"):
        commit, selector, what = line.split(" ", 2)
        second = int(selector.rpartition("{")[2].rstrip("}"))
        if commit == old.head and second <= old.at:
            break
        entries.append((commit, what))
    moves: list[tuple[str, bool]] = []
    previous = old.head
    for commit, what in reversed(entries):
        is_going_back = what.startswith("reset") and is_ancestor(new.root, commit, previous)
        was_here_already = old.is_merging and not moves and what.startswith("commit")
        brings_in = what.startswith(_BRINGS_IN) and not (is_going_back or was_here_already)
        moves.append((commit, brings_in))
        previous = commit
    return moves


_UNSEEN = FileState(unkept="not looked at")  # the same as no other state


class Comparison:
    """Finds what a session changed between two scans. `new` gains the files that it had to read."""

    def __init__(
        self, old: Scan, new: Scan, keeper: FileKeeper, authors: Authors, left_out: Collection[str]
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
        return _sparing_only_copies(found, self._authors.is_recent)

    def _path(self, name: str) -> str:
        return f"{self.new.root}/{name}"

    def _candidates(self) -> list[str]:
        old, new = self._old, self.new
        names = {n for n, now in new.files.items() if not now.same_as(old.files.get(n, _UNSEEN))}
        try:
            names |= names_between(old, new, self._keeper.blobs) - new.files.keys()
        except GitError:
            self.gaps.append(
                f"Commit {old.head[:10]} is gone from {old.root}, so files that were as it had "
                "them may have changed unseen, and cannot be put back."
            )
        return sorted(
            n
            for n in names.difference(new.hidden)
            if is_work(n) and not self._path(n).startswith(self._left_out)
        )

    def _attributed(self, undo_targets: Mapping[str, FileState]) -> dict[str, Attribution]:
        names = self._candidates()
        from_git, only_from_git = brought_in(self._old, self.new) if names else ((), ())
        authors: dict[str, Attribution] = {}
        came_with_commits = []
        for name in names:
            path = self._path(name)
            if undo_targets.get(path, _UNSEEN).same_as(self.new.files.get(name, _UNSEEN)):
                authors[name] = "undo", ""
            elif name in only_from_git and path not in self._authors.own.named:
                came_with_commits.append(path)
            elif found := self._authors.of(
                path, name in self._old.files, is_gone=self._is_gone(name)
            ):
                is_mixed = name in from_git and found[0] == "session"
                authors[name] = ("shared", "") if is_mixed else found
        if any(map(self._authors.is_own, came_with_commits[:1])):
            self.gaps.append(
                f"Left out: {count(len(came_with_commits), 'file')} that Git changed as HEAD moved "
                f"from {self._old.head[:10]} to other work. `git reflog` shows the way back."
            )
        return authors

    def _files(self, authors: Mapping[str, Attribution]) -> Iterator[RecordedChange]:
        old, was_dirty = self._old, set(self._old.dirty)
        unread = {n: self._keeper.read(self._path(n)) for n in authors if n not in self.new.files}
        self.new = self.new.replace(files={**self.new.files, **unread})
        committed = committed_states(old, authors.keys() - old.files.keys(), self._keeper)
        for name, (author, doubt) in authors.items():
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
                    path=path,
                    before=before,
                    after=after,
                    author=author,
                    doubt=doubt,
                    was_clean=was_clean,
                )

    def _is_gone(self, name: str) -> bool:
        path = self._path(name)
        return self._keeper.spelling(path) != path or not os.path.lexists(path)

    def _changed_lately(self, name: str) -> bool:
        found = lstat_or_none(self._path(name))
        return not found or self._authors.is_recent(found.st_ctime)

    def _never_kept(self) -> Iterator[RecordedChange]:
        """Yields the ignored files and whole repositories, which an undo can only name."""
        old, new = self._old, self.new
        named = (path.removeprefix(f"{new.root}/") for path in self._authors.own.named)
        inside = {n for n in named if _is_ignored(n, new) and self._changed_lately(n)}
        pairs = {
            name: (_ignored(old.ignored.get(name, ""), name), _ignored(stamp, name))
            for name in {*old.ignored, *new.ignored, *inside} - new.files.keys()
            if (stamp := stamp_of(lstat_or_none(self._path(name)))) != old.ignored.get(name, "")
            and (name in old.ignored or self._changed_lately(name))
        }
        for name in set(old.nested) ^ set(new.nested):
            repository = FileState(mode=stat.S_IFDIR, unkept=NESTED)
            pairs[name] = (repository, ABSENT) if name in old.nested else (ABSENT, repository)
        for name, (before, after) in sorted(pairs.items()):
            path = self._path(name).rstrip("/")
            if self._authors.is_own(path):
                yield RecordedChange(path=path, before=before, after=after)


def _ignored(stamp: str, name: str) -> FileState:
    mode = stat.S_IFDIR if name.endswith("/") else stat.S_IFREG
    return FileState(mode=mode, stamp=stamp, unkept=IGNORED)


def _is_ignored(name: str, scan: Scan) -> bool:
    folders = (name[: at + 1] for at, character in enumerate(name) if character == "/")
    return name in scan.ignored or any(folder in scan.ignored for folder in folders)


def _is_alike(before: FileState, after: FileState) -> bool:
    """Tells whether they are of one type, and both executable or neither."""
    return before.mode & ~0o7677 == after.mode & ~0o7677


def _sparing_only_copies(
    changes: Sequence[RecordedChange], is_recent: Callable[[float], bool]
) -> list[RecordedChange]:
    """After `mv .env env.old`, an undo that removed the new file could not bring back the old."""
    unkept = [change.before for change in changes if change.before.unkept]
    sizes_and_times = {before.stamp.rpartition(":")[0] for before in unkept}
    had_folder = any(stat.S_ISDIR(before.mode) for before in unkept)
    restorable = {change.before.blob for change in changes}

    def may_be_moved(change: RecordedChange) -> bool:
        if not change.after.blob or change.after.blob in restorable:
            return False
        found = lstat_or_none(change.path) if had_folder else None
        is_old = found and not is_recent(found.st_mtime)
        return bool(is_old) or change.after.stamp.rpartition(":")[0] in sizes_and_times

    return [
        change.replace(after=change.after.replace(blob="", unkept=ONLY_COPY))
        if may_be_moved(change)
        else change
        for change in changes
    ]
