"""A checkout at one moment: its commit, and every file that the commit does not give back."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import stat

from context_lifecycle.changes.file_states import LINK_MODE, FileState, lstat_or_none, stamp_of
from context_lifecycle.changes.writes import is_work
from context_lifecycle.io.checkouts import checkout_of, common_git_dir, main_checkout
from context_lifecycle.io.files import read_text
from context_lifecycle.io.git import GitError, git_bytes, git_fields
from context_lifecycle.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

    from context_lifecycle.changes.file_states import FileKeeper
    from context_lifecycle.io.clock import FileClock

# Up to about 5,000 files, each is looked at, which finds what Git calls clean but would not give
# back exactly: other permissions, line endings, a filter's output.
SMALL_INDEX_BYTES = 500_000
SUBMODULE_MODE = 0o160000
_STATUS = (
    *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"),
    *("--untracked-files=all", "--ignored=matching", "--ignore-submodules=all"),
)
# The files that Git converts as it stores them, so that its bytes need not be the disk's.
_CONVERTED = (
    ".",
    ":(exclude,attr:!filter !ident !working-tree-encoding)",
    ":(exclude,attr:filter=lfs)",
)
_FIELDS_BEFORE_NAME = {"1": 8, "u": 10, "?": 1, "!": 1}


class Scan(Record):
    root: str
    at: float  # when it began, in the session's time
    head: str = ""  # empty: no commit yet, or no repository
    git_dir: str = ""
    is_merging: bool = False
    umask: int = 0o022  # gives a committed file its permissions
    listing: str = ""  # in a small checkout, the blob that lists the commit's files
    files: Mapping[str, FileState]  # a file stays here once it has differed
    dirty: Sequence[str] = ()  # as `git status` has it
    ignored: Mapping[str, str]  # files, and folders with a `/`, to their stamps
    nested: Sequence[str] = ()  # submodules and other repositories
    empty_folders: Sequence[str] = ()
    index: str = ""  # the stamp of Git's index
    overlooked: Sequence[str] = ()  # marked `skip-worktree` or `assume-unchanged`
    lead: float = 0.0  # how far `at` was ahead of the files' clock
    hidden: Collection[str] = ()  # the files that a sparse checkout leaves out; this is not stored


class TreeEntry(Record):
    """A file as a commit has it."""

    git_mode: int
    object_id: str
    size: int

    def mode(self, umask: int) -> int:
        if stat.S_ISLNK(self.git_mode):
            return LINK_MODE
        return stat.S_IFREG | (0o777 if self.git_mode & 0o100 else 0o666) & ~umask


def list_commit(
    git: Callable[..., bytes], commit: str, is_sized: Callable[[str], bool], *only: str
) -> bytes:
    """Lists a commit as `git ls-tree -r -l -z` does, but with the sizes of only some files.

    In a partial clone, asking for a size fetches the file.
    """
    listing = git("--literal-pathspecs", "ls-tree", "-r", "-z", commit, "--", *only)
    lines = os.fsdecode(listing).split("\0")[:-1]
    entries = [line.partition("\t")[::2] for line in lines]
    ids = [facts.split()[2] for facts, name in entries if " blob " in facts and is_sized(name)]
    asked = "".join(f"{object_id}\n" for object_id in ids).encode()
    answers = git("cat-file", "--batch-check", given=asked).decode().splitlines() if ids else ()
    sizes = {answer.split()[0]: answer.split()[-1] for answer in answers}
    sized = (f"{facts} {sizes.get(facts.split()[2], '-')}\t{name}\0" for facts, name in entries)
    return os.fsencode("".join(sized))


def parse_listing(listing: bytes) -> dict[str, TreeEntry]:
    files = {}
    for line in os.fsdecode(listing).split("\0")[:-1]:
        facts, _, name = line.partition("\t")
        mode, _, object_id, size = facts.split()
        length = int(size) if size.isdigit() else 0
        files[name] = TreeEntry(git_mode=int(mode, 8), object_id=object_id, size=length)
    return files


def scan_checkout(
    root: str, earlier: Scan | None, keeper: FileKeeper, clock: FileClock, left_out: Iterable[str]
) -> Scan:
    """Looks at a checkout, except under the folders `left_out`. Raises GitError."""
    is_git = checkout_of(root) == root
    keeper.roots.add(root)
    index = stamp_of(lstat_or_none(f"{own_git_dir(root)}/index")) if is_git else ""
    head, listed = _parse_status(_status(root) if is_git else _plain_status(root))
    skipped = folders_below(root, left_out)

    def counts(name: str) -> bool:
        return is_work(name) and not f"{root}/{name}".startswith(skipped)

    untracked = [n for n in listed["?"] if not n.endswith("/") and not _is_planted(root, n)]
    dirty = list(filter(counts, (*listed["1"], *listed["u"], *untracked)))
    ignored = (n for n in listed["!"] if counts(n) and "/.context/" not in f"/{n}")
    scan = Scan(
        root=root,
        at=clock.now,
        lead=clock.leads[0],
        index=index,
        head=head,
        git_dir=common_git_dir(root) if is_git else "",
        is_merging=is_git and os.path.exists(f"{own_git_dir(root)}/MERGE_HEAD"),
        umask=earlier.umask if earlier else _umask(),
        files={},
        dirty=dirty,
        ignored={name: stamp_of(lstat_or_none(f"{root}/{name}")) for name in ignored},
    )
    committed: dict[str, TreeEntry] = {}
    if is_git and _is_small(scan):
        listing, committed = _kept_listing(scan, earlier, keeper)
        scan = scan.replace(listing=listing, empty_folders=_empty_folders(scan))
    scan = _with_flags(scan, earlier) if index else scan
    is_new_index = index and not (earlier and earlier.index == index)
    converted = git_fields(root, "ls-files", "-z", "--", *_CONVERTED) if is_new_index else []
    known = earlier.files if earlier else {}
    more = filter(counts, (*converted, *scan.overlooked, *_unlike(scan, committed, keeper)))
    names = [name for name in dict.fromkeys((*known, *dirty, *more)) if name not in scan.hidden]
    names += [keeper.spelling(f"{root}/{name}").removeprefix(f"{root}/") for name in names]
    is_recent = functools.partial(clock.may_be_since, moment=earlier.at if earlier else 0.0)
    submodules = (name for name, entry in committed.items() if entry.git_mode == SUBMODULE_MODE)
    folders = (name[:-1] for name in listed["?"] if name.endswith("/"))
    return scan.replace(
        files={
            n: keeper.read(f"{root}/{n}", known.get(n), is_recent) for n in dict.fromkeys(names)
        },
        nested=_repositories(root, filter(counts, (*folders, *submodules, *_declared(root)))),
    )


def folders_below(root: str, folders: Iterable[str]) -> tuple[str, ...]:
    """Returns each with a `/` at its end, for `str.startswith`."""
    return tuple(f"{folder}/" for folder in folders if folder.startswith(f"{root}/"))


def own_git_dir(root: str) -> str:
    """Finds the Git folder that holds the checkout's HEAD and index."""
    if os.path.isdir(f"{root}/.git"):
        return f"{root}/.git"
    pointer = read_text(f"{root}/.git")
    return os.path.join(root, pointer.removeprefix("gitdir:").strip())


