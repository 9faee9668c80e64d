"""The SQLite cache of one source. Each use first compares it with the files."""

from __future__ import annotations

import hashlib
import json
import math
import os
import sqlite3
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple, TypeVar
from urllib.parse import quote

from context_lifecycle.config.memory_location import memory_root
from context_lifecycle.config.paths import LEDGER_NAME, LESSONS, cache_root
from context_lifecycle.io.files import list_names, remove
from context_lifecycle.memory.note import (
    Lifespan,
    Note,
    Ruling,
    Validity,
    lifespan_of,
    note_files,
    read_note,
    stem,
)
from context_lifecycle.memory.vocabulary import alias_key, indexed, name_key, passages
from context_lifecycle.record import Record

Files = Iterable[tuple[str, os.DirEntry[str] | str]]

Result = TypeVar("Result")

_LAYOUT = 2  # in the file's name: raise it when the schema or the reading of a note changes
_TOKENIZER = "tokenize=\"porter unicode61 remove_diacritics 2 tokenchars '+#'\""
# A passage's id holds its note's id in the high bits, which spares a join for each hit.
PASSAGE_BITS = 20
_SCHEMA = f"""
    PRAGMA synchronous = OFF;
    PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS notes (
        id INTEGER PRIMARY KEY, path BLOB UNIQUE, stamp INTEGER, sha256 TEXT,
        name TEXT, description TEXT, type TEXT, terms TEXT, trouble TEXT, modified TEXT);
    CREATE INDEX IF NOT EXISTS stamps ON notes (path, stamp);
    CREATE INDEX IF NOT EXISTS notes_with_terms ON notes (path, terms) WHERE terms != '{{}}';
    CREATE INDEX IF NOT EXISTS troubled_notes ON notes (path, trouble) WHERE trouble != '';
    CREATE TABLE IF NOT EXISTS names (note INTEGER, text TEXT, key TEXT, own_key TEXT);
    CREATE INDEX IF NOT EXISTS names_by_note ON names (note);
    CREATE INDEX IF NOT EXISTS names_by_own_key ON names (own_key);
    CREATE TABLE IF NOT EXISTS passages (id INTEGER PRIMARY KEY, text TEXT, vector BLOB);
    CREATE VIRTUAL TABLE IF NOT EXISTS note_words USING fts5(head, body, {_TOKENIZER});
    CREATE VIRTUAL TABLE IF NOT EXISTS passage_words USING fts5(head, body, {_TOKENIZER});
"""
_FILE_NAMES = sys.getfilesystemencoding(), "surrogateescape"  # `os.fsdecode`, but faster
_BATCH = 200  # notes to a transaction: an interrupted first build keeps its progress
_BUSY_SECONDS = 5.0
# A file system's clock can be this coarse, so a younger file may change again and look the same.
_SETTLING_NS = 2_000_000_000

_HEAD_WEIGHT = 2.0  # a word in a note's name, description or aliases, against one in its body
_SHARE_OF_NO_WORDS = 0.5  # keeps a note that was found by meaning alone above zero

# By note id: its score, and the id of its best passage. Plain tuples: there can be 10,000.
Hits = dict[int, tuple[float, int]]


class Source(Record):
    """A folder that recall can search."""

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
    from context_lifecycle.memory.lesson_reader import LessonReader

    return LessonReader(root).rulings()


def private_stores(env: Mapping[str, str]) -> list[str]:
    root = memory_root(env)
    folders = [os.path.join(root, name) for name in list_names(root) if not name.startswith(".")]
    return [os.path.realpath(folder) for folder in folders if os.path.isdir(folder)]


class OutOfTime(Exception):
    """The cache could not be brought up to date within the time allowed."""


class Entry(NamedTuple):
    path: str
    sha256: str
    name: str
    description: str
    type: str


