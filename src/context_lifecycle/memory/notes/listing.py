"""Which files belong to a store, and which of them are notes."""

from __future__ import annotations

import os
from collections.abc import Iterator

from context_lifecycle.errors import Refused
from context_lifecycle.store.memory_files import ARCHIVE, INDEX_NAME, LESSONS, LOGS

_UNLISTED_FOLDERS = (f"{LESSONS}/", f"{ARCHIVE}/", f"{LOGS}/")  # recalled, but not in MEMORY.md


def is_listed(path: str) -> bool:
    return not path.startswith(_UNLISTED_FOLDERS)


def is_inside(store: str, path: str) -> bool:
    """Whether a path relative to the store stays in it, symlinks and `..` resolved."""
    root = os.path.join(os.path.realpath(store), "")
    return "\0" not in path and os.path.realpath(os.path.join(root, path)).startswith(root)


def file_in(store: str, path: str) -> str:
    """The absolute path of one of the store's files."""
    if not is_inside(store, path):
        problem = f"{os.path.join(store, path)} leads outside the store."
        raise Refused(problem, "replace the link with a real file or folder.")
    return os.path.join(store, path)


def store_files(store: str, prefix: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Every visible file, by relative path. A link out of the store could name any private file."""
    try:
        entries = list(os.scandir(os.path.join(store, prefix)))
    except OSError:
        return
    for entry in entries:
        path = prefix + entry.name
        if entry.name.startswith("."):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from store_files(store, path + "/")
        elif entry.is_file(follow_symlinks=False) or (
            is_inside(store, path) and os.path.isfile(entry)
        ):
            yield path, entry


def note_files(store: str, prefix: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    for path, entry in store_files(store, prefix):
        if entry.name.lower().endswith((".md", ".markdown")) and entry.name != INDEX_NAME:
            yield path, entry