def _status(root: str) -> list[str]:
    try:
        return git_fields(root, *_STATUS)
    except GitError as error:
        if "filter" not in error.problem and "remote end hung up" not in error.problem:
            raise
    # A filter that is required and fails stops Git, and a snapshot wants the raw bytes anyway.
    keys = git_fields(root, "config", "-z", "--name-only", "--list")
    filters = {key.rpartition(".")[0] for key in keys if key.startswith("filter.")}
    off = (f"{name}.{key}" for name in filters for key in ("clean=", "process=", "required=false"))
    return git_fields(root, *(word for setting in off for word in ("-c", setting)), *_STATUS)


def _plain_status(root: str) -> list[str]:
    """A folder that is no repository is read as the working tree of an empty one."""
    if not os.path.isdir(root):
        return []
    if root in ("/", os.path.realpath(os.path.expanduser("~"))):
        raise GitError(f"{root} is no Git repository, and too much to copy.", "work in a project.")
    import tempfile

    with tempfile.TemporaryDirectory() as empty:
        git_bytes(empty, "init", "--bare", "--quiet", "--template=")
        return git_fields(root, f"--git-dir={empty}", "--work-tree=.", *_STATUS)


def _parse_status(lines: Iterable[str]) -> tuple[str, dict[str, list[str]]]:
    """Returns the commit, and the names under each of Git's four marks."""
    head = ""
    listed: dict[str, list[str]] = {mark: [] for mark in _FIELDS_BEFORE_NAME}
    for line in lines:
        if line[0] in listed:
            listed[line[0]].append(line.split(" ", _FIELDS_BEFORE_NAME[line[0]])[-1])
        elif line.startswith("# branch.oid ") and not line.endswith("(initial)"):
            head = line.rpartition(" ")[2]
    return head, listed