class Catalog:
    def __init__(self, source: Source, db: sqlite3.Connection) -> None:
        self.source = source
        self.db = db
        self.ids: dict[str, int] = {}

    @cached_property
    def paths(self) -> dict[int, str]:
        return {number: path for path, number in self.ids.items()}

    @cached_property
    def validity(self) -> Validity:
        rows = self.db.execute("SELECT path, terms FROM notes WHERE terms != '{}'")
        terms = {os.fsdecode(path): Lifespan(**json.loads(said)) for path, said in rows}
        return Validity(terms, self.paths_named, time.strftime("%Y-%m-%d"), self.source.rulings)

    def entries(self, path: str | None = None) -> list[Entry]:
        """Returns every note, or the one at `path`."""
        query = "SELECT path, sha256, name, description, type FROM notes"
        if path is None:
            rows = self.db.execute(f"{query} ORDER BY path")
        else:
            rows = self.db.execute(f"{query} WHERE path = ?", [os.fsencode(path)])
        return [Entry(os.fsdecode(row[0]), *row[1:]) for row in rows]

    def paths_named(self, name: str) -> list[str]:
        """Returns the note at that path, else those with that name or file name."""
        for path in (f"{name}.md", name):
            if path in self.ids:
                return [path]
        rows = self.db.execute(
            "SELECT DISTINCT path FROM names JOIN notes ON id = note WHERE own_key = ? ORDER BY 1",
            [name_key(name.removesuffix(".md"))],
        )
        return [os.fsdecode(path) for (path,) in rows]

    def newest_first(self) -> list[int]:
        return [n for (n,) in self.db.execute("SELECT id FROM notes ORDER BY modified DESC, path")]

    def passage(self, key: int) -> str:
        row = self.db.execute("SELECT text FROM passages WHERE id = ?", [key]).fetchone()
        return str(row[0]) if row else ""

    def troubles(self) -> list[tuple[str, str]]:
        """Returns the notes that could not be read in full, each with the reason."""
        rows = self.db.execute("SELECT path, trouble FROM notes WHERE trouble != '' ORDER BY 1")
        return [(os.fsdecode(path), trouble) for path, trouble in rows]

    def refresh(self, deadline: float) -> None:
        """Catches up with the files, and leaves a read open, so no other process moves a row."""
        self.db.executescript(_SCHEMA)
        stamps = dict(self._stamps())
        self.db.execute("BEGIN")
        known, version = self._load(), self._version()
        changed = [path for path, stamp in stamps.items() if not stamp or known.get(path) != stamp]
        changed += known.keys() - stamps.keys()
        for start in range(0, len(changed), _BATCH):
            if time.monotonic() > deadline:
                raise OutOfTime
            with self.writing():
                for path in changed[start : start + _BATCH]:
                    self._update(path, stamps.get(path))
        if self._version() != version:
            self._load()

    @contextmanager
    def writing(self) -> Iterator[None]:
        self.db.commit()  # two readers that both began to write would wait for each other
        with self.db:
            self.db.execute("BEGIN IMMEDIATE")
            yield
        self.db.execute("BEGIN")

    def _version(self) -> int:
        """Returns a number that changes when another process writes."""
        return int(self.db.execute("PRAGMA data_version").fetchone()[0])

    def _load(self) -> dict[str, int]:
        """Fills `ids`, and returns each cached file's stamp."""
        stamps, self.ids = {}, {}
        for raw, stamp, number in self.db.execute("SELECT path, stamp, id FROM notes"):
            path = raw.decode(*_FILE_NAMES)
            stamps[path], self.ids[path] = stamp, number
        return stamps

    def _stamps(self) -> Iterator[tuple[str, int]]:
        """Yields a number that changes when a file does; 0 for a file that is too young to tell."""
        settled = time.time_ns() - _SETTLING_NS
        for path, file in self.source.files(self.source.root):
            try:
                stat = os.stat(file)
            except OSError:
                continue
            stamp = hash((stat.st_ctime_ns, stat.st_mtime_ns, stat.st_size, stat.st_ino))
            yield path, stamp if stat.st_mtime_ns < settled else 0

    def _update(self, path: str, stamp: int | None) -> None:
        note = None if stamp is None else self.source.read(self.source.root, path)
        self.ids.pop(path, None)
        query = "SELECT id, sha256 FROM notes WHERE path = ?"
        if old := self.db.execute(query, [os.fsencode(path)]).fetchone():
            if note and note.sha256 == old[1]:
                self.db.execute("UPDATE notes SET stamp = ? WHERE id = ?", [stamp, old[0]])
                self.ids[path] = old[0]
                return
            self._drop(old[0])
        if note:
            self._insert(note, stamp)

    def _drop(self, number: int) -> None:
        for table, column in [("notes", "id"), ("names", "note"), ("note_words", "rowid")]:
            self.db.execute(f"DELETE FROM {table} WHERE {column} = ?", [number])
        for table in ("passages", "passage_words"):
            self.db.execute(f"DELETE FROM {table} WHERE rowid BETWEEN ? AND ?", id_range(number))

    def _insert(self, note: Note, stamp: int | None) -> None:
        run = self.db.execute
        own = [_printable(name) for name in (note.name, stem(note.path))]
        description, aliases = note.description, note.aliases
        flaw = note.flaw("unreadable", "encoding", "too-large", "broken-yaml", "bad-date")
        row = (os.fsencode(note.path), stamp, note.sha256, own[0], description, note.type)
        more = (
            json.dumps(lifespan_of(note).given()),
            _printable(flaw.problem) if flaw else "",
            note.text("modified"),
        )
        number = run(
            "INSERT INTO notes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row + more
        ).lastrowid
        assert number is not None
        self.ids[note.path] = number
        for text in dict.fromkeys([*own, *aliases]) if self.source.kind == "notes" else ():
            own_key = name_key(text) or None if text in own else None
            run("INSERT INTO names VALUES (?, ?, ?, ?)", [number, text, alias_key(text), own_key])
        tags = note.entries("tags", "triggers")
        head = indexed(" ".join([own[0], description, *aliases, *tags]))
        body = f"{note.frontmatter_text}\n{note.body}" if note.flaw("broken-yaml") else note.body
        words = "(rowid, head, body) VALUES (?, ?, ?)"
        run(f"INSERT INTO note_words {words}", [number, head, indexed(body)])
        for key, text in enumerate(list(passages(body)) or [""], number << PASSAGE_BITS):
            run("INSERT INTO passages VALUES (?, ?, NULL)", [key, text])
            run(f"INSERT INTO passage_words {words}", [key, head, indexed(text)])


