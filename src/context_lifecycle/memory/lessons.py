"""Lessons: what one says, the ledger of decisions about it, and its standing at a given time."""

from __future__ import annotations

import json
import os
import re
import time
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from datetime import date, datetime, timedelta
from typing import Any, Literal

from context_lifecycle.config.paths import LEDGER_NAME, SessionPaths
from context_lifecycle.errors import InvalidFile, UsageError
from context_lifecycle.io.clock import DAY_SECONDS
from context_lifecycle.io.files import read_bytes
from context_lifecycle.memory.note import Note, declare_union, file_in, refuse_unfit_text
from context_lifecycle.memory.vocabulary import name_key
from context_lifecycle.record import Record
from context_lifecycle.session.events import read_events
from context_lifecycle.spend.days import day_of
from context_lifecycle.text import timestamp

GENERAL = "general"  # the role of a lesson that names none
MAX_TEXT_CHARACTERS = 600
MAX_FIELD_CHARACTERS = 300
MAX_ENTRIES = 10

_LABELS = {"when": "**When:**", "not_when": "**Not when:**", "benefit": "**Benefit:**"}
_LISTS = ("evidence", "triggers", "tags")

CLOCK_VARIABLE = "CL_LESSON_CLOCK"

Row = dict[str, Any]

LEDGER_FORMAT = 1
# What each kind of row must hold. Rows of other kinds are passed over.
_ROW_FIELDS: dict[str, dict[str, type]] = {
    "add": {"lesson": str, "content": dict, "failed_gates": dict},
    "revise": {"lesson": str, "content": dict},
    "offer": {"lesson": str},
    "decision": {"lesson": str, "decision": str},
    "promote": {"lesson": str},
    "feedback": {"lesson": str, "signal": str},
    "role": {"role": str, "domain": str},
    "recipe": {"role": str, "keywords": list},
    "outcome": {"role": str, "keywords": list, "passed": bool},
    "seal": {"log": str, "day": str, "sha256": str, "sessions": list, "parts": list},
    "distilled": {"log": str},
}

Signal = Literal["reused", "accepted", "held", "faster", "clean", "failed"]
Decision = Literal["adopt", "reject", "defer"]

POINTS = {"reused": 2, "accepted": 1, "held": 3, "faster": 2, "clean": 2, "failed": -3}
DECAY, DECAY_DAYS = 0.95, 30
KEY_WEIGHT = 10
MAX_KEY, MAX_RECENT = 5, 10
DISTILLER = "distiller"


class Content(Record):
    """Each text is one line."""

    text: str = ""
    when: str = ""
    not_when: str = ""
    benefit: str = ""
    source: str = ""
    evidence: Sequence[str] = ()
    triggers: Sequence[str] = ()
    tags: Sequence[str] = ()
    role: str = GENERAL

    @property
    def advice(self) -> tuple[str, str, str]:
        """The part that reaches a model."""
        return self.text, self.when, self.not_when

    @property
    def body(self) -> str:
        parts = [f"{label} {getattr(self, key)}".strip() for key, label in _LABELS.items()]
        return "\n\n".join([self.text, *parts])

    @property
    def metadata(self) -> dict[str, Any]:
        lists = {key: list(getattr(self, key)) or None for key in _LISTS}
        return {"role": self.role, "source": self.source or None, **lists}

    def as_json(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in Content.__annotations__}


def content_from(data: Mapping[str, Any]) -> Content:
    """Tidies a ledger row, or what was typed, into a Content. `a; b` is two triggers."""
    fields: dict[str, Any] = {}
    for key in Content.__annotations__.keys() & data.keys():
        if key not in _LISTS:
            fields[key] = " ".join(str(data[key] or "").split())
        elif isinstance(data[key], list | tuple):
            items = [str(item) for item in data[key]]
            if key != "evidence":
                items = [" ".join(p.split()) for item in items for p in re.split("[;；]", item)]
            fields[key] = tuple(dict.fromkeys(filter(None, items)))
    return Content(**fields)


def as_written(note: Note, recorded: Content) -> Content:
    """Returns what the note says now, where a person may have reworded it."""
    labels = "|".join(map(re.escape, _LABELS.values()))
    # The first line is the lesson's text, even if it looks like a label.
    text, *rest = re.split(f"\n({labels})", note.body.strip())
    said = dict(zip(rest[::2], rest[1::2], strict=True))
    fields = {key: said.get(label, "") for key, label in _LABELS.items()}
    lists = {key: note.entries(key) for key in ("triggers", "tags")}
    return content_from(recorded.as_json() | fields | lists | {"text": text})


