"""Which folder holds a project's notes. The hook asks on every call, so this only looks."""

from __future__ import annotations

import os

from context_lifecycle.config.anchor import nearest_anchor
from context_lifecycle.config.paths import (
    REPOSITORY_FILE,
    UserPaths,
    checksum,
    numbered_store,
    store_owner,
)
from context_lifecycle.io.checkouts import checkout_of, repository_dir
from context_lifecycle.io.files import read_text, write_atomic

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping


def store_dir(project: str, configured: str, env: Mapping[str, str]) -> str:
    """Returns the store's absolute path. `configured` is `memory.store`, from the anchor."""
    project = os.path.realpath(project)
    if configured:
        anchor = nearest_anchor(project) or project
        return os.path.realpath(os.path.join(anchor, _expand_home(configured, env)))
    identity = project_identity(project, env)
    plain = _plain_store(identity, env)
    if checkout := checkout_of(project):
        return os.path.realpath(_store_of_repository(identity, checkout, plain, env))
    return os.path.realpath(_store_of_folder(identity, plain))


def _store_of_folder(identity: str, plain: str) -> str:

    other, owner = numbered_store(plain, identity), store_owner(plain)
    # An owner that is gone was moved, and keeps its notes. A repository's are for no mere folder.
    is_held = os.path.isdir(owner) or os.path.exists(f"{plain}/{REPOSITORY_FILE}")
    is_taken = owner not in ("", identity) and is_held
    return other if is_taken or os.path.isdir(other) else plain


def _store_of_repository(identity: str, checkout: str, plain: str, env: Mapping[str, str]) -> str:
    """Choosing takes Git, so the choice is kept until the stores or Git's config change."""
    root, git_dir = os.path.dirname(plain), repository_dir(checkout)
    if not (changed := _modified(root)):
        return plain

    stamp = f"{identity}\0{root}\0{changed}\0{_modified(f'{git_dir}/config')}\0"
    file = f"{UserPaths(env).memory_stores}/{checksum(identity)}"
    kept = read_text(file)
    if kept.startswith(stamp):
        return os.path.join(root, kept.removeprefix(stamp))
    from context_lifecycle.config.memory_owners import choose_store

    store = choose_store(identity, plain)
    try:
        write_atomic(file, stamp + os.path.basename(store), sync=False)
    except OSError:
        pass  # as in a sandbox: it is chosen again next time
    return store


def _modified(path: str) -> int:
    return os.stat(path).st_mtime_ns if os.path.exists(path) else 0


def memory_root(env: Mapping[str, str]) -> str:
    """Returns the folder that holds one private store for each project."""
    return os.path.realpath(_expand_home(env.get("AGENT_MEMORY_DIR") or "~/.agents/memory", env))


def project_identity(project: str, env: Mapping[str, str]) -> str:
    """Returns one path for a repository and all its worktrees, or for a folder with a store."""
    project = os.path.realpath(project)
    if checkout := checkout_of(project):
        shared = repository_dir(checkout)
        parent, name = os.path.split(shared)
        return parent if name in (".git", ".bare") else shared

    folder = project
    while store_owner(_plain_store(folder, env)) != folder:
        folder, child = os.path.dirname(folder), folder
        if folder == child:
            return nearest_anchor(project) or project
    return folder


def _plain_store(identity: str, env: Mapping[str, str]) -> str:
    name = os.path.basename(identity).removesuffix(".git").lstrip(".")
    return os.path.join(memory_root(env), name or "root")


def _expand_home(path: str, env: Mapping[str, str]) -> str:
    if path.partition("/")[0] == "~" and env.get("HOME"):
        return env["HOME"] + path[1:]
    return os.path.expanduser(path)
