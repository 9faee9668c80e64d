"""What Git knows of a scan's commit: its files, and how HEAD got from it to the next scan's."""

from __future__ import annotations

import contextlib
import itertools
import os
import stat
import time

from context_lifecycle.changes.file_states import ABSENT, OVER_LIMIT, FileState, content_of
from context_lifecycle.changes.scan import SUBMODULE_MODE, parse_listing
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.io.git import TIMEOUT_SECONDS, GitError, ask_git, git_bytes, git_fields

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterator, Mapping

    from context_lifecycle.changes.blobs import Blobs
    from context_lifecycle.changes.file_states import Keeper
    from context_lifecycle.changes.scan import Scan, TreeEntry

_MOST_ARGUMENTS = 200
MOST_IN_A_BATCH = 2_000
_BATCH_BYTES = 50 << 20
_REFLOG_ENTRIES = 2_000
# The moves of HEAD that bring in work which was done elsewhere, by the start of the reflog's line.
_BRINGS_IN = ("rebase", "pull", "merge", "commit (merge)", "checkout", "reset")


def _git(scan: Scan, *args: str, given: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
    """A submodule's commits outlive its folder."""
    if checkout_of(scan.root) == scan.root:
        return git_bytes(scan.root, *args, given=given, env=env)
    return git_bytes(scan.git_dir, "--git-dir=.", "--work-tree=.", *args, given=given, env=env)


def committed_files(scan: Scan, blobs: Blobs, names: Collection[str] = ()) -> dict[str, TreeEntry]:
    """At least `names`; all of the commit's files if none is given. Raises GitError."""
    listing = blobs.get(scan.listing) if scan.head else b""
    if listing is None:
        only = names if len(names) <= _MOST_ARGUMENTS else ()
        listing = _git(scan, "--literal-pathspecs", "ls-tree", "-rlz", scan.head, "--", *only)
    return {n: e for n, e in parse_listing(listing).items() if e.git_mode != SUBMODULE_MODE}


def names_between(old: Scan, new: Scan, blobs: Blobs) -> set[str]:
    """The files that differ between the two commits. Raises GitError."""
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


def committed_states(scan: Scan, names: Collection[str], keeper: Keeper) -> dict[str, FileState]:
    """Those files as they were on disk at the scan, copied so that Git may now forget them."""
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
    """Each is held in memory at once."""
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
    """The files that Git changed between two scans by a rebase, a pull, a merge or a switch; and
    those of them that are nothing but that, with no commit or edit made here."""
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
    """Where HEAD went since the older scan, in order, and whether each move brought work in."""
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
        is_going_back = what.startswith("reset") and _is_ancestor(new.root, commit, previous)
        was_here_already = old.is_merging and not moves and what.startswith("commit")
        brings_in = what.startswith(_BRINGS_IN) and not (is_going_back or was_here_already)
        moves.append((commit, brings_in))
        previous = commit
    return moves


def _is_ancestor(root: str, earlier: str, later: str) -> bool:
    return ask_git(root, "merge-base", "--is-ancestor", earlier, later) is not None
