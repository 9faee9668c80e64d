"""Looking at the disk for everything that a plan depends on."""

from __future__ import annotations

import glob
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence

import context_lifecycle
from context_lifecycle.guard.facts import Facts
from context_lifecycle.guard.places import Places
from context_lifecycle.guard.safety.entries import is_under
from context_lifecycle.hosts.registry import records
from context_lifecycle.io.checkouts import checkout_of, common_git_dir, main_checkout
from context_lifecycle.io.files import read_bytes
from context_lifecycle.io.git import ask_git
from context_lifecycle.sandbox import listing
from context_lifecycle.sandbox.listing import Contents
from context_lifecycle.sandbox.plan import ScopeMatcher, Survey, guarded
from context_lifecycle.store.memory_location import cache_root, memory_root
from context_lifecycle.store.paths import UserPaths, context_dir

CACHES_VARIABLE = "CL_SANDBOX_CACHES"
# Made before a run, since the home takes no new folder. The rest are writable where they exist.
_USUAL_CACHES = ("~/.cache", "~/.npm")
_OTHER_CACHES = (
    *("~/.cargo/registry", "~/.cargo/git", "~/go/pkg", "~/.m2/repository", "~/.gradle/caches"),
    *("~/.local/share/pnpm/store", "~/.yarn/berry/cache", "~/.bun/install/cache"),
    *("~/.nuget/packages", "~/Library/Caches"),
)
# What Git runs, or takes its settings from, when it is next used outside the sandbox.
_GIT_CONTROLS = (
    *("hooks", "config", "config.worktree", "commondir", "cl"),
    *("modules/*/hooks", "modules/*/config", "worktrees/*/config.worktree"),
)


def named_caches(env: Mapping[str, str]) -> list[str]:
    """The caches that are made if they are missing."""
    named = (
        *_USUAL_CACHES,
        env.get("XDG_CACHE_HOME", ""),
        *env.get(CACHES_VARIABLE, "").split(":"),
    )
    return list(filter(os.path.isabs, map(os.path.expanduser, named)))


def first_look(lease: Facts, checkout: str) -> Contents:
    """What is there when the lease begins. Only what Git tracks is added to it later."""
    scope, worktrees = ScopeMatcher(lease), _worktrees([checkout])

    def enters(nested: str) -> bool:
        matters = scope.may_allow_below(nested) or scope.may_forbid_below(nested)
        return matters and nested not in worktrees

    contents = listing.list_checkout(checkout, enters)
    outputs = (path for path, kind in contents.items() if kind == "output")
    inside = [path for folder in outputs for path in listing.walk(folder, lambda _: False)]
    return contents | listing.untracked(*guarded(lease, inside))


def take_survey(lease: Facts, first_looks: Mapping[str, Contents]) -> Survey:
    """`first_looks` has the checkouts that are worked in. The repository's others are sealed."""
    places, scope, env = lease.places, ScopeMatcher(lease), os.environ
    checkouts = tuple(first_looks)
    contents: Contents = {}
    for checkout, seen in first_looks.items():
        contents |= listing.still_there(seen) | listing.list_tracked(checkout)
    git_dirs = _existing(path for checkout in checkouts for path in _git_dirs(checkout))
    worktrees = _worktrees(checkouts) - {*checkouts}
    granted = _granted(scope, {*checkouts, *worktrees})
    for path in granted:
        contents = listing.untracked(path, *listing.walk(path, lambda _: False)) | contents
    forbidden = []
    for path in _forbidden(scope, {*worktrees, *git_dirs}):
        target = os.path.realpath(path)
        if not _is_in(target, (*checkouts, *granted)):
            forbidden.append(target)
        elif target == path and path not in contents:
            contents |= listing.untracked(path)
    return Survey(
        checkouts=checkouts,
        contents=contents,
        granted=granted,
        forbidden=_existing(forbidden),
        scratch=_existing(places.temp_dirs),
        caches=_existing([*named_caches(env), *map(os.path.expanduser, _OTHER_CACHES)]),
        git_dirs=git_dirs,
        own=_existing(_own(places, checkouts)),
        sealed=_existing([*_sealed(places, checkouts, git_dirs), *worktrees]),
        shut=_existing(f"{root}/.{host.name}" for root in checkouts for host in records()),
    )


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
        yield from _matches(folder, _GIT_CONTROLS)


def _is_in(path: str, folders: Iterable[str]) -> bool:
    return any(is_under(os.path.realpath(path), folder) for folder in folders)


def _existing(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(os.path.realpath(p) for p in paths if os.path.exists(p)))


def _matches(folder: str, patterns: Sequence[str]) -> list[str]:
    return [path for pattern in patterns for path in glob.glob(f"{glob.escape(folder)}/{pattern}")]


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
    """Every checkout of the same repositories."""
    found = []
    for checkout in (c for c in checkouts if checkout_of(c) == c):
        found.append(main_checkout(checkout))
        for pointer in _matches(common_git_dir(checkout), ["worktrees/*/gitdir"]):
            dot_git = os.fsdecode(read_bytes(pointer) or b"").strip()
            found.append(os.path.dirname(os.path.join(os.path.dirname(pointer), dot_git)))
    return {*_existing(found)}


def _granted(scope: ScopeMatcher, checkouts: set[str]) -> tuple[str, ...]:
    """What the lease allows outside the repository."""

    def enters(folder: str) -> bool:
        is_on_the_way = scope.may_allow_below(folder) and not scope.allows(folder)
        return is_on_the_way and folder not in checkouts

    found = filter(scope.allows, listing.walk("/", enters)) if scope.allowed else ()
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
        for path in listing.walk(pending.pop(), enters):
            if scope.forbids(path) and path not in spared:
                yield path
            elif scope.names_below(path) and os.path.islink(path):  # such as a linked ~/.config
                pending.append(path)
