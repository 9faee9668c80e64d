"""Which folder holds a project's notes. The hook asks on every call, so this only looks."""

from __future__ import annotations

import os
import zlib

from context_lifecycle.io.checkouts import checkout_of, common_git_dir
from context_lifecycle.io.files import read_bytes
from context_lifecycle.store.anchor import nearest_anchor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

INDEX_NAME = "MEMORY.md"
LEDGER_NAME = "ledger.jsonl"
LESSONS, ARCHIVE, LOGS = "lessons", "archive", "logs"  # folders in a store
LOCAL_FOLDER = ".cl"  # in a store, ignored by Git: the lock, and whose store it is on this machine
OWNER_FILE = f"{LOCAL_FOLDER}/project"


def store_dir(project: str, configured: str, env: Mapping[str, str]) -> str:
    """The store's absolute path. `configured` is `memory.store`, relative to the anchor."""
    project = os.path.realpath(project)
    if configured:
        anchor = nearest_anchor(project) or project
        return os.path.realpath(os.path.join(anchor, _expand_home(configured, env)))
    identity = project_identity(project, env)
    plain = _plain_store(identity, env)
    numbered = f"{plain}-{zlib.crc32(os.fsencode(identity)):08x}"
    owner = owner_of(plain)
    # An owner that is gone was moved or cloned afresh, and keeps its notes.
    is_taken = owner not in ("", identity) and os.path.isdir(owner)
    return os.path.realpath(numbered if is_taken or os.path.isdir(numbered) else plain)


def memory_root(env: Mapping[str, str]) -> str:
    """The folder that holds one private store for each project."""
    return os.path.realpath(_expand_home(env.get("AGENT_MEMORY_DIR") or "~/.agents/memory", env))


def cache_root(env: Mapping[str, str]) -> str:
    base = env.get("XDG_CACHE_HOME", "")
    base = base if os.path.isabs(base) else _expand_home("~/.cache", env)
    return os.path.join(base, "cl")


def project_identity(project: str, env: Mapping[str, str]) -> str:
    """One path for a repository and all its worktrees; outside Git, the folder that has a store."""
    project = os.path.realpath(project)
    if checkout := checkout_of(project):
        shared = common_git_dir(checkout)
        parent, name = os.path.split(shared)
        return parent if name in (".git", ".bare") else shared
    folder = project
    while owner_of(_plain_store(folder, env)) != folder:
        folder, child = os.path.dirname(folder), folder
        if folder == child:
            return nearest_anchor(project) or project
    return folder


def owner_of(store: str) -> str:
    return os.fsdecode(read_bytes(os.path.join(store, OWNER_FILE)) or b"")


def _plain_store(identity: str, env: Mapping[str, str]) -> str:
    name = os.path.basename(identity).removesuffix(".git").lstrip(".")
    return os.path.join(memory_root(env), name or "root")


def _expand_home(path: str, env: Mapping[str, str]) -> str:
    if path.partition("/")[0] == "~" and env.get("HOME"):
        return env["HOME"] + path[1:]
    return os.path.expanduser(path)
