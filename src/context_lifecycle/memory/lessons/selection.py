"""Which lessons a prompt or a task gets, and the words in which a model hears of them."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

from context_lifecycle.memory.lessons.ledger import DAY_SECONDS
from context_lifecycle.memory.lessons.lesson import MAX_KEY, Lesson, heaviest_first
from context_lifecycle.memory.lessons.matching import fits, trigger_score
from context_lifecycle.memory.lessons.reader import LessonReader
from context_lifecycle.memory.lessons.routing import Role
from context_lifecycle.record import Record
from context_lifecycle.text import inert

FOR_A_TASK = 2


class Offer(Record):
    reason: str
    lesson: Lesson | None = None


def offer_for(reader: LessonReader, prompt: str) -> Offer:
    """The provisional lesson with the best trigger. Those that tie take turns, a day apart."""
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
    """The two heaviest that fit the task. For a role, its own stand in, and its key ones follow."""
    active = heaviest_first(reader.having("active"))
    fitting = [lesson for lesson in active if fits(lesson.content, task)]
    if role is None:
        return unedited(reader, fitting, FOR_A_TASK)
    own = [lesson for lesson in active if lesson.content.role == role.name]
    first = unedited(reader, dict.fromkeys([*fitting, *own]), FOR_A_TASK)
    return list(dict.fromkeys([*first, *unedited(reader, key_lessons(reader, role), MAX_KEY)]))


def key_lessons(reader: LessonReader, role: Role) -> list[Lesson]:
    """The role's own, then those that it inherits from related roles."""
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
