"""One note, read as Claude Code, Obsidian or a person left it."""

from __future__ import annotations

import codecs
import datetime
import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from context_lifecycle.errors import InvalidFile
from context_lifecycle.memory.notes.frontmatter import read_yaml, repaired, salvaged
from context_lifecycle.memory.notes.vocabulary import fold
from context_lifecycle.record import Record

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
        """The first of these fields that is filled in, as one line."""
        fields = self.fields
        return next(filter(None, (_as_line(fields.get(key, "")) for key in keys)), "")

    def entries(self, *keys: str) -> list[str]:
        """These fields as one list, whether typed as a list, as `a; b` or as `[[a]]`."""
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
    """The ISO date that a year-first date or time falls on; empty for anything else."""
    parts = re.match(r"(\d{4})[-/.年]?(\d\d?+)[-/.月]?(\d\d?)", text)
    try:
        return datetime.date(*map(int, parts.groups())).isoformat() if parts else ""
    except ValueError:
        return ""


def read_note(store: str, path: str) -> Note | None:
    """None when the file is gone. Whatever else is wrong with it is in `flaws`."""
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
