"""Looking at the disk for everything that a plan depends on."""

from __future__ import annotations

import functools
import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import context_lifecycle
from context_lifecycle.config.memory_location import memory_root
from context_lifecycle.config.paths import UserPaths, cache_root, context_dir
from context_lifecycle.errors import Refused
from context_lifecycle.guard.facts import Facts, Places
from context_lifecycle.hosts.registry import client_hosts
from context_lifecycle.io.checkouts import checkout_of, common_git_dir, main_checkout, source_of
from context_lifecycle.io.files import list_names, read_text
from context_lifecycle.io.git import ask_git
from context_lifecycle.sandbox import remakable
from context_lifecycle.sandbox.plan import Kind, ScopeMatcher, Survey, guarded, with_parents
from context_lifecycle.sandbox.remakable import matches
from context_lifecycle.text import is_under

Contents = dict[str, Kind]
_PLACEHOLDERS = ("/.gitkeep", "/.keep", "/.gitignore")
_NOT_ADDED = ("--others", "--exclude-standard")
# What Git runs, or takes its settings from, when it is next used outside the sandbox.
_GIT_CONTROLS = (
    *("hooks", "config", "config.worktree", "commondir", "cl"),
    *("modules/*/hooks", "modules/*/config", "worktrees/*/config.worktree"),
)


def list_checkout(root: str, enters: Callable[[str], bool]) -> Contents:
    """`enters` says which submodules and nested repositories are worth listing too."""
    if checkout_of(root) != root:
        return _of_kind("file", walk(root, lambda _: True))
    ignored = _ignored(root)
    others = [*_listed(root, *_NOT_ADDED, "--directory"), *_listed(root, *_NOT_ADDED)]
    contents = _of_kind("file", (path for path in others if path not in ignored))
    contents |= _sorted_out(ignored, _earlier_test(root)) | list_tracked(root)
    for folder in _kept_empty(root, contents):
        inside = [p for p, kind in contents.items() if is_under(p, folder) and kind != "tracked"]
        if remakable.is_output(folder) or all(contents[path] == "output" for path in inside):
            contents = {path: contents[path] for path in contents.keys() - {*inside}}
            contents[folder] = "output"
    for path, kind in list(contents.items()):
        if kind in ("folder", "submodule") and enters(path) and checkout_of(path) == path:
            contents |= list_checkout(path, enters) | untracked(f"{path}/.git")
    return contents


def _ignored(root: str) -> set[str]:
    return {*_listed(root, *_NOT_ADDED, "--ignored", "--directory")}


def _sorted_out(ignored: Iterable[str], was_there: Callable[[str], bool]) -> Contents:
    """Ignored folders that can be made again are outputs, and such files are left unfenced."""
    contents: Contents = {}
    for path, kind in sorted(_of_kind("file", iter(ignored)).items()):
        if contents.get(os.path.dirname(path)) == "output" or remakable.is_leftover(path):
            continue
        if was_there(path) and not remakable.is_output(path):
            contents[path] = kind
        elif kind == "folder":
            contents[path] = "output"
    return contents


@functools.cache
def _earlier_test(root: str) -> Callable[[str], bool]:
    """Returns the test for an ignored path that was there before the run, which is this process.

    What a gate or an earlier cycle made, they can make again.
    """
    if source := source_of(root):
        return lambda path: os.path.lexists(source + path.removeprefix(root))
    first = _ignored(root)
    around = with_parents(first)
    return lambda path: path in around or not first.isdisjoint(with_parents([path]))


def _kept_empty(root: str, contents: Contents) -> list[str]:
    """Folders such as Rails's `log/`: Git tracks a placeholder there, and ignores all else."""
    marked = {os.path.dirname(path) for path in contents if path.endswith(_PLACEHOLDERS)}
    probes = [f"{folder}/any" for folder in marked - {root} if folder not in contents]
    ignored = probes and ask_git(root, "-c", "core.quotePath=false", "check-ignore", "--", *probes)
    return list(map(os.path.dirname, ignored.splitlines())) if ignored else []


def list_tracked(root: str) -> Contents:
    return _of_kind("tracked", _listed(root, "--cached")) if checkout_of(root) == root else {}


def still_there(contents: Mapping[str, Kind]) -> Contents:
    return {path: now for path, was in contents.items() if (now := _kind(path, was))}


