"""Which repository each private store belongs to, whatever its folder is called now."""

from __future__ import annotations

import contextlib
import os
import re
import subprocess
import time
from functools import cached_property

from context_lifecycle.config.paths import OWNER_FILE, REPOSITORY_FILE, numbered_store, store_owner
from context_lifecycle.io.checkouts import repository_dir
from context_lifecycle.io.files import list_names, read_state, write_atomic, write_state
from context_lifecycle.io.git import ask_git, run_git

_HISTORY_SECONDS = 2.0  # a hook may be waiting, and a huge history is known by its origin anyway
_MOST_HOPS = 4
_ADDRESS = re.compile(r"(?:\w[\w+]*://)?(?:[^@/]*@)?([^:/]+)(?::\d+(?=/))?[:/]+(.*)")


class Repository:
    """What tells one repository from another. Git is asked only for what is needed."""

    def __init__(self, path: str) -> None:
        self.path = path
        is_checkout = os.path.lexists(f"{path}/.git")
        self.birth = _birth(repository_dir(path) if is_checkout else path)

    @cached_property
    def first_commit(self) -> str:
        """Returns the first commit, or nothing when that is unknown, as in a shallow clone."""
        if ask_git(self.path, "rev-parse", "--is-shallow-repository") != "false":
            return ""
        roots = ("rev-list", "--max-parents=0", "--first-parent", "HEAD", "--")
        try:
            return run_git(self.path, *roots, timeout=_HISTORY_SECONDS).stdout.strip()
        except subprocess.TimeoutExpired:
            return ""

    @cached_property
    def sources(self) -> list[str]:
        """Lists what it was cloned from and, for a local folder, what that was cloned from."""
        found: list[str] = []
        folder = self.path
        while len(found) < _MOST_HOPS and (url := ask_git(folder, "config", "remote.origin.url")):
            local = os.path.realpath(os.path.join(folder, url.removeprefix("file://")))
            address = None if url.startswith(("file:", "/", ".")) else _ADDRESS.match(url)
            if address and not os.path.isdir(local):
                return [*found, "/".join(address.groups()).lower().rstrip("/").removesuffix(".git")]
            found.append(folder := local.removesuffix("/.git"))
        return found

    def has_head_of(self, other: Repository) -> bool:
        head = ask_git(other.path, "rev-parse", "HEAD")
        return bool(head) and ask_git(self.path, "cat-file", "-e", str(head)) is not None


def _birth(git_dir: str) -> str:
    """Git writes `description` once, and a move keeps its time. An archive rounds it off."""
    with contextlib.suppress(OSError):
        written = os.stat(f"{git_dir}/description").st_mtime_ns
        return str(written) if written % 10**9 else ""
    return ""


class _Owner(Repository):
    """A store's repository: as it is, or as it was recorded if it has left that folder."""

    def __init__(self, store: str) -> None:
        super().__init__(store_owner(store))
        self.recorded = recorded = read_state(os.path.join(store, REPOSITORY_FILE))
        self.is_there = os.path.isdir(self.path) and recorded.get("birth") in (None, self.birth)
        if not self.is_there:
            self.birth = recorded.get("birth", "")
            self.first_commit = recorded.get("first_commit", "")
            self.sources = recorded.get("sources", [])

    def is_this_copy(self, own: Repository) -> bool:
        return bool(self.birth and self.birth == own.birth) or (
            self.path == own.path and self.is_there
        )

    def among_sources_of(self, own: Repository) -> Repository | None:
        """Tells whether the other was cloned from it, perhaps from an earlier place."""
        sources = (Repository(source) for source in own.sources if os.path.isabs(source))
        return next(
            (source for source in sources if self.birth and source.birth == self.birth), None
        )

    def is_same_project(self, own: Repository) -> bool:
        """Projects that began from one template have a first commit in common, and no more."""
        if set(self.sources) & {own.path, *own.sources}:
            return True
        if self.among_sources_of(own):
            return True
        if self.path == own.path:  # made again in the same place
            return self.first_commit == own.first_commit or not (self.first_commit or self.sources)
        if (self.sources and own.sources) or (self.is_there and not (self.sources or own.sources)):
            return False
        if not own.first_commit or self.first_commit != own.first_commit:
            return False
        return not self.is_there or self.has_head_of(own) or own.has_head_of(self)


def choose_store(project: str, plain: str) -> str:
    """Returns this repository's store, or else the folder for a new one, beside `plain`."""
    own, root = Repository(project), os.path.dirname(plain)
    stores = dict.fromkeys([plain, *(os.path.join(root, name) for name in list_names(root))])
    owners = {store: _Owner(store) for store in stores if store_owner(store)}
    by_nearness = sorted(owners, key=lambda store: owners[store].path != project)
    for is_its in (_Owner.is_this_copy, _Owner.is_same_project):
        if store := next((store for store in by_nearness if is_its(owners[store], own)), None):
            with contextlib.suppress(OSError):  # a sandbox may only look
                claim(store, project)
            return store
    # Of a store from before repositories were recorded, only its name says whose it is.
    is_free = plain not in owners or not (owners[plain].is_there or owners[plain].recorded)
    return plain if is_free else numbered_store(plain, project + own.birth)


def claim(store: str, project: str) -> None:
    """Records whose store it is. A second clone leaves it to the first, while that exists."""
    owner = _Owner(store)
    if owner.is_there and owner.path != project:
        return
    own = owner.among_sources_of(Repository(project)) or Repository(project)
    facts = {"birth": own.birth, "first_commit": own.first_commit, "sources": own.sources}
    if owner.path != own.path or owner.recorded != facts:
        write_state(os.path.join(store, REPOSITORY_FILE), facts)
        write_atomic(os.path.join(store, OWNER_FILE), own.path)
        os.utime(os.path.dirname(store), ns=(time.time_ns(),) * 2)  # so that others look again
