"""Notes as Claude Code, Obsidian or a person left them: which files they are, and which hold."""

from __future__ import annotations

import codecs
import datetime
import hashlib
import json
import os
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

from context_lifecycle.config.paths import ARCHIVE, INDEX_NAME, LEDGER_NAME, LESSONS, LOGS
from context_lifecycle.errors import InvalidFile, Refused, UsageError
from context_lifecycle.io.files import read_bytes, write_atomic
from context_lifecycle.io.yaml_text import YamlDocument, to_yaml
from context_lifecycle.memory.vocabulary import fold, name_words, slug
from context_lifecycle.record import Record
from context_lifecycle.secrets import find_secret
from context_lifecycle.text import one_line

_KEY_LINE = re.compile(r"\s*([\w-]+)\s*[:：](.*)")
_ENTRY_START = re.compile(r"^(?=[^\s-])", re.MULTILINE)
_ITEM_START = re.compile(r"^(?=\S)", re.MULTILINE)
_WITH_VALUE = re.compile(r"([\w-]+ *:|-)[ \t]+(\S.*)", re.DOTALL)
_MOST_LEVELS = 4

NoteType = Literal["user", "feedback", "project", "reference"]
STARTS_KEYS = ("valid_from",)
ENDS_KEYS = ("invalid_at", "expires", "expires_at", "valid_until")
STALE_DAYS = 180
MAX_NOTE_BYTES = 1_000_000
MAX_FRONTMATTER_CHARACTERS = 50_000

_FRONTMATTER = re.compile(
    r"\s*---[ \t]*\n(?:---\n(?=[a-z_]+:))?"  # pasted YAML may bring a `---` of its own
    r"(.*?)^(?:---|\.\.\.)[ \t]*$\n?",
    re.DOTALL | re.MULTILINE,
)

_UNLISTED_FOLDERS = (f"{LESSONS}/", f"{ARCHIVE}/", f"{LOGS}/")  # recalled, but not in MEMORY.md

ATTRIBUTES = ".gitattributes"
_UNION_RULES = (f"/{LEDGER_NAME} merge=union", f"{INDEX_NAME} merge=union")

CURRENT = "current"
RETIRED = ("superseded", "rejected", "expired", "retired", "deprecated", "archived")

MAX_NAME_BYTES = 200
MAX_DESCRIPTION_CHARACTERS = 1_000


# Reading frontmatter as people type it, which is often not quite YAML.


def read_yaml(text: str, path: str = "") -> dict[str, Any]:
    data = _parsed(text, path)
    if data is not None and not isinstance(data, dict):
        raise InvalidFile("its frontmatter is not a mapping.", "write it as `key: value` lines.")
    return data or {}


def _parsed(text: str, path: str = "") -> Any:

    return YamlDocument(text, path).data


def _parses(text: str) -> bool:
    try:
        _parsed(text)
    except InvalidFile:
        return False
    return True


def frontmatter_entries(header: str) -> list[str]:
    """Returns each top-level key, with the lines below it."""
    return _ENTRY_START.split(header)


def repaired(header: str) -> str:
    """Returns valid YAML that says all that was typed, such as `Rule: one coat`, or nothing."""
    if re.search(r"&([\w-]+)\s(?s:.*)\*\1\b", header):  # its entries depend on each other
        return ""
    spaced = re.sub(r"(?m)^[ \t]+", lambda indent: indent[0].expandtabs(2), header)
    text = "".join(_quoted(entry, _MOST_LEVELS) for entry in frontmatter_entries(spaced))
    return text if _parses(text) and isinstance(_parsed(text), dict) else ""


def _quoted(entry: str, levels: int) -> str:
    if not levels or _parses(entry):
        return entry
    if pair := _WITH_VALUE.fullmatch(entry):
        comments = re.findall(r"(?m)^#.*\n", entry)
        value = " ".join(re.sub(r"(?m)^#.*\n", "", pair[2]).split())
        value = value[1:-1] if value[0] in "\"'" and value[1:].endswith(value[0]) else value
        return f"{pair[1]} {json.dumps(value, ensure_ascii=False)}\n{''.join(comments)}"
    key, newline, below = entry.partition("\n")
    parts = (_quoted(part, levels - 1) for part in _ITEM_START.split(textwrap.dedent(below)))
    return key + newline + textwrap.indent("".join(parts), "  ")


