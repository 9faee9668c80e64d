"""Reading and writing a store. Every write happens under its lock and replaces a whole file."""

from __future__ import annotations

import os
import re
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

from context_lifecycle.config.memory_location import project_identity, store_dir
from context_lifecycle.config.memory_owners import claim
from context_lifecycle.config.paths import INDEX_NAME, LOCAL_FOLDER, OWNER_FILE, store_owner
from context_lifecycle.errors import InvalidFile, Refused, UsageError
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.io.files import Lock, list_names, read_bytes, remove, write_atomic
from context_lifecycle.memory.catalog import Catalog, Entry, consult, store_source
from context_lifecycle.memory.note import (
    MAX_NOTE_BYTES,
    Note,
    Ruling,
    declare_union,
    file_in,
    is_listed,
    note_files,
    parse_note,
    read_note,
    refuse_unfit_note,
    render_note,
    stem,
)
from context_lifecycle.memory.vocabulary import name_key, slug
from context_lifecycle.record import Record
from context_lifecycle.text import one_line, timestamp

# How much of MEMORY.md Claude Code loads.
MAX_INDEX_LINES = 200
MAX_INDEX_BYTES = 25_000
_NEAR = 0.9

_LINK = r"\[((?:\\.|[^\]\\\n]){0,500})\]\((<[^>\n]+>|(?:[^()\n]|\([^()\n]*\)){1,500})\)"
_ENTRY = re.compile(rf"(\ufeff?\s*[-*+] +){_LINK}")
_CODE = re.compile(r"^(```|~~~).*?^\1|`[^`\n]+`", re.DOTALL | re.MULTILINE)

_LOCK_SECONDS = 60.0  # the holder may be indexing a large store for the first time


# MEMORY.md, which an agent loads at the start. Lines that are not entries are left alone.


def _target(link: str) -> str:
    """Returns the relative path that a link names; empty for an address or a heading."""
    link = re.sub(r'\s+"[^"]*"$', "", link.strip()).strip("<>").partition("#")[0]
    is_local = link and not re.match(r"[A-Za-z][\w+.-]*:|[/~]", link)
    return os.path.normpath(unquote(link)) if is_local else ""


def file_links(text: str) -> Iterator[str]:
    targets = (_target(link[2]) for link in re.finditer(_LINK, _CODE.sub("", text)))
    return filter(None, targets)


def wiki_links(text: str) -> Iterator[str]:
    for link in re.finditer(r"\[\[([^\[\]|#^\n]+)[^\[\]\n]*\]\]", _CODE.sub("", text)):
        yield link[1].strip().removesuffix("\\")


def updated_index(index: str, listed: Iterable[Entry], dropped: Collection[str]) -> str:
    """Returns the index with one line for each `listed` note, and none for the `dropped` paths."""
    newline = "\r\n" if "\r\n" in index else "\n"
    pending = {entry.path: entry for entry in listed}
    gone, lines = {*dropped, *pending}, []
    for line in index.splitlines(keepends=True):
        old = _ENTRY.match(line)
        path = _target(old[3]) if old else ""
        if path not in gone or len(list(file_links(line))) > 1:
            lines.append(line)
        elif old and path in pending:
            lines.append(_line(pending.pop(path), old[1], old[2]) + newline)
    if pending and lines and not lines[-1].endswith("\n"):
        lines.append(newline)
    return "".join([*lines, *(_line(entry) + newline for entry in pending.values())])


def with_lines_of(index: str, other: str, new_paths: Mapping[str, str]) -> str:
    """Adds another index's lines to this one. `new_paths` is where that one's notes lie now.

    An entry for a note that is not among them is left out.
    """
    listed, known = set(file_links(index)), set(index.splitlines())
    added = []
    for line in other.removeprefix("\ufeff").splitlines():
        entry = _ENTRY.match(line)
        if entry and (path := _target(entry[3])):
            if path not in new_paths or new_paths[path] in listed:
                continue
            link = entry[3] if new_paths[path] == path else _link(new_paths[path])
            added.append(line[: entry.start(3)] + link + line[entry.end(3) :])
        elif line not in known or not line.strip():
            added.append(line)
    if not any(map(str.strip, added)):
        return index
    newline = "\r\n" if "\r\n" in index else "\n"
    gap = newline if index and not index.endswith("\n") else ""
    return index + gap + "".join(line + newline for line in added)