def refuse_unfit(content: Content) -> None:
    lists = (content.evidence, content.triggers, content.tags)
    fields = [content.when, content.not_when, content.benefit, content.source, content.role]
    fields += [entry for entries in lists for entry in entries]
    refuse_unfit_text([content.text, *fields])
    if not name_key(content.text) or len(content.text) > MAX_TEXT_CHARACTERS:
        problem = f"A lesson is words, at most {MAX_TEXT_CHARACTERS} characters of them."
        raise UsageError(problem, "say what to do in a sentence or two; cite details as evidence.")
    if (longest := max(fields, key=len))[MAX_FIELD_CHARACTERS:]:
        problem = f"{longest[:40]!r}… is longer than {MAX_FIELD_CHARACTERS} characters."
        raise UsageError(problem, "shorten it.")
    if max(map(len, lists)) > MAX_ENTRIES:
        problem = f"A lesson has at most {MAX_ENTRIES} each of evidence, triggers and tags."
        raise UsageError(problem, "keep the most telling ones.")


# The clock for lessons, sealing and distilling. Leases never read it, so it cannot stretch one.


def now() -> float:
    if not (stated := os.environ.get(CLOCK_VARIABLE, "").strip()):
        return time.time()
    try:
        return seconds_of(stated)
    except ValueError:
        problem = f"{CLOCK_VARIABLE} is {stated[:40]!r}, which is not a time."
        raise UsageError(problem, "unset it, or write it as 2030-01-31T09:00Z.") from None


def seconds_of(stamp: str) -> float:
    return datetime.fromisoformat(stamp).timestamp()


def today() -> str:
    return day_of(now())


def yesterday() -> str:
    return (date.fromisoformat(today()) - timedelta(days=1)).isoformat()


# `ledger.jsonl`: one JSON row for each decision, in the order in which they were made.


class Ledger:
    def __init__(self, store: str) -> None:
        self._store = store
        self.path = os.path.join(store, LEDGER_NAME)
        self.rows: list[Row] = []
        self.damaged_lines: list[int] = []
        data = read_bytes(self.path) or b""
        self._is_torn = bool(data) and not data.endswith(b"\n")
        for number, line in enumerate(data.splitlines(), 1):
            if row := self._parse(line):
                self.rows.append(row)
            elif line.strip():
                self.damaged_lines.append(number)

    def _parse(self, line: bytes) -> Row | None:
        try:
            row: Row = json.loads(line)
            if row["format"] > LEDGER_FORMAT:
                problem = (
                    f"{self.path} is in format {row['format']}; this `cl` reads {LEDGER_FORMAT}."
                )
                raise InvalidFile(problem, "upgrade `cl`.")
            seconds_of(row["at"])
            required = {"by": str, **_ROW_FIELDS.get(row["kind"], {})}
            is_whole = all(isinstance(row[key], kind) for key, kind in required.items())
        except (ValueError, KeyError, TypeError, RecursionError):
            return None
        return row if is_whole else None

    def of_kind(self, *kinds: str) -> list[Row]:
        return [row for row in self.rows if row["kind"] in kinds]

    def append(self, kind: str, by: str, **fields: Any) -> None:
        """The caller has held the store's lock since it read this ledger."""
        row = {"format": LEDGER_FORMAT, "at": timestamp(now()), "kind": kind, "by": by}
        required = _ROW_FIELDS[kind]
        row |= {key: value for key, value in fields.items() if value != "" or key in required}
        line = json.dumps(row, separators=(",", ":"))
        if not self.rows:
            declare_union(self._store)
        with open(file_in(self._store, LEDGER_NAME), "a", encoding="ascii") as file:
            file.write(f"\n{line}\n" if self._is_torn else f"{line}\n")
            file.flush()
            os.fsync(file.fileno())
        self._is_torn = False
        self.rows.append(json.loads(line))


# Who is acting on a lesson, and what that allows.


class Actor(Record):
    kind: str  # person, agent, distiller or automatic
    session: SessionPaths | None = None

    @property
    def is_person(self) -> bool:
        return self.kind == "person"

    @property
    def session_id(self) -> str:
        return self.session.session_id if self.session else ""

    @property
    def may_promote(self) -> bool:
        if self.is_person:
            return True
        events = read_events(self.session.journal) if self.session else []
        validations = [event for event in events if event.event == "validation"]
        return any(e.passed and e.approved_by == "person" for e in validations[-1:])