def salvaged(header: str) -> dict[str, Any]:
    """Reads broken YAML line by line, since a note that is marked superseded must stay so."""
    fields: dict[str, Any] = {}
    key = ""
    for line in header.splitlines():
        if pair := _KEY_LINE.match(line):
            key, value = pair[1], pair[2].strip().strip("\"'")
            is_list = value.startswith("[") and value.endswith("]")
            items = [item.strip(" \"'[]") for item in value.split(",")]
            if not (key in fields and line[0].isspace()):  # as an `author` has a `name` too
                fields[key] = items if is_list else value or []
        elif line.strip().startswith("- ") and isinstance(fields.get(key), list):
            fields[key].append(line.strip()[2:].strip(" \"'"))
    return fields


# Reading a note.


class Flaw(Record):
    """Something that `cl memory check` reports. `kind` is stable, for programs."""

    kind: str
    problem: str
    fix: str


class Note(Record):
    path: str  # relative to the store
    sha256: str
    body: str
    frontmatter: Mapping[str, Any]
    frontmatter_text: str = ""
    repaired_text: str = ""  # of broken YAML that needed only quotes
    flaws: tuple[Flaw, ...] = ()

    @property
    def fields(self) -> dict[str, Any]:
        """Top-level keys and those under `metadata`, where Claude Code moves them."""
        nested = self.frontmatter.get("metadata")
        pairs = [*self.frontmatter.items(), *(nested.items() if isinstance(nested, dict) else ())]
        pairs += [pair for pair in self.frontmatter.items() if pair[0] in ("name", "description")]
        return {str(key).lower(): value for key, value in pairs if value not in (None, "")}

    def text(self, *keys: str) -> str:
        """Returns the first of these fields that is filled in, as one line."""
        fields = self.fields
        return next(filter(None, (_as_line(fields.get(key, "")) for key in keys)), "")

    def entries(self, *keys: str) -> list[str]:
        """Returns these fields as one list, whether typed as a list, as `a; b` or as `[[a]]`."""
        fields = self.fields
        found = (entry for key in keys for entry in _as_entries(fields.get(key)))
        return list(dict.fromkeys(filter(None, found)))

    @property
    def name(self) -> str:
        return self.text("name", "title") or stem(self.path)

    @property
    def description(self) -> str:
        return self.text("description")

    @property
    def type(self) -> str:
        return fold(self.text("type")).rstrip(".")

    @property
    def aliases(self) -> list[str]:
        return self.entries("aliases", "alias")

    @property
    def supersedes(self) -> list[str]:
        return self.entries("supersedes")

    def flaw(self, *kinds: str) -> Flaw | None:
        return next((flaw for flaw in self.flaws if flaw.kind in kinds), None)


def stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def as_day(text: str) -> str:
    """Returns the ISO date that a year-first date or time falls on; empty for anything else."""
    parts = re.match(r"(\d{4})[-/.年]?(\d\d?+)[-/.月]?(\d\d?)", text)
    try:
        return datetime.date(*map(int, parts.groups())).isoformat() if parts else ""
    except ValueError:
        return ""


def read_note(store: str, path: str) -> Note | None:
    """Returns None when the file is gone. Whatever else is wrong with it is in `flaws`."""
    try:
        with open(os.path.join(store, path), "rb") as file:
            data = file.read(MAX_NOTE_BYTES + 1)
            digest = hashlib.sha256(data)
            while rest := file.read(MAX_NOTE_BYTES):
                digest.update(rest)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        flaw = Flaw(kind="unreadable", problem=f"{error.strerror}.", fix="make the file readable.")
        return Note(path=path, sha256="", body="", frontmatter={}, flaws=(flaw,))
    return parse_note(path, data).replace(sha256=digest.hexdigest())


def parse_note(path: str, data: bytes) -> Note:
    text = re.sub(r"\r+\n?", "\n", data[:MAX_NOTE_BYTES].decode("utf-8-sig", "replace"))
    flaws = list(_byte_flaws(data, text))
    frontmatter: dict[str, Any] = {}
    header = valid = ""
    if fenced := _FRONTMATTER.match(text[:MAX_FRONTMATTER_CHARACTERS]):
        header, body = fenced[1], text[fenced.end() :]
        try:
            frontmatter = read_yaml("\n" * text.count("\n", 0, fenced.start(1)) + header, path)
        except InvalidFile as error:
            problem = re.sub(rf"^{re.escape(path)}:(\d+)", r"line \1", error.problem)
            flaws.append(Flaw(kind="broken-yaml", problem=problem, fix=error.fix))
            valid = repaired(header)
            frontmatter = read_yaml(valid) if valid else salvaged(header)
    elif re.match(r"\s*---[ \t]*\n[\w-]+:", text):
        problem = f"its frontmatter does not end within {MAX_FRONTMATTER_CHARACTERS:,} characters."
        flaws.append(Flaw(kind="broken-yaml", problem=problem, fix="close it with a `---` line."))
        frontmatter, body = salvaged(text.strip().partition("\n\n")[0]), text
    else:
        fix = "begin it with `---`, `name:`, `description:` and `---` lines."
        flaws.append(Flaw(kind="no-frontmatter", problem="it has no frontmatter.", fix=fix))
        body = text
    note = Note(
        path=path,
        sha256=hashlib.sha256(data).hexdigest(),
        body=body.strip("\n"),
        frontmatter=frontmatter,
        frontmatter_text=header,
        repaired_text=valid,
    )
    return note.replace(flaws=(*flaws, *_date_flaws(note)))


