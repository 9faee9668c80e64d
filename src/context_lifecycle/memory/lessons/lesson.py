"""Replaying the ledger: each lesson's status, weight and layer at a given time. No I/O."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from typing import Literal

from context_lifecycle.memory.lessons.content import Content, content_from
from context_lifecycle.memory.lessons.ledger import DAY_SECONDS, Row, seconds_of

Signal = Literal["reused", "accepted", "held", "faster", "clean", "failed"]
Decision = Literal["adopt", "reject", "defer"]

POINTS = {"reused": 2, "accepted": 1, "held": 3, "faster": 2, "clean": 2, "failed": -3}
DECAY, DECAY_DAYS = 0.95, 30
KEY_WEIGHT = 10
MAX_KEY, MAX_RECENT = 5, 10
DISTILLER = "distiller"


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
    """By id, oldest first. `present` are the ids whose notes have not been deleted."""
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
    """Among equals, the one that was used or added last."""
    return sorted(lessons, key=lambda lesson: (lesson.weight, lesson.used_at))[::-1]


def _assign_layers(active: Sequence[Lesson]) -> None:
    for lesson in heaviest_first(active)[:MAX_KEY]:
        lesson.is_key = lesson.weight >= KEY_WEIGHT
    others = sorted((each for each in active if not each.is_key), key=lambda each: each.used_at)
    for lesson in others[:-MAX_RECENT]:
        lesson.is_crowded_out = True
