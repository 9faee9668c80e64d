"""What is wrong with a store: in a note, between notes, or in its index."""

from __future__ import annotations

import datetime
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from context_lifecycle.config.paths import INDEX_NAME
from context_lifecycle.io.files import read_bytes
from context_lifecycle.memory import note_store
from context_lifecycle.memory.catalog import Catalog, consult, store_source
from context_lifecycle.memory.note import STALE_DAYS, Flaw, Note, as_day, is_listed, store_files
from context_lifecycle.memory.note_store import Store
from context_lifecycle.memory.recall import AliasMap, all_aliases, read_alias_map
from context_lifecycle.memory.vocabulary import name_key
from context_lifecycle.secrets import find_secret

_SECOND_BLOCK = re.compile(r"\s*---[ \t]*\n(.*?)^---", re.DOTALL | re.MULTILINE)
_ESCAPE = re.compile(r"\\(?:u\w{4}|U\w{8}|x\w\w|.)")

_FIX_INDEX = "run `cl memory check --fix`."

Findings = Iterator[tuple[str, Flaw]]  # each with the path that it is about


def hidden_text(note: Note) -> Iterator[Flaw]:
    """Finds a name or a description that was typed, and is not what gets read."""
    if note.flaw("broken-yaml"):  # which is the reason, and is reported
        return
    for key in ("name", "description"):
        read = note.text(key)
        for typed, why, fix in _typed(note, key):
            if not _words(_ESCAPE.sub(" ", typed)) <= _words(f"{read} {_ESCAPE.sub(' ', read)}"):
                shown = f"is read as {read[:60]!r}" if read else "is not read"
                yield Flaw(kind="hidden", problem=f"its {key} {shown}: {why}.", fix=fix)
                break


def _typed(note: Note, key: str) -> Iterator[tuple[str, str, str]]:
    """Yields each place where it is written, with what would hide it there and the fix for that."""
    header, line = note.frontmatter_text, rf"""(?im)^( *)["']?{key}["']? *:(.*)"""
    margin = min((len(m[1]) for m in re.finditer(r"(?m)^( *)[^\s#]", header)), default=0)
    own = [found[2].strip() for found in re.finditer(line, header) if len(found[1]) == margin]
    for value in own:
        if len(own) > 1:
            yield value, "it is given twice", "keep one of the two."
        elif not re.match(r"""["']|[|>][\d+-]*(\s|$)""", value):
            why = "YAML takes ` #` for a comment" if "#" in value else "YAML takes it for syntax"
            yield value, why, "put it in double quotes."
    nested = note.frontmatter.get("metadata")
    if isinstance(nested, dict) and isinstance(nested.get(key), str):
        yield nested[key], "`metadata` gives another", "keep one of the two."
    if key == "description" and not note.description:
        for found in re.finditer(line, header):
            yield found[2], "it is indented under another key", "move it to the start of its line."
    second = _SECOND_BLOCK.match(note.body)
    for found in re.finditer(line, second[1] if second else ""):
        yield found[2], "another is in a second frontmatter block", "join the two blocks."


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


def check(store: Store, stale_days: int = STALE_DAYS) -> list[tuple[str, Flaw]]:
    notes = store.notes()
    return consult(store_source(store.root), lambda c: _Check(store, c).findings(notes, stale_days))


def mend_index(store: Store, *, adds_orphans: bool = True) -> None:
    """Leaves one line for each note, and none for those that are gone or no longer current."""

    def mend(catalog: Catalog) -> None:
        checked = _Check(store, catalog)
        dead = [path for path, _ in checked.dead_entries(INDEX_NAME)]
        paths = [
            *note_store.repeated_entries(store.index()),
            *(checked.orphans() if adds_orphans else ()),
        ]
        listed = [entry for path in paths if path not in dead for entry in catalog.entries(path)]
        store.update_index(listed, dead)

    with store.locked():
        store.create()
        consult(store_source(store.root), mend)


