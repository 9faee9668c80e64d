"""Which files belong to a store, and which of them are notes."""

from __future__ import annotations

import os
from collections.abc import Iterator

from context_lifecycle.config.memory_files import ARCHIVE, INDEX_NAME, LEDGER_NAME, LESSONS, LOGS
from context_lifecycle.errors import Refused
from context_lifecycle.io.files import read_bytes, write_atomic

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


# Every clone adds lines to a store's index and ledger, so Git is told to keep both sides'.

ATTRIBUTES = ".gitattributes"
_RULES = (f"/{LEDGER_NAME} merge=union", f"{INDEX_NAME} merge=union")


def declare_union(store: str) -> None:
    """Each clone writes the same bytes, so that this file does not conflict either."""
    add_lines(file_in(store, ATTRIBUTES), _RULES)


def add_lines(path: str, lines: tuple[str, ...]) -> None:
    text = (read_bytes(path) or b"").decode("utf-8", "surrogateescape")
    if lacking := [line for line in lines if line not in text.splitlines()]:
        gap = "\n" if text and not text.endswith("\n") else ""
        write_atomic(path, text + gap + "".join(f"{line}\n" for line in lacking))
