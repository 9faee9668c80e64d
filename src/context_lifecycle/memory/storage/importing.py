"""Copying a host's own notes into the store. Nothing is overwritten, and the originals stay."""

from __future__ import annotations

import hashlib
import itertools
import json
import os
from collections.abc import Iterable

from context_lifecycle.io.file_edit import Change
from context_lifecycle.io.files import read_bytes, read_state
from context_lifecycle.memory.notes.listing import file_in, is_inside, note_files, store_files
from context_lifecycle.memory.notes.note import parse_note
from context_lifecycle.memory.search.catalog import Entry
from context_lifecycle.memory.storage import index_file
from context_lifecycle.store.memory_files import INDEX_NAME, LOCAL_FOLDER

_RECORD = f"{LOCAL_FOLDER}/imported.json"  # so that a note deleted since does not come back


def plan(folders: Iterable[str], store: str, host: str) -> list[Change]:
    """Stopped anywhere, it can be planned again."""
    real = map(os.path.realpath, folders)
    sources = [
        f for f in real if f != store and not is_inside(store, f) and not is_inside(f, store)
    ]
    imported = read_state(os.path.join(store, _RECORD))
    before = _text(file_in(store, INDEX_NAME))
    index, copies = before or "", []
    for source in sources:
        targets, entries = {}, []
        notes = dict(note_files(source))
        for path in sorted(path for path, _ in store_files(source)):
            data = read_bytes(os.path.join(source, path)) or b""
            digest = hashlib.sha256(data).hexdigest()
            if imported.get(os.path.join(source, path)) == digest:
                continue
            imported[os.path.join(source, path)] = digest
            targets[path] = path if path == INDEX_NAME else _free_name(store, path, data, host)
            if path != INDEX_NAME and read_bytes(target := file_in(store, targets[path])) is None:
                copies.append(Change(target, None, data.decode("utf-8", "surrogateescape")))
            if path in notes:
                note = parse_note(targets[path], data)
                entries.append(Entry(note.path, digest, note.name, note.description, note.type))
        theirs = _text(os.path.join(source, INDEX_NAME)) if targets else None
        index = index_file.with_lines_of(index, theirs or "", targets)
        listed = set(index_file.file_links(index))
        index = index_file.updated(index, [e for e in entries if e.path not in listed], ())
    if not imported:
        return []
    record = os.path.join(store, _RECORD)
    return [
        *copies,
        Change(file_in(store, INDEX_NAME), before, index),
        Change(record, _text(record), json.dumps(imported, indent=1) + "\n"),
    ]


def _free_name(store: str, path: str, data: bytes, host: str) -> str:
    """Its own, unless a different file has that: then both are kept."""
    stem, suffix = os.path.splitext(path)
    numbered = (f"{stem}-{host}-{n}{suffix}" for n in itertools.count(2))
    names = itertools.chain([path, f"{stem}-{host}{suffix}"], numbered)
    return next(name for name in names if read_bytes(file_in(store, name)) in (None, data))


def _text(path: str) -> str | None:
    data = read_bytes(path)
    return None if data is None else data.decode("utf-8", "surrogateescape")