def repeated_entries(index: str) -> list[str]:
    """Returns the notes that have more than one line."""
    entries = filter(None, map(_ENTRY.match, index.splitlines()))
    counts = Counter(_target(entry[3]) for entry in entries)
    return [path for path, lines in counts.items() if path and lines > 1]


def _link(path: str) -> str:
    return re.sub(r"[ #%:()<>]", lambda found: f"%{ord(found[0]):02X}", path)


def _line(entry: Entry, bullet: str = "- ", title: str = "") -> str:
    title = title or re.sub(r"[\[\]\\]", r"\\\g<0>", entry.name)
    # A link or a comment in a description is text here, or it would hide or claim other lines.
    hint = one_line(entry.description, 150).replace("](", "]\\(").replace("<!--", "<\\!--")
    return f"{bullet}[{title}]({_link(entry.path)})" + (f" — {hint}" if hint else "")


def size_problem(index: str) -> str:
    """Returns nothing until the index nears the size past which Claude Code stops reading it."""
    loaded = re.sub(r"(?sm)\A---\r?\n.*?^---\r?\n|^<!--.*?-->\r?\n?", "", index)
    lines, size = len(loaded.splitlines()), len(loaded.encode("utf-8", "replace"))
    if lines < MAX_INDEX_LINES * _NEAR and size < MAX_INDEX_BYTES * _NEAR:
        return ""
    limit = f"{MAX_INDEX_LINES} lines or {MAX_INDEX_BYTES // 1000} KB"
    return f"it has {lines:,} lines and {size:,} bytes, and a client loads only {limit}."


# The store itself.


class Saved(Record):
    store: str
    note: Note
    created: bool
    ruling: Ruling
    superseded: tuple[str, ...]  # paths
    index_problem: str

    @property
    def warnings(self) -> list[str]:
        found = [f"{INDEX_NAME}: {self.index_problem}"] if self.index_problem else []
        if self.ruling.replaced_by:
            later = self.ruling.replaced_by
            found.append(f"{later} still supersedes this note. To go back, supersede that one.")
        elif self.ruling.is_retired:
            found.append(f"Its frontmatter makes this note {self.ruling.status}: recall skips it.")
        return found

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.note.name,
            "path": os.path.join(self.store, self.note.path),
            "sha256": self.note.sha256,
            "created": self.created,
            "superseded": [os.path.join(self.store, path) for path in self.superseded],
            "warnings": self.warnings,
        }


