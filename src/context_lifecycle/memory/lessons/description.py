"""A lesson as plain data, with the reasons for its standing."""

from __future__ import annotations

import os
from typing import Any

from context_lifecycle.memory.lessons.ledger import Row
from context_lifecycle.memory.lessons.lesson import KEY_WEIGHT, MAX_KEY, MAX_RECENT, POINTS, Lesson
from context_lifecycle.memory.lessons.reader import LessonReader

_EVENTS = {"add": "added", "revise": "reworded", "offer": "offered", "promote": "promoted"}


def describe(reader: LessonReader, lesson: Lesson) -> dict[str, Any]:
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