def id_range(note: int) -> tuple[int, int]:
    """Returns the first and the last id that a note's passages can have."""
    return note << PASSAGE_BITS, ((note + 1) << PASSAGE_BITS) - 1


def cache_file(source: Source) -> str:
    digest = hashlib.sha256(os.fsencode(source.root)).hexdigest()[:24]
    return os.path.join(cache_root(os.environ), "memory", f"{source.kind}{_LAYOUT}-{digest}.sqlite")


def consult(source: Source, ask: Callable[[Catalog], Result], seconds: float = math.inf) -> Result:
    """Puts a question to an up-to-date catalog. Damage can show mid-query, so `ask` may run again.

    A corrupt cache is rebuilt. One that cannot be written is brought up to date in memory.
    """
    path, deadline = cache_file(source), time.monotonic() + seconds

    def answer(connect: Callable[[str], sqlite3.Connection]) -> Result:
        with closing(connect(path)) as db:
            catalog = Catalog(source, db)
            catalog.refresh(deadline)
            return ask(catalog)

    for connect in (_on_disk, _on_disk, _copy_in_memory) if os.path.isdir(source.root) else ():
        try:
            return answer(connect)
        except (sqlite3.Error, UnicodeDecodeError, json.JSONDecodeError) as error:
            if getattr(error, "sqlite_errorname", "") != "SQLITE_BUSY":
                with suppress(OSError):
                    remove(path)
                    remove(f"{path}-journal")
    return answer(lambda _: sqlite3.connect(":memory:"))


def _on_disk(path: str) -> sqlite3.Connection:
    with suppress(OSError):  # SQLite then fails in its turn
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    return sqlite3.connect(path, timeout=_BUSY_SECONDS)


