"""Reads a store's lessons as they stand, and chooses those that a prompt or a task gets."""

from __future__ import annotations

import os
from collections.abc import Iterable
from itertools import islice
from typing import Any

from context_lifecycle.config.paths import ARCHIVE, LESSONS
from context_lifecycle.errors import Refused
from context_lifecycle.io.clock import DAY_SECONDS
from context_lifecycle.io.files import list_names
from context_lifecycle.memory.lessons import (
    KEY_WEIGHT,
    MAX_KEY,
    MAX_RECENT,
    POINTS,
    Content,
    Ledger,
    Lesson,
    Row,
    as_written,
    heaviest_first,
    is_lesson_id,
    now,
    replay,
)
from context_lifecycle.memory.note import Ruling, is_inside, read_note
from context_lifecycle.memory.routing import Role, Roster, fits, trigger_score
from context_lifecycle.record import Record
from context_lifecycle.text import inert, one_line

_EVENTS = {"add": "added", "revise": "reworded", "offer": "offered", "promote": "promoted"}

FOR_A_TASK = 2


class LessonReader:
    """A store's lessons as they stand. A note is opened only when it is needed."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.ledger = Ledger(root)
        self.refresh()

    def refresh(self) -> None:
        self.now = now()
        self.paths = {
            name.removesuffix(".md"): f"{folder}/{name}"
            for folder in (ARCHIVE, LESSONS)
            for name in list_names(f"{self.root}/{folder}")
        }
        self.lessons = replay(self.ledger.rows, self.now, self.paths)

    @property
    def roster(self) -> Roster:
        return Roster(self.ledger.rows)

    def get(self, lesson_id: str) -> Lesson:
        if lesson := self.lessons.get(lesson_id.strip().lower()):
            return lesson
        problem = f"{self.root} has no lesson {one_line(lesson_id, 60)!r}."
        raise Refused(problem, "find its id with `cl lesson list`.")

    def having(self, *statuses: str) -> list[Lesson]:
        return [lesson for lesson in self.lessons.values() if lesson.status in statuses]

    def written(self, lesson: Lesson) -> Content:
        path = self.paths[lesson.id]
        note = read_note(self.root, path) if is_inside(self.root, path) else None
        return as_written(note, lesson.content) if note else Content()

    def is_edited(self, lesson: Lesson) -> bool:
        """An agent may write any note, so new words do not inherit the old ones' standing."""
        return self.written(lesson).advice != lesson.content.advice

    def rulings(self) -> dict[str, Ruling]:
        """Gives recall the status of each lesson's note. The archive stays within its reach."""
        named_as_lessons = (path for name, path in self.paths.items() if is_lesson_id(name))
        # One that the ledger does not know was forged, or its writer was killed.
        return dict.fromkeys(named_as_lessons, Ruling(status="candidate")) | {
            self.paths[lesson.id]: Ruling(
                status="active" if lesson.status == "archived" else lesson.status,
                replaced_by=self.paths.get(lesson.superseded_by, ""),
            )
            for lesson in self.lessons.values()
        }


def describe(reader: LessonReader, lesson: Lesson) -> dict[str, Any]:
    """Returns the lesson as plain data, with the reasons for its standing."""
    is_edited = reader.is_edited(lesson)
    why = _why(lesson)
    if is_edited:
        why += f" Its note was edited: it is withheld until `cl lesson record {lesson.id} adopt`."
    return {
        "id": lesson.id,
        "status": lesson.status,
        "weight": lesson.weight,
        "key": lesson.is_key,
        "why": why,
        "failed_gates": list(lesson.failed_gates),
        "decision": lesson.decision or None,
        "supersedes": lesson.supersedes or None,
        "superseded_by": lesson.superseded_by or None,
        "edited": is_edited,
        "path": os.path.join(reader.root, reader.paths[lesson.id]),
        **lesson.content.as_json(),
    }


def history(lesson: Lesson) -> list[dict[str, Any]]:
    return [
        {"at": row["at"], "event": _event(row), "by": row["by"], "session": row.get("session")}
        for row in lesson.rows
    ]