def _is_planted(root: str, name: str) -> bool:
    """A client's sandbox holds the place of a missing dotfile with an empty, read-only one."""
    found = lstat_or_none(f"{root}/{name}") if "/." in f"/{name}" else None
    return bool(found and not found.st_size and not found.st_mode & 0o222)


def _umask() -> int:
    os.umask(mask := os.umask(0o077))
    return mask


def _is_small(scan: Scan) -> bool:
    index = lstat_or_none(f"{own_git_dir(scan.root)}/index")
    return not index or index.st_size <= SMALL_INDEX_BYTES


def _kept_listing(
    scan: Scan, earlier: Scan | None, keeper: FileKeeper
) -> tuple[str, dict[str, TreeEntry]]:
    """Keeps the list too, so that what changed can be told even if the commit is pruned."""
    if not scan.head:
        return "", {}
    listing = keeper.blobs.get(earlier.listing) if earlier and earlier.head == scan.head else None
    if listing is None:
        dirty = set(scan.dirty)
        listing = list_commit(
            functools.partial(git_bytes, scan.root),
            scan.head,
            lambda name: name not in dirty and os.path.lexists(f"{scan.root}/{name}"),
        )
    return keeper.keep(FileState(), listing).blob, parse_listing(listing)


def _unlike(scan: Scan, committed: Mapping[str, TreeEntry], keeper: FileKeeper) -> Iterator[str]:
    """Yields the committed files that have another size, mode or spelling on disk."""
    ignores_case = os.path.lexists(f"{scan.root}/.GIT")
    for name, entry in committed.items():
        found = lstat_or_none(path := f"{scan.root}/{name}")
        on_disk = (found.st_size, found.st_mode) if found else None
        is_alike = on_disk == (entry.size, entry.mode(scan.umask))
        is_respelled = ignores_case and keeper.spelling(path) != path
        if entry.git_mode != SUBMODULE_MODE and (is_respelled or not is_alike):
            yield name


def _with_flags(scan: Scan, earlier: Scan | None) -> Scan:
    """Adds the files that Git's index tells it not to look at."""
    is_sparse = os.path.exists(f"{own_git_dir(scan.root)}/info/sparse-checkout")
    if earlier and earlier.index == scan.index and not is_sparse:
        return scan.replace(overlooked=earlier.overlooked)
    tags = {line[2:]: line[0] for line in git_fields(scan.root, "ls-files", "-z", "-v")}
    skipped = (name for name, tag in tags.items() if is_sparse and tag in "Ss")
    hidden = {name for name in skipped if not os.path.lexists(f"{scan.root}/{name}")}
    if earlier:  # these held bytes that Git does not have, so they were deleted
        hidden.difference_update(earlier.dirty, earlier.overlooked)
    overlooked = [n for n, tag in tags.items() if (tag == "S" or tag.islower()) and n not in hidden]
    return scan.replace(overlooked=overlooked, hidden=hidden)


def _empty_folders(scan: Scan) -> list[str]:
    """Git does not list empty folders, and an undo must not tidy away one that was there before."""
    empty = []
    with contextlib.suppress(GitError):
        for name in git_fields(scan.root, "ls-files", "-zo", "--directory", "--exclude-standard"):
            for folder, folders, files in os.walk(f"{scan.root}/{name}".rstrip("/")):
                inside = folder.removeprefix(f"{scan.root}/")
                if not folders and not files:
                    empty.append(inside)
                elif f"{inside}/" in scan.ignored or not is_work(f"{inside}/") or ".git" in folders:
                    folders.clear()
    return empty


def _declared(root: str) -> list[str]:
    text = read_text(f"{root}/.gitmodules")
    return re.findall(r'(?m)^\s*path\s*=\s*"?(.+?)"?\s*$', text)


def _repositories(root: str, names: Iterable[str]) -> list[str]:
    """A linked worktree in the checkout is another agent's place, until a call reaches it."""
    paths = {name: f"{root}/{name}" for name in names}
    return [
        name
        for name, path in paths.items()
        if os.path.realpath(path) == path == checkout_of(path) and main_checkout(path) == path
    ]
