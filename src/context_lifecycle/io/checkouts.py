"""Where a Git checkout begins, read from the file system: starting Git is too slow for the hook."""

from __future__ import annotations

import os

from context_lifecycle.io.files import read_bytes, read_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

SOURCE_FILE = "cl/source"  # in a working copy's Git directory, where no agent may write


def nearest(start: str, marker: str, counts: Callable[[str], bool] = os.path.lexists) -> str | None:
    """Returns the closest directory at or above `start` that holds a `marker` which `counts`."""
    folder = start
    while not counts(os.path.join(folder, marker)):
        folder, child = os.path.dirname(folder), folder
        if folder == child:
            return None
    return folder


def checkout_of(path: str) -> str | None:
    """Returns the root of the checkout or worktree that holds `path`."""
    return nearest(path, ".git", _is_git)


def _is_git(dot_git: str) -> bool:
    """Codex's sandbox plants an empty `.git` in each folder that it may write to."""
    if os.path.isfile(dot_git):
        return bool(read_bytes(dot_git, 1))
    return os.path.lexists(f"{dot_git}/HEAD")


def common_git_dir(checkout: str) -> str:
    """Returns the Git directory that a checkout shares with its worktrees."""
    dot_git = os.path.join(checkout, ".git")
    if os.path.isdir(dot_git):
        return dot_git
    pointer = read_text(dot_git).removeprefix("gitdir:").strip()
    own = os.path.join(checkout, pointer)
    shared = read_text(os.path.join(own, "commondir")).strip()
    return os.path.realpath(os.path.join(own, shared))


def source_of(checkout: str) -> str:
    """Returns the checkout that a run's working copy was made from; empty for any other."""
    return read_text(f"{common_git_dir(checkout)}/{SOURCE_FILE}")


def repository_dir(checkout: str) -> str:
    """Returns the repository's Git directory. For a working copy, that is its source's."""
    return common_git_dir(source_of(checkout) or checkout)


def main_checkout(checkout: str) -> str:
    """Returns the checkout that a linked worktree or a working copy belongs to, else itself."""
    checkout = source_of(checkout) or checkout
    parent, name = os.path.split(common_git_dir(checkout))
    return parent if name == ".git" else checkout
