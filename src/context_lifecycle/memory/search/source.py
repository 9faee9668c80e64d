"""A folder that recall can search."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping

from context_lifecycle.io.files import list_names
from context_lifecycle.memory.notes.listing import note_files
from context_lifecycle.memory.notes.note import Note, read_note
from context_lifecycle.memory.notes.validity import Ruling
from context_lifecycle.record import Record
from context_lifecycle.store.memory_files import LEDGER_NAME, LESSONS
from context_lifecycle.store.memory_location import memory_root

Files = Iterable[tuple[str, os.DirEntry[str] | str]]


class Source(Record):
    kind: str  # `notes` have names to be asked for; `history` is only searched
    root: str
    files: Callable[[str], Files]
    read: Callable[[str, str], Note | None]
    rulings: Mapping[str, Ruling]


def store_source(store: str) -> Source:
    """Every reader of a store starts here, so the ledger's rulings hold for them all."""
    root = os.path.realpath(store)
    return Source(kind="notes", root=root, files=note_files, read=read_note, rulings=_rulings(root))


def _rulings(root: str) -> Mapping[str, Ruling]:
    if not any(os.path.exists(os.path.join(root, name)) for name in (LEDGER_NAME, LESSONS)):
        return {}
    from context_lifecycle.memory.lessons.reader import LessonReader

    return LessonReader(root).rulings()


def private_stores(env: Mapping[str, str]) -> list[str]:
    root = memory_root(env)
    folders = [os.path.join(root, name) for name in list_names(root) if not name.startswith(".")]
    return [os.path.realpath(folder) for folder in folders if os.path.isdir(folder)]
