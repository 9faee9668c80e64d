"""One agent at work: which lessons it hears, and what its outcome does to their weights.

Lessons are a convenience, so nothing here fails a hook: trouble becomes a notice to the user.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from context_lifecycle.errors import CLError
from context_lifecycle.io.files import list_names, read_state, write_state
from context_lifecycle.memory.lesson_reader import (
    LessonReader,
    as_line,
    as_offer,
    lessons_for,
    offer_for,
)
from context_lifecycle.memory.lessons import GENERAL, Actor, Lesson, Signal
from context_lifecycle.memory.routing import Role, Route, fits
from context_lifecycle.record import Record

if TYPE_CHECKING:
    from context_lifecycle.memory.lesson_editor import LessonEditor
    from context_lifecycle.session.state import Session

_LOCK_SECONDS = 3.0


class _Heard(Record):
    """Kept beside the session's journal, between one hook and the next."""

    told: Sequence[str] = ()  # the lessons in its context
    reused: Sequence[str] = ()  # those of them that its outcome reflects on
    role: str = ""
    keywords: Sequence[str] = ()


class Learner:
    def __init__(self, session: Session, store: str, agent_id: str = "") -> None:
        self._session, self._store = session, store
        self._folder = session.paths.lessons
        self._name = f"agent{agent_id.encode(errors='replace').hex()[-200:]}"
        self._heard = _Heard(**read_state(f"{self._folder}/{self._name}"))
        self._task = ""
        self._route: Route | None = None
        self._chosen: list[Lesson] = []

    @cached_property
    def _reader(self) -> LessonReader:
        return LessonReader(self._store)

    @contextmanager
    def _harmless(self) -> Iterator[None]:
        try:
            yield
        except (CLError, OSError, sqlite3.Error) as error:
            self._session.notices.append(f"Lessons were passed over: {error}")

    @contextmanager
    def _editor(self) -> Iterator[LessonEditor]:
        from context_lifecycle.memory.lesson_editor import opened
        from context_lifecycle.memory.note_store import Store

        actor = Actor(kind="automatic", session=self._session.paths)
        with opened(Store(self._store, _LOCK_SECONDS), actor) as editor:
            yield editor

    def choose(self, task: str, worker: str = "", *, is_delegate: bool = False) -> list[str]:
        """Returns a brief's lines. Subagents, handoffs and workers named after a role have one."""
        with self._harmless():
            roster = self._reader.roster
            named = roster.find(worker) if worker else None
            self._task = task
            self._route = roster.route(task, named) if named or is_delegate else None
            if self._route and self._route.matched_by == "new":  # only `cl role` coins a name
                self._route = self._route.replace(role=Role(name=GENERAL))
            self._chosen = lessons_for(
                self._reader, task, self._route.role if self._route else None
            )
        return [as_line(lesson) for lesson in self._chosen]

    def was_briefed(self, brief: str) -> None:
        """Notes which of the chosen lessons had room in the brief that reached the agent."""
        self._heard = self._heard.replace(told=())
        if self._route:
            role = self._route.role.name
            keywords = () if role == GENERAL else self._route.fingerprint.keywords
            self._heard = self._heard.replace(role=role, keywords=keywords)
        with self._harmless():
            self._hear([lesson for lesson in self._chosen if lesson.id in brief], self._task)

    def _hear(self, lessons: Sequence[Lesson], task: str) -> None:
        """Credits the lessons that fit as reused. Crediting inherited ones would keep them key."""
        heard = self._heard
        apt = [e.id for e in lessons if e.content.role == heard.role or fits(e.content, task)]
        fresh = [name for name in apt if name not in heard.reused]
        told = [*heard.told, *(lesson.id for lesson in lessons)]
        self._heard = heard.replace(told=told, reused=[*heard.reused, *fresh])
        write_state(f"{self._folder}/{self._name}", self._heard.given())
        if fresh:
            with self._editor() as editor:
                editor.credit(fresh, "reused")

    def on_prompt(self, prompt: str) -> list[str]:
        """Tells of withdrawn lessons, active ones that are news, and one provisional offer."""
        lines: list[str] = []
        with self._harmless():
            reader, told = self._reader, self._heard.told
            standing = {lesson.id for lesson in reader.having("active", "archived")}
            if gone := [name for name in told if name not in standing]:
                lines.append(f"These lessons no longer hold; disregard them: {', '.join(gone)}.")
                self._heard = self._heard.replace(told=[name for name in told if name in standing])
            news = [lesson for lesson in lessons_for(reader, prompt) if lesson.id not in told]
            lines += [f"A lesson from earlier work: {as_line(lesson)}" for lesson in news]
            if gone or news:
                self._hear(news, prompt)
            if offer_for(reader, prompt).lesson:
                with self._editor() as editor:  # another session may have been offered it just now
                    offered = editor.ask(prompt).lesson
                lines += [as_offer(offered)] if offered else []
        return lines

    def validated(self, passed: bool) -> None:
        """Credits a pass to the lessons that the session or its subagents reused or adopted."""
        states = (read_state(f"{self._folder}/{name}") for name in list_names(self._folder))
        reused = [name for state in states for name in state.get("reused", ())]
        with self._harmless():
            adopted = [
                row["lesson"]
                for row in self._reader.ledger.of_kind("decision")
                if row.get("session") == self._session.paths.session_id
                if row["decision"] == "adopt"
            ]
            self._finish(passed, [*reused, *adopted], "held")

    def reported(self, went_well: bool) -> None:
        """Credits a subagent's lessons. Nothing has checked its work, so they earn the least."""
        with self._harmless():
            self._finish(went_well, self._heard.reused, "accepted")

    def _finish(self, passed: bool, lessons: Sequence[str], signal: Signal) -> None:
        heard = self._heard
        if not heard.role and not (passed and lessons):
            return
        with self._editor() as editor:
            if heard.role:
                editor.register(editor.roster.called(heard.role))
                worker = f"{self._session.paths.session_id}/{self._name[-16:]}"
                outcome = {"role": heard.role, "keywords": list(heard.keywords), "passed": passed}
                editor.write("outcome", worker=worker, **outcome)
            editor.credit(lessons if passed else (), signal)