def _date_flaws(note: Note) -> Iterator[Flaw]:
    for key in (*STARTS_KEYS, *ENDS_KEYS):
        if (text := note.text(key)) and not as_day(text) and text.lower() != "never":
            problem = f"its {key}, {text[:40]!r}, is not a date and has no effect."
            yield Flaw(kind="bad-date", problem=problem, fix="write it as YYYY-MM-DD.")


def _byte_flaws(data: bytes, text: str) -> Iterator[Flaw]:
    if len(data) > MAX_NOTE_BYTES:
        problem = f"only its first {MAX_NOTE_BYTES:,} bytes are searched."
        yield Flaw(kind="too-large", problem=problem, fix="split it into several notes.")
    elif "\0" in text or text.count("\ufffd") > data.count("\ufffd".encode()):
        yield Flaw(kind="encoding", problem="it is not UTF-8 text.", fix="save it as UTF-8.")
    if data.startswith(codecs.BOM_UTF8):
        yield Flaw(kind="bom", problem="it starts with a BOM.", fix="save it as UTF-8 with no BOM.")
    if b"\r" in data:
        yield Flaw(kind="crlf", problem="it has CRLF line ends.", fix="save it with LF line ends.")


def _as_line(value: Any) -> str:
    text = ", ".join(_as_entries(value)) if isinstance(value, list | dict) else str(value)
    return " ".join(text.encode("utf-8", "replace").decode().split()).strip("“”‘’")


def _as_entries(value: Any) -> list[str]:
    if isinstance(value, dict):
        return [f"{_as_line(key)}: {_as_line(item)}" for key, item in value.items()]
    if isinstance(value, list):
        items = [_as_line(item) for item in value if item is not None]
    else:
        items = re.split("[;；,，]", "" if value is None else _as_line(value))
    return [re.sub(r"^\[\[([^|\]]*).*\]\]$", r"\1", item.strip()) for item in items]


# Writing a note. Frontmatter that did not change keeps its spelling and its comments.


def render_note(frontmatter: Mapping[str, Any], body: str, old_frontmatter: str = "") -> str:
    header = _respell(frontmatter, old_frontmatter)
    if _parsed_entry(header) != frontmatter:  # anchors or a flow mapping tie the entries together
        header = to_yaml(dict(frontmatter))
    return f"---\n{header}---\n" + (f"\n{body}\n" if body else "")


def _respell(frontmatter: Mapping[str, Any], old: str) -> str:
    pending, parts = dict(frontmatter), []
    for entry in frontmatter_entries(old):
        before = _parsed_entry(entry)
        after = {key: pending.pop(key) for key in before if key in pending}
        parts.append(entry if after == before else to_yaml(after) if after else "")
    return "".join(parts) + (to_yaml(pending) if pending else "")


def _parsed_entry(text: str) -> dict[str, Any]:
    try:
        return read_yaml(text)
    except InvalidFile:
        return {}


# Which files belong to a store, and which of them are notes.


def is_listed(path: str) -> bool:
    return not path.startswith(_UNLISTED_FOLDERS)


def is_inside(store: str, path: str) -> bool:
    """Tells whether a path relative to the store stays in it, symlinks and `..` resolved."""
    root = os.path.join(os.path.realpath(store), "")
    return "\0" not in path and os.path.realpath(os.path.join(root, path)).startswith(root)


def file_in(store: str, path: str) -> str:
    """Returns the absolute path of one of the store's files."""
    if not is_inside(store, path):
        problem = f"{os.path.join(store, path)} leads outside the store."
        raise Refused(problem, "replace the link with a real file or folder.")
    return os.path.join(store, path)