def untracked(*paths: str) -> Contents:
    return _of_kind("file", iter(paths))


def walk(folder: str, enters: Callable[[str], bool]) -> Iterator[str]:
    """Parents first. A symlink is listed and not followed; an unreadable folder is empty."""
    try:
        entries = list(os.scandir(folder))
    except OSError:
        return
    for entry in entries:
        yield entry.path
        if entry.is_dir(follow_symlinks=False) and enters(entry.path):
            yield from walk(entry.path, enters)


def _listed(root: str, *options: str) -> Iterator[str]:
    names = ask_git(root, "ls-files", "-z", *options)
    if names is None:
        raise Refused(
            f"Git could not list {root}, so the sandbox cannot tell what to protect.",
            "check that `git status` works there.",
        )
    return (f"{root}/{name}".rstrip("/") for name in names.split("\0") if name not in ("", "./"))


def _of_kind(kind: Kind, paths: Iterator[str]) -> Contents:
    return still_there(dict.fromkeys(paths, kind))


def _kind(path: str, listed_as: Kind) -> Kind | None:
    try:
        mode = os.lstat(path).st_mode
    except OSError:
        return None
    is_tracked = listed_as in ("tracked", "link", "submodule")
    if stat.S_ISLNK(mode):  # a mount would land on its target, which is judged where it lies
        return "link" if is_tracked else None
    if stat.S_ISDIR(mode):
        return "submodule" if is_tracked else "output" if listed_as == "output" else "folder"
    return "tracked" if is_tracked else "file"


def first_look(lease: Facts, checkout: str) -> Contents:
    """Returns what is there when the lease begins. Only what Git tracks is added to it later."""
    scope, worktrees = ScopeMatcher(lease), _worktrees([checkout])

    def enters(nested: str) -> bool:
        matters = scope.may_allow_below(nested) or scope.may_forbid_below(nested)
        return matters and nested not in worktrees

    contents = list_checkout(checkout, enters)
    outputs = (path for path, kind in contents.items() if kind == "output")
    inside = [path for folder in outputs for path in walk(folder, lambda _: False)]
    return contents | untracked(*guarded(lease, inside))


def take_survey(
    lease: Facts, first_looks: Mapping[str, Contents], credentials: tuple[str, ...]
) -> Survey:
    """`first_looks` has the checkouts that are worked in. The repository's others are sealed."""
    places, scope, env = lease.places, ScopeMatcher(lease), os.environ
    checkouts = tuple(first_looks)
    sources = list(filter(None, map(source_of, checkouts)))
    contents: Contents = {}
    for checkout, seen in first_looks.items():
        contents |= still_there(seen) | list_tracked(checkout)
    git_dirs = _existing(path for checkout in checkouts for path in _git_dirs(checkout))
    worktrees = _worktrees([*checkouts, *sources]) - {*checkouts}
    granted = _granted(scope, {*checkouts, *worktrees})
    for path in granted:
        contents = untracked(path, *walk(path, lambda _: False)) | contents
    forbidden = []
    for path in _forbidden(scope, {*worktrees, *git_dirs}):
        target = os.path.realpath(path)
        if not _is_in(target, (*checkouts, *granted)):
            forbidden.append(target)
        elif target == path and path not in contents:
            contents |= untracked(path)
    return Survey(
        checkouts=checkouts,
        contents=contents,
        granted=granted,
        forbidden=_existing(forbidden),
        scratch=_existing(_scratch(places)),
        caches=_existing([*remakable.caches(env, checkouts), *_beside_copies(checkouts)]),
        environments=_existing(remakable.environments(env, checkouts)),
        git_dirs=git_dirs,
        credentials=credentials,
        own=_existing(_own(places, checkouts)),
        sealed=_existing(
            [
                *_sealed(places, checkouts, git_dirs),
                *worktrees,
                *sources,
                *map(common_git_dir, sources),
            ]
        ),
        shut=_existing(f"{root}/.{host.name}" for root in checkouts for host in client_hosts()),
    )


def _scratch(places: Places) -> Iterator[str]:
    for folder in places.temp_dirs:
        yield folder
        if folder.startswith("/private/var/folders/"):  # a Mac's compilers keep their caches there
            yield f"{os.path.dirname(folder)}/C"