class _Check:
    def __init__(self, store: Store, catalog: Catalog) -> None:
        self.root, self.catalog, self.validity = store.root, catalog, catalog.validity
        files = [path for path, _ in store_files(self.root)]
        self.indexes = {
            path: (read_bytes(store.file(path)) or b"").decode("utf-8-sig", "replace")
            for path in files
            if os.path.basename(path) == INDEX_NAME
        }
        self.alias_map = read_alias_map(self.root)
        self.aliases = all_aliases(catalog, self.alias_map)
        self.link_names = {name_key(os.path.basename(path)) for path in files}
        self.link_names |= {name_key(alias.text) for alias in self.aliases}

    def findings(self, notes: list[Note], stale_days: int) -> list[tuple[str, Flaw]]:
        found = [*self.in_indexes(), *self.clashes(), *self.in_alias_map(self.alias_map)]
        for note in notes:
            flaws = [*note.flaws, *hidden_text(note), *_in_text(note), *self.links(note)]
            flaws += self.age(note, stale_days)
            found += [(note.path, flaw) for flaw in flaws]
        return sorted(found, key=lambda pair: pair[0])

    def linked_from(self, path: str, text: str) -> list[str]:
        folder = os.path.dirname(path)
        return [os.path.normpath(os.path.join(folder, to)) for to in note_store.file_links(text)]

    def exists(self, path: str) -> bool:
        return any(os.path.exists(os.path.join(self.root, path + end)) for end in ("", ".md"))

    def orphans(self) -> list[str]:
        listed: set[str] = set()
        for path, text in self.indexes.items():
            listed.update(self.linked_from(path, text))
            listed.update(*map(self.catalog.paths_named, note_store.wiki_links(text)))
        paths = sorted(self.catalog.ids.keys() - listed)
        return [path for path in paths if is_listed(path) and self.validity.is_current(path)]

    def dead_entries(self, index: str) -> Findings:
        for path in self.linked_from(index, self.indexes.get(index, "")):
            if not self.exists(path):
                problem = f"it links to {path}, which does not exist."
                yield path, Flaw(kind="broken-link", problem=problem, fix=_FIX_INDEX)
            elif not self.validity.is_current(path):
                problem = f"it lists {path}, which is {self.validity.of(path).status}."
                yield path, Flaw(kind="stale", problem=problem, fix=_FIX_INDEX)

    def in_indexes(self) -> Findings:
        for index, text in self.indexes.items():
            yield from ((index, flaw) for _, flaw in self.dead_entries(index))
            yield from ((index, flaw) for flaw in self.wiki_flaws(note_store.wiki_links(text)))
            if problem := note_store.size_problem(text):
                fix = "merge notes, shorten their lines, or move some to archive/."
                yield index, Flaw(kind="index-size", problem=problem, fix=fix)
        orphans, problem = self.orphans(), f"{INDEX_NAME} does not list this orphan."
        if orphans and not self.indexes:  # a vault: say so once, not for every page
            orphans, problem = [INDEX_NAME], "there is none, so every note is an orphan."
        for path in orphans:
            yield path, Flaw(kind="orphan", problem=problem, fix=_FIX_INDEX)

    def clashes(self) -> Findings:
        claims: dict[str, dict[str, str]] = defaultdict(dict)
        for alias in self.aliases:
            if alias.key and (answer := self.validity.answer_for(alias.path)):
                claims[alias.key].setdefault(answer, alias.text)
        for claim in claims.values():
            first, *others = sorted(claim)
            if others:
                problem = f"its name or alias {claim[first]!r} also leads to {', '.join(others)}."
                fix = "keep it on one note, or let one supersede the other."
                yield first, Flaw(kind="alias-clash", problem=problem, fix=fix)

    def in_alias_map(self, alias_map: AliasMap) -> Findings:
        for line in alias_map.bad_lines:
            problem, fix = (
                f"line {line} is not a row.",
                "write `id|alias;alias|path|anchor`, in UTF-8.",
            )
            yield alias_map.path, Flaw(kind="alias-map", problem=problem, fix=fix)
        for path in sorted({alias.path for alias in alias_map.aliases} - self.catalog.ids.keys()):
            problem, fix = f"{path} is not a note in the store.", "correct or remove its row."
            yield alias_map.path, Flaw(kind="broken-link", problem=problem, fix=fix)

    def links(self, note: Note) -> Iterator[Flaw]:
        # Other links name the project's files, which do not lie beside the note.
        for path in self.linked_from(note.path, note.body):
            if path.endswith(".md") and not self.exists(path):
                problem = f"it links to {path}, which does not exist."
                yield Flaw(kind="broken-link", problem=problem, fix="correct or remove the link.")
        named = [*note_store.wiki_links(note.body), *note.entries("supersedes", "superseded_by")]
        yield from self.wiki_flaws(named)
        chain = self.validity.chain(note.path)
        if self.validity.of(chain[-1]).replaced_by == note.path:
            problem = f"{' and '.join(chain)} supersede each other, so none is recalled."
            yield Flaw(kind="circular", problem=problem, fix="remove `supersedes` from one.")

    def wiki_flaws(self, names: Iterable[str]) -> Iterator[Flaw]:
        for name in dict.fromkeys(names):
            if name_key(os.path.basename(name)) not in self.link_names:
                problem = f"it refers to {name!r}, and no note has that name."
                yield Flaw(kind="broken-link", problem=problem, fix="correct or remove the link.")

    def age(self, note: Note, stale_days: int) -> Iterator[Flaw]:
        if not is_listed(note.path):
            return
        if self.validity.of(note.path).status == "expired":
            fix = "move its end date, or move the note to archive/."
            yield Flaw(kind="stale", problem="it has expired.", fix=fix)
        elif self.validity.is_current(note.path):
            stated = max(as_day(note.text(key)) for key in ("modified", "updated", "verified_at"))
            written = datetime.date.fromtimestamp(os.stat(f"{self.root}/{note.path}").st_mtime)
            day = datetime.date.fromisoformat(stated) if stated else written
            if (datetime.date.today() - day).days > stale_days:
                fix = "if it still holds, set `verified_at` to today; else supersede it."
                yield Flaw(kind="stale", problem=f"it was last touched on {day}.", fix=fix)


def _in_text(note: Note) -> Iterator[Flaw]:
    text = f"{note.frontmatter_text}\n{note.body}"
    if kind := find_secret(text):
        yield Flaw(kind="secret", problem=f"it holds {kind}.", fix="remove it, and rotate it.")
    if "\n<<<<<<< " in text and "\n>>>>>>> " in text:
        yield Flaw(kind="conflict", problem="it holds a merge conflict.", fix="keep one side.")