def store_files(store: str, prefix: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yields each visible file's relative path. A link out could name any private file."""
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


def declare_union(store: str) -> None:
    """Each clone writes the same bytes, so that this file does not conflict either."""
    add_lines(file_in(store, ATTRIBUTES), _UNION_RULES)


def add_lines(path: str, lines: tuple[str, ...]) -> None:
    text = (read_bytes(path) or b"").decode("utf-8", "surrogateescape")
    if lacking := [line for line in lines if line not in text.splitlines()]:
        gap = "\n" if text and not text.endswith("\n") else ""
        write_atomic(path, text + gap + "".join(f"{line}\n" for line in lacking))


# Which notes may be an answer today, and what replaced the others. No I/O.


class Ruling(Record):
    """A note's status, and the path of the note that replaces it."""

    status: str
    replaced_by: str = ""

    @property
    def is_retired(self) -> bool:
        return self.status in (*RETIRED, "pending", "candidate")  # not yet valid; failed a gate


class Lifespan(Record):
    """What a note's frontmatter says about its own life. Days are ISO dates."""

    status: str = ""
    starts: str = ""
    ends: str = ""
    supersedes: tuple[str, ...] = ()
    superseded_by: str = ""


def lifespan_of(note: Note) -> Lifespan:
    status = next(iter(name_words(note.text("status"))), "")  # as in `Superseded (see below).`
    return Lifespan(
        status=status if status in RETIRED else "",
        starts=as_day(note.text(*STARTS_KEYS)),
        ends=as_day(note.text(*ENDS_KEYS)),
        supersedes=tuple(note.supersedes),
        superseded_by=next(iter(note.entries("superseded_by")), ""),
    )


class Validity:
    def __init__(
        self,
        lifespans: Mapping[str, Lifespan],
        paths_named: Callable[[str], Iterable[str]],
        today: str,
        rulings: Mapping[str, Ruling],
    ) -> None:
        """`rulings` come from outside the notes, by path, and outrank any frontmatter."""
        own = {path: _own_status(said, today) for path, said in lifespans.items()}
        own |= {path: ruling.status for path, ruling in rulings.items()}
        self._rulings = {path: Ruling(status=status) for path, status in own.items()}
        for path, said in sorted(lifespans.items()):
            if said.superseded_by:
                successor = next((p for p in paths_named(said.superseded_by) if p != path), "")
                self._rulings[path] = Ruling(status="superseded", replaced_by=successor)
            if own[path] not in ("rejected", "pending"):  # such a correction corrects nothing
                for old in {p for name in said.supersedes for p in paths_named(name)} - {path}:
                    self._rulings[old] = Ruling(status="superseded", replaced_by=path)
        self._rulings |= rulings

    def of(self, path: str) -> Ruling:
        return self._rulings.get(path) or Ruling(status=CURRENT)

    def is_current(self, path: str) -> bool:
        return not self.of(path).is_retired

    def chain(self, path: str) -> list[str]:
        """Returns the note, then each note that replaced the one before."""
        chain = [path]
        while (successor := self.of(chain[-1]).replaced_by) and successor not in chain:
            chain.append(successor)
        return chain

    def answer_for(self, path: str) -> str | None:
        """Returns the note itself or its latest replacement; None when neither is current."""
        if path not in self._rulings:
            return path
        latest = self.chain(path)[-1]
        return latest if self.is_current(latest) else None


def _own_status(lifespan: Lifespan, today: str) -> str:
    if lifespan.status:
        return lifespan.status
    if lifespan.ends and lifespan.ends <= today:
        return "expired"
    return "pending" if lifespan.starts > today else CURRENT


def refuse_unfit_text(texts: Sequence[str]) -> None:
    if kind := next(filter(None, map(find_secret, texts)), None):
        fix = "leave the value out, and say where it is kept, such as an environment variable."
        raise Refused(f"The note was not saved: it holds a secret ({kind}).", fix)
    if re.search("[\ud800-\udfff]", "".join(texts)):
        raise UsageError("The note holds bytes that are not UTF-8 text.", "convert it to UTF-8.")


def refuse_unfit_note(name: str, description: str, texts: Sequence[str]) -> None:
    refuse_unfit_text([name, description, *texts])
    if re.search(r"[/\\\0]|^\s*[.~]", name) or slug(name) in ("", stem(INDEX_NAME).lower()):
        problem = f"{one_line(name)!r} cannot name a note."
        raise UsageError(problem, "use a few words, such as run-migrations-first, and no path.")
    if len(slug(name).encode()) > MAX_NAME_BYTES:
        raise UsageError(f"The name is longer than {MAX_NAME_BYTES} bytes.", "shorten it.")
    if not 0 < len(description) <= MAX_DESCRIPTION_CHARACTERS:
        problem = f"The description must have 1 to {MAX_DESCRIPTION_CHARACTERS:,} characters."
        raise UsageError(problem, "say in a line when the note matters; the rest is its body.")