class Store:
    """One thread's handle on a store."""

    def __init__(self, root: str, lock_seconds: float = _LOCK_SECONDS) -> None:
        self.root = os.path.realpath(root)
        self._lock_seconds = lock_seconds
        self._is_locked = False

    @classmethod
    def of_project(cls, project: str, configured: str, env: Mapping[str, str]) -> Store:
        """Opens the project's store, created if need be. Its name is then taken on this machine."""
        while True:
            store = cls(store_dir(project, configured, env))
            with store.locked():
                if store_dir(project, configured, env) != store.root:
                    continue  # a project with the same folder name got here first
                identity = project_identity(project, env)
                if not configured and checkout_of(os.path.realpath(project)):
                    claim(store.root, identity)
                elif not configured and store_owner(store.root) != identity:
                    write_atomic(store.file(OWNER_FILE), identity)
                store.create()
                return store

    def file(self, path: str) -> str:
        """Returns the absolute path of one of the store's files."""
        return file_in(self.root, path)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Holds the store's lock, to read and then write as one step. It is re-entrant."""
        if self._is_locked:
            yield
            return
        if os.path.isfile(self.root):
            raise UsageError(f"{self.root} is a file.", "name a folder as the store.")
        os.makedirs(self.root, mode=0o700, exist_ok=True)
        with Lock(self.file(f"{LOCAL_FOLDER}/lock"), self._lock_seconds):
            if not os.path.exists(ignore := self.file(f"{LOCAL_FOLDER}/.gitignore")):
                write_atomic(ignore, "*\n")
            self._is_locked = True
            try:
                yield
            finally:
                self._is_locked = False

    def create(self) -> None:
        with self.locked():
            if not os.path.exists(self.file(INDEX_NAME)):
                write_atomic(self.file(INDEX_NAME), "")

    def read(self, path: str) -> Note | None:
        self.file(path)
        return read_note(self.root, path)

    def notes(self, folder: str = "") -> list[Note]:
        """Returns every note in the store, or in one folder of it, read from disk."""
        paths = sorted(path for path, _ in note_files(self.root, os.path.join(folder, "")))
        return [note for path in paths if (note := read_note(self.root, path))]

    def index(self) -> str:
        return (read_bytes(self.file(INDEX_NAME)) or b"").decode("utf-8", "surrogateescape")

    def update_index(self, listed: Iterable[Entry], dropped: Collection[str] = ()) -> None:
        with self.locked():
            before = self.index()
            if (after := updated_index(before, listed, dropped)) != before:
                declare_union(self.root)
                write_atomic(self.file(INDEX_NAME), after)

    def save(
        self,
        name: str,
        *,
        type: str,
        description: str,
        body: str | None = None,
        aliases: Sequence[str] = (),
        supersedes: Sequence[str] = (),
        metadata: Mapping[str, Any] | None = None,
        folder: str = "",
    ) -> Saved:
        """Creates a note, or updates the one of that name. What is not given stays as it was.

        Aliases and `supersedes` add to the note's own. A `metadata` value of None removes its key.
        """
        description = " ".join(description.split())
        extras = [f"{key}: {value}" for key, value in (metadata or {}).items()]
        refuse_unfit_note(name, description, [type, body or "", *aliases, *extras])
        with self.locked():
            self.create()
            path, replaced, revivers = consult(
                store_source(self.root), lambda catalog: _plan(catalog, name, folder, supersedes)
            )
            old = self.read(path)
            fields = {"type": type, **(metadata or {}), "modified": timestamp(time.time())}
            if aliases:
                fields["aliases"] = _merged(old.aliases if old else [], aliases)
            if replaced:
                earlier = old.supersedes if old else []
                fields["supersedes"] = _merged(earlier, [p.removesuffix(".md") for p in replaced])
            head = {"name": old.name if old else slug(name), "description": description}
            note = self._write(path, old, head, fields, body)
            for other, still in revivers.items():
                self._write(other, self.read(other), {}, {"supersedes": still or None}, None)
            validity = consult(store_source(self.root), lambda catalog: catalog.validity)
            retired = [each for each in (path, *replaced) if not validity.is_current(each)]
            entry = Entry(path, note.sha256, note.name, note.description, note.type)
            self.update_index([entry] if is_listed(path) and path not in retired else [], retired)
        return Saved(
            store=self.root,
            note=note,
            created=old is None,
            ruling=validity.of(path),
            superseded=tuple(replaced),
            index_problem=size_problem(self.index()),
        )

    def _write(
        self,
        path: str,
        old: Note | None,
        head: Mapping[str, str],
        fields: Mapping[str, Any],
        body: str | None,
    ) -> Note:
        broken = () if old and old.repaired_text else ("broken-yaml",)
        if old and (flaw := old.flaw("encoding", "too-large", "unreadable", *broken)):
            problem = f"{self.file(path)} cannot be updated without loss: {flaw.problem}"
            raise InvalidFile(problem, flaw.fix)
        old = old or parse_note(path, b"")
        frontmatter = _with_fields({**old.frontmatter, **head}, fields)
        body = old.body if body is None else body.strip("\r\n").replace("\r\n", "\n")
        spelling = old.repaired_text or old.frontmatter_text
        data = render_note(frontmatter, body, spelling).encode("utf-8", "replace")
        note = parse_note(path, data)
        if flaw := note.flaw("too-large", "broken-yaml", "encoding"):
            limit = f"A note is text of at most {MAX_NOTE_BYTES:,} bytes"
            raise UsageError(f"{limit}, and this one would not be read: {flaw.problem}", flaw.fix)
        self.sweep(os.path.dirname(path))
        write_atomic(self.file(path), data)
        return note

    def sweep(self, folder: str = "") -> None:
        """Removes what a killed writer left half done, which Git would report. Needs the lock."""
        for name in list_names(os.path.join(self.root, folder)):
            if name.endswith(".part") and re.fullmatch(r"\.[0-9a-f]{12}\.part", name):
                remove(self.file(os.path.join(folder, name)))


