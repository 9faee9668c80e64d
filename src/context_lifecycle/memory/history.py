"""Checkpoints and observation summaries, read as notes so that recall can search them."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator
from typing import Any

from context_lifecycle.errors import InvalidFile
from context_lifecycle.memory.note import Note, is_inside, read_note
from context_lifecycle.memory.source import Source

_PATTERNS = (
    "sessions/*/checkpoints/*.y*ml",
    "archived/*/checkpoints/*.y*ml",
    "tmp/sessions/*/draft.yaml",
    "tmp/sessions/*/summary.md",
)


def history_source(anchor: str) -> Source:
    root = os.path.join(os.path.realpath(anchor), ".context")
    return Source(kind="history", root=root, files=_files, read=_read, rulings={})


def _files(root: str) -> Iterator[tuple[str, str]]:
    for pattern in _PATTERNS:
        for path in glob.iglob(pattern, root_dir=root):
            file = os.path.join(root, path)
            if os.path.isfile(file) and (not os.path.islink(file) or is_inside(root, path)):
                yield path, file


def _read(root: str, path: str) -> Note | None:
    if (note := read_note(root, path)) is None:
        return None
    session = path.removeprefix("tmp/").split("/")[1]
    if path.endswith(".md"):
        fields = {"name": session, "type": "observations"}
        return note.replace(frontmatter=fields, flaws=())
    from context_lifecycle.io.yaml_text import YamlDocument

    try:
        data = YamlDocument(note.frontmatter_text + note.body, path).data
    except InvalidFile:
        data = note.body
    fields = {"name": session, "type": "checkpoint"}
    return note.replace(frontmatter=fields, body="\n".join(_values(data)), flaws=())


def _values(data: Any) -> Iterator[str]:
    """What was said, without the field names that every checkpoint shares."""
    if isinstance(data, dict | list):
        for child in data.values() if isinstance(data, dict) else data:
            yield from _values(child)
    elif isinstance(data, str) and data:
        yield data.encode("utf-8", "replace").decode()