def _copy_in_memory(path: str) -> sqlite3.Connection:
    copy = sqlite3.connect(":memory:")
    with closing(sqlite3.connect(f"file:{quote(os.fsencode(path))}?mode=ro", uri=True)) as disk:
        disk.execute("BEGIN").execute("SELECT 1 FROM notes")  # a backup would wait for ever
        disk.backup(copy)
    return copy


def _printable(text: str) -> str:
    """A file's name may hold bytes that are not text."""
    return text.encode("utf-8", "replace").decode()


# Ranking by words. A score is a share of the best one, so that two kinds of score can be added.


def _phrase(term: str) -> str:
    return f'"{term}"'  # a term holds no quote, so FTS5 finds no syntax in it


def _bm25(catalog: Catalog, table: str, terms: Sequence[str]) -> list[tuple[int, float]]:
    query = f"SELECT rowid, -bm25({table}, {_HEAD_WEIGHT}, 1) FROM {table} WHERE {table} MATCH ?"
    return catalog.db.execute(query, [" OR ".join(map(_phrase, terms))]).fetchall()


def best_passages(scores: Sequence[tuple[int, float]]) -> Hits:
    worst_first = sorted(scores, key=itemgetter(1))
    return {passage >> PASSAGE_BITS: (score, passage) for passage, score in worst_first}


def by_words(catalog: Catalog, terms: Sequence[str]) -> Hits:
    """Returns BM25 of a note's best passage and of the whole note, in equal parts.

    The first rewards words that stand together, the second a subject that runs through the note.
    """
    hits = best_passages(_bm25(catalog, "passage_words", terms) if terms else [])
    if not hits:
        return hits
    wholes = dict(_bm25(catalog, "note_words", terms))
    top_passage, top_whole = max(hits.values())[0], max(wholes.values(), default=1)
    return {
        note: ((score / top_passage + wholes.get(note, 0) / top_whole) / 2, passage)
        for note, (score, passage) in hits.items()
    }


def fused(words: Hits, meaning: Hits, least_meaning: float) -> Hits:
    """Returns the mean of the two scores, the second spread over 0 to 1 as the first already is.

    Every note is nearest to something, so one that shares no word needs `least_meaning`.
    """
    if not meaning:
        return words
    low, high = min(meaning.values())[0], max(meaning.values())[0]
    hits = {}
    for note, (near, nearest) in meaning.items():
        if note in words or near >= least_meaning:
            score, passage = words.get(note, (0, nearest))
            spread = (near - low) / (high - low) if high > low else 1
            hits[note] = ((score + spread) / 2, passage)
    return words | hits


def comparable(catalog: Catalog, hits: Hits, terms: Sequence[str]) -> Hits:
    """Scores that can be set beside another store's, whose best also scores about 1.

    Each is scaled by the share of the query that its note holds, rarer words counting for more.
    """
    held: dict[int, float] = defaultdict(float)
    total = _SHARE_OF_NO_WORDS
    for term in terms:
        notes = holders(catalog, term)
        rarity = math.log(1 + (len(catalog.ids) + 1) / max(len(notes), 1))
        total += rarity
        for note in notes:
            held[note] += rarity
    share = {note: (held[note] + _SHARE_OF_NO_WORDS) / total for note in hits}
    return {note: (score * share[note], passage) for note, (score, passage) in hits.items()}


def ranked(catalog: Catalog, hits: Hits) -> Iterator[tuple[str, float]]:
    """Paths and scores, the best first. Ties go by path, so a rebuilt cache keeps the order."""
    paths = catalog.paths
    for negated, path in sorted((-hit[0], paths[n]) for n, hit in hits.items() if n in paths):
        yield path, -negated


def holders(catalog: Catalog, term: str, column: str = "") -> list[int]:
    """Returns the notes that hold a term: anywhere, or in the column `head` or `body`."""
    query = f"SELECT rowid FROM note_words WHERE {column or 'note_words'} MATCH ?"
    return [note for (note,) in catalog.db.execute(query, [_phrase(term)])]