def one_named(catalog: Catalog, name: str, paths: Sequence[str]) -> str:
    """Returns the one path among those that a name leads to."""
    if not paths:
        problem = f"No note in {catalog.source.root} is named {one_line(name)!r}."
        raise Refused(problem, "find its name with `cl memory list` or `cl memory recall`.")
    if len(paths) > 1:
        problem = f"{one_line(name)!r} names several notes: {', '.join(paths)}."
        raise Refused(problem, "give each a name and a file name of its own.")
    return paths[0]


def _plan(
    catalog: Catalog, name: str, folder: str, supersedes: Sequence[str]
) -> tuple[str, list[str], dict[str, list[str]]]:
    """Returns the note's path, the notes that it replaces, and `supersedes` lists to rewrite."""
    prefix = os.path.join(folder, "")
    named = dict.fromkeys([*catalog.paths_named(prefix + name), *catalog.paths_named(name)])
    same = [path for path in named if (path.startswith(prefix) if folder else is_listed(path))]
    path = f"{prefix}{slug(name)}.md"
    if same and path not in catalog.ids:
        path = one_named(catalog, name, same)
    replaced = [one_named(catalog, old, catalog.paths_named(old)) for old in supersedes]
    if lessons := [old for old in replaced if old in catalog.source.rulings]:
        fix = f"correct it with `cl lesson add TEXT --supersedes {stem(lessons[0])}`."
        raise Refused(f"{lessons[0]} is a lesson, and only the ledger can retire one.", fix)
    if path in replaced:
        raise UsageError("A note cannot supersede itself.", "leave `supersedes` out to update it.")
    # Going back to an earlier note cancels the claim on it, or the two would retire each other.
    revivers, chain = {}, catalog.validity.chain(path)
    if set(replaced) & set(chain) and (successor := read_note(catalog.source.root, chain[1])):
        others = [old for old in successor.supersedes if path not in catalog.paths_named(old)]
        revivers[successor.path] = others
    return path, replaced, revivers


def _merged(old: Sequence[str], new: Sequence[str]) -> list[str]:
    spellings: dict[str, str] = {}
    for entry in (*old, *new):
        spellings.setdefault(name_key(entry), " ".join(entry.split()))
    return [entry for key, entry in spellings.items() if key]


def _with_fields(frontmatter: dict[str, Any], fields: Mapping[str, Any]) -> dict[str, Any]:
    """New keys go under `metadata`. One that is at the top level stays there, for Obsidian."""
    nested = frontmatter.get("metadata") or {}
    nested = dict(nested) if isinstance(nested, dict) else {"note": nested}
    for key, value in fields.items():
        for place in [each for each in (frontmatter, nested) if key in each] or [nested]:
            place[key] = value
            if value is None:
                del place[key]
    return {**frontmatter, "metadata": nested} if nested else frontmatter