def _beside_copies(checkouts: Iterable[str]) -> Iterator[str]:
    """Lists a run's own Python environment and build folder, whose links lead to the person's."""
    for parent in map(os.path.dirname, filter(source_of, checkouts)):
        beside = (f"{parent}/{name}" for name in list_names(parent) if name.startswith("."))
        yield from (path for path in beside if os.path.isdir(path) and not os.path.islink(path))


def _own(places: Places, checkouts: Sequence[str]) -> Iterator[str]:
    user, package = UserPaths(os.environ), os.path.dirname(context_lifecycle.__file__)
    yield from map(context_dir, (places.anchor, *checkouts))
    yield from (user.state, user.data, user.config, *places.own_program[:1])
    if "site-packages" in package or not _is_in(package, checkouts):  # else it is the work itself
        yield package
    if not _is_in(sys.prefix, checkouts):  # a project's own environment has to take packages
        yield sys.prefix


def _sealed(places: Places, checkouts: Sequence[str], git_dirs: Sequence[str]) -> Iterator[str]:
    if places.home not in places.temp_dirs:
        yield places.home
    if not _is_in(places.memory_store, checkouts):
        yield places.memory_store
    yield from (memory_root(os.environ), cache_root(os.environ))
    yield from (*places.host_files, *places.host_logins)
    for root in checkouts:
        yield from (f"{root}/{name}" for name in places.host_settings)
        yield from _untracked_hooks(root)
        if os.path.isfile(f"{root}/.git"):
            yield f"{root}/.git"
    for folder in git_dirs:
        yield from matches(folder, _GIT_CONTROLS)


def _is_in(path: str, folders: Iterable[str]) -> bool:
    return any(is_under(os.path.realpath(path), folder) for folder in folders)


def _existing(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(os.path.realpath(p) for p in paths if os.path.exists(p)))


def _git_dirs(checkout: str) -> list[str]:
    """A worktree's own is named too, since a client may keep it read-only unless it is."""
    if checkout_of(checkout) != checkout:
        return []
    return [common_git_dir(checkout), ask_git(checkout, "rev-parse", "--absolute-git-dir") or ""]


def _untracked_hooks(checkout: str) -> list[str]:
    """Husky keeps Git's hooks in an ignored folder, which would otherwise be writable."""
    folder = ask_git(checkout, "config", "--path", "core.hooksPath")
    if not folder or folder == os.devnull or ask_git(checkout, "ls-files", "--", folder):
        return []
    return [os.path.join(checkout, folder)]


def _worktrees(checkouts: Iterable[str]) -> set[str]:
    """Returns every checkout of the same repositories."""
    found = []
    for checkout in (c for c in checkouts if checkout_of(c) == c):
        found.append(main_checkout(checkout))
        for pointer in matches(common_git_dir(checkout), ["worktrees/*/gitdir"]):
            dot_git = read_text(pointer).strip()
            found.append(os.path.dirname(os.path.join(os.path.dirname(pointer), dot_git)))
    return {*_existing(found)}


def _granted(scope: ScopeMatcher, checkouts: set[str]) -> tuple[str, ...]:
    """Returns what the lease allows outside the repository."""

    def enters(folder: str) -> bool:
        is_on_the_way = scope.may_allow_below(folder) and not scope.allows(folder)
        return is_on_the_way and folder not in checkouts

    found = filter(scope.allows, walk("/", enters)) if scope.allowed else ()
    return tuple(path for path in found if path not in checkouts and not os.path.islink(path))


def _forbidden(scope: ScopeMatcher, spared: set[str]) -> Iterator[str]:
    """A glob does not reach into installed packages: `*.pem` would hide pip's certificates."""

    def enters(folder: str) -> bool:
        if folder in spared or not scope.may_forbid_below(folder):
            return False
        holds_packages = folder.endswith(("/node_modules", "/site-packages"))
        return scope.names_below(folder) or not (holds_packages or scope.forbids(folder))

    pending = ["/"] if scope.forbidden else []
    while pending:
        for path in walk(pending.pop(), enters):
            if scope.forbids(path) and path not in spared:
                yield path
            elif scope.names_below(path) and os.path.islink(path):  # such as a linked ~/.config
                pending.append(path)