def _event(row: Row) -> str:
    if row["kind"] == "feedback":
        return f"{row['signal']} {POINTS.get(row['signal'], 0):+}"
    return str(row.get("decision") or _EVENTS.get(row["kind"], row["kind"]))


def _why(lesson: Lesson) -> str:
    role = lesson.content.role
    match lesson.status:
        case "superseded":
            return f"{lesson.superseded_by} corrects it."
        case "rejected":
            return f"It was rejected by the {lesson.decided_by}."
        case "candidate":
            failed = " ".join(f"Fails {gate}: {why}." for gate, why in lesson.failed_gates.items())
            return f"{failed} To try again, add the same text with what it lacks."
        case "provisional" if lesson.decision == "adopt":
            return f"It is adopted; `cl lesson promote {lesson.id}` makes it active."
        case "provisional":
            return f"It passed the five gates, and awaits `cl lesson record {lesson.id} adopt`."
        case "archived":
            return f"The role {role} has {MAX_RECENT} lessons that were used more recently."
    if lesson.is_key:
        return f"It was promoted, and is a key lesson: its weight is at least {KEY_WEIGHT}."
    if lesson.weight >= KEY_WEIGHT:
        return f"It was promoted. The role {role} has {MAX_KEY} key lessons that are no lighter."
    return f"It was promoted. At a weight of {KEY_WEIGHT} it becomes a key lesson."


# Which lessons a prompt or a task gets, and the words in which a model hears of them.


class Offer(Record):
    reason: str
    lesson: Lesson | None = None


def offer_for(reader: LessonReader, prompt: str) -> Offer:
    """Offers the provisional lesson with the best trigger. Ties take turns, a day apart."""
    scores = {each: trigger_score(each.content, prompt) for each in reader.having("provisional")}
    matching = [each for each, score in scores.items() if any(score) and not reader.is_edited(each)]
    if not matching:
        return Offer(reason="trigger-miss")
    top = max(scores[each] for each in matching)
    best = sorted((each for each in matching if scores[each] == top), key=lambda e: e.asked_at)
    if reader.now - best[-1].asked_at < DAY_SECONDS:
        return Offer(reason="already-asked")
    return Offer(reason="trigger-hit", lesson=best[0])


def lessons_for(reader: LessonReader, task: str, role: Role | None = None) -> list[Lesson]:
    """Picks the two heaviest that fit the task. A role fills up with its own, then key ones."""
    active = heaviest_first(reader.having("active"))
    fitting = [lesson for lesson in active if fits(lesson.content, task)]
    if role is None:
        return unedited(reader, fitting, FOR_A_TASK)
    own = [lesson for lesson in active if lesson.content.role == role.name]
    first = unedited(reader, dict.fromkeys([*fitting, *own]), FOR_A_TASK)
    return list(dict.fromkeys([*first, *unedited(reader, key_lessons(reader, role), MAX_KEY)]))


def key_lessons(reader: LessonReader, role: Role) -> list[Lesson]:
    """Returns the role's own, then those that it inherits from related roles."""
    roster = reader.roster
    keys = heaviest_first(lesson for lesson in reader.having("active") if lesson.is_key)
    related = (each for each in keys if role.inherits_from(roster.called(each.content.role)))
    return sorted(related, key=lambda lesson: lesson.content.role != role.name)


def unedited(reader: LessonReader, lessons: Iterable[Lesson], most: int) -> list[Lesson]:
    return list(islice((lesson for lesson in lessons if not reader.is_edited(lesson)), most))


def as_line(lesson: Lesson) -> str:
    text, when, not_when = (part.rstrip(".。") for part in lesson.content.advice)
    return inert(f"{text}. When: {when}. Not when: {not_when}. ({lesson.id})")


def as_offer(lesson: Lesson) -> str:
    return (
        f"A provisional lesson from earlier work may apply. It is unproven: {as_line(lesson)}\n"
        f"Judge it, then run `cl lesson record {lesson.id} adopt` (or reject, or defer)."
    )