def actor_in(anchor: str | None, env: Mapping[str, str]) -> Actor:
    from context_lifecycle.session.bindings import in_agent_shell

    if not in_agent_shell(env):
        return Actor(kind="person")
    from context_lifecycle.session.directory import named_session

    return Actor(kind="agent", session=named_session(anchor, env) if anchor else None)


# Replaying the ledger: each lesson's status, weight and layer at a given time. No I/O.


class Lesson:
    def __init__(self, lesson_id: str) -> None:
        self.id = lesson_id
        self.content = Content()
        self.rows: list[Row] = []
        self.added_by = ""
        self.failed_gates: dict[str, str] = {}  # each with its reason
        self.supersedes = ""
        self.superseded_by = ""
        self.decision = ""
        self.decided_by = ""
        self.is_promoted = False
        self.asked_at = 0.0  # when it was last offered or deferred
        self.used_at = 0.0  # when it was last promoted or praised
        self.weight = 0.0
        self.is_key = False
        self.is_crowded_out = False

    @property
    def status(self) -> str:
        if self.superseded_by:
            return "superseded"
        if self.decision == "reject":
            return "rejected"
        if self.failed_gates:
            return "candidate"
        if not self.is_promoted:
            return "provisional"
        return "archived" if self.is_crowded_out else "active"

    @property
    def is_shelved(self) -> bool:
        """Whether its note belongs in the archive."""
        return self.status in ("archived", "superseded", "rejected")

    @property
    def corrects(self) -> str:
        """What it supersedes now. A log must not unseat a lesson, so a distilled one waits."""
        waits = self.added_by == DISTILLER and not self.is_promoted
        return "" if waits or self.failed_gates or self.decision == "reject" else self.supersedes

    def apply(self, row: Row, now: float) -> None:
        self.rows.append(row)
        at = seconds_of(row["at"])
        match row["kind"]:
            case "add":
                self.content, self.added_by = content_from(row["content"]), row["by"]
                self.failed_gates, self.supersedes = row["failed_gates"], row.get("supersedes", "")
                self.decision, self.is_promoted = "", False
            case "revise":
                self.content = content_from(row["content"])
            case "offer":
                self.asked_at = at
            case "decision":
                self.decision, self.decided_by = row["decision"], row["by"]
                self.is_promoted &= self.decision != "reject"
                self.asked_at = at if self.decision == "defer" else self.asked_at
            case "promote" if self.decision == "adopt" and not self.failed_gates:
                self.is_promoted, self.used_at = True, at
            case "feedback":
                points = POINTS.get(row["signal"], 0)
                self.weight += points * DECAY ** (max(now - at, 0) / DAY_SECONDS / DECAY_DAYS)
                self.used_at = at if points > 0 else self.used_at


def is_lesson_id(name: str) -> bool:
    return bool(re.fullmatch(r"l-[0-9a-f]{8}", name))


def replay(rows: Iterable[Row], now: float, present: Container[str]) -> dict[str, Lesson]:
    """Returns the lessons by id, oldest first. `present` are the ids whose notes still exist."""
    lessons: dict[str, Lesson] = {}
    for row in rows:
        name = str(row.get("lesson"))
        if row["kind"] == "add" and is_lesson_id(name):
            lessons.setdefault(name, Lesson(name))
        if name in lessons:
            lessons[name].apply(row, now)
    for lesson in lessons.values():
        lesson.weight = round(lesson.weight, 2) or 0.0  # so that 10 is still 10 a minute later
        if corrected := lessons.get(str(lesson.corrects)):
            corrected.superseded_by = lesson.id
    lessons = {name: lesson for name, lesson in lessons.items() if name in present}
    by_role = defaultdict(list)
    for lesson in lessons.values():
        if lesson.status == "active":
            by_role[lesson.content.role].append(lesson)
    for active in by_role.values():
        _assign_layers(active)
    return lessons


def heaviest_first(lessons: Iterable[Lesson]) -> list[Lesson]:
    """Sorts by weight. Among equals, the one that was used or added last comes first."""
    return sorted(lessons, key=lambda lesson: (lesson.weight, lesson.used_at))[::-1]


def _assign_layers(active: Sequence[Lesson]) -> None:
    for lesson in heaviest_first(active)[:MAX_KEY]:
        lesson.is_key = lesson.weight >= KEY_WEIGHT
    others = sorted((each for each in active if not each.is_key), key=lambda each: each.used_at)
    for lesson in others[:-MAX_RECENT]:
        lesson.is_crowded_out = True
