"""The store that a command means, and all else that recall may search for it."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from context_lifecycle.config.anchor import find_anchor
from context_lifecycle.config.memory_location import store_dir
from context_lifecycle.config.paths import context_dir
from context_lifecycle.errors import InvalidFile, UsageError
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.memory.catalog import (
    Catalog,
    Hits,
    Source,
    comparable,
    id_range,
    private_stores,
    store_source,
)
from context_lifecycle.memory.note import Note, is_inside, read_note
from context_lifecycle.text import timestamp

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.memory.note_store import Store


_PATTERNS = (
    "sessions/*/checkpoints/*.y*ml",
    "archived/*/checkpoints/*.y*ml",
    "tmp/sessions/*/draft.yaml",
    "tmp/sessions/*/summary.md",
)
_WORDS_FOR_THE_PAST = """
    ago before change changed changes done earlier happened last lately latest leave left off
    previous previously recent recently session time work worked working yesterday
"""
_BOOKKEEPING = re.compile(r"(_ids?|_at|_version|_by)$")
# The fields that say most go first, since a snippet starts there.
_LEADING_FIELDS = ("operator_summary", "task", "next_actions", "observed")


# Checkpoints and observation summaries, read as notes so that recall can search them.


def history_source(anchor: str) -> Source:
    root = context_dir(os.path.realpath(anchor))
    return Source(kind="history", root=root, files=_files, read=_read, rulings={})


def subject_of(terms: Sequence[str]) -> list[str]:
    return [term for term in terms if term not in _WORDS_FOR_THE_PAST.split()]


def by_recency(catalog: Catalog, hits: Hits, subject: Sequence[str]) -> Hits:
    """Later work goes first among equals. A question with no subject asks for the latest."""
    hits = comparable(catalog, hits, subject) if subject else {}
    numbers = catalog.newest_first()
    if not subject:
        hits = {number: (1.0, id_range(number)[0]) for number in numbers}
    ages = enumerate(number for number in numbers if number in hits)
    return {n: (hits[n][0] * (0.8 + 0.2 / (1 + age)), hits[n][1]) for age, n in ages}


def _files(root: str) -> Iterator[tuple[str, str]]:
    for pattern in _PATTERNS:
        for path in glob.iglob(pattern, root_dir=root):
            file = os.path.join(root, path)
            if os.path.isfile(file) and (not os.path.islink(file) or is_inside(root, path)):
                yield path, file


def _read(root: str, path: str) -> Note | None:
    try:
        note, written = read_note(root, path), timestamp(os.stat(f"{root}/{path}").st_mtime)
    except OSError:
        return None  # archived or replaced a moment ago
    if note is None:
        return None
    is_summary = path.endswith(".md")
    data = note.body if is_summary else _parsed(note)
    if isinstance(data, dict):
        written = str(data.get("created_at") or written)  # a clone's files are all equally new
        said = {key: value for key, value in data.items() if not _BOOKKEEPING.search(str(key))}
        data = dict.fromkeys(_LEADING_FIELDS) | said
    fields = {
        "name": path.removeprefix("tmp/").split("/")[1],
        "description": written[:10],
        "type": "observations" if is_summary else "checkpoint",
        "modified": written,
    }
    return note.replace(frontmatter=fields, body="\n".join(_values(data)), flaws=())


def _parsed(note: Note) -> Any:
    from context_lifecycle.io.yaml_text import YamlDocument

    text = note.frontmatter_text or note.body  # `---` and `...` may enclose the document
    try:
        return YamlDocument(text, note.path).data
    except InvalidFile:
        return text


def _values(data: Any) -> Iterator[str]:
    """Yields what was said, without the field names that every checkpoint shares."""
    if isinstance(data, dict | list):
        for child in data.values() if isinstance(data, dict) else data:
            yield from _values(child)
    elif isinstance(data, str) and data:
        yield data.encode("utf-8", "replace").decode()


class ProjectMemory:
    def __init__(self, named: str | None, cwd: str, env: Mapping[str, str]) -> None:
        self._env = env
        self.anchor = find_anchor(cwd, env)
        self.project = self.anchor or checkout_of(os.path.realpath(cwd)) or os.path.realpath(cwd)
        if named is not None and not named.strip():
            raise UsageError("--store is empty.", "name a folder, or leave the option out.")
        self.named = os.path.realpath(os.path.expanduser(named)) if named else ""
        self.configured = self.named or (_configured_store(self.anchor) if self.anchor else "")

    @property
    def root(self) -> str:
        return store_dir(self.project, self.configured, self._env)

    def created(self) -> Store:
        """Returns the store, made if need be, for writing."""
        from context_lifecycle.memory.note_store import Store

        return Store.of_project(self.project, self.configured, self._env)

    def sources(self, *, all_projects: bool = False, history: bool = False) -> list[Source]:
        stores = dict.fromkeys([self.root, *(private_stores(self._env) if all_projects else ())])
        past = [history_source(self.anchor)] if history and self.anchor else []
        return [*map(store_source, stores), *past]


def _configured_store(anchor: str) -> str:
    from context_lifecycle.config.documents import load_config

    return load_config(anchor).memory.store
