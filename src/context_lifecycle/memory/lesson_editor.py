"""Every change to a lesson: its rules are checked and its row is written under one lock."""

from __future__ import annotations

import os
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from context_lifecycle.config.paths import ARCHIVE, LESSONS, session_ids
from context_lifecycle.errors import Refused
from context_lifecycle.memory.lesson_reader import LessonReader, Offer, offer_for
from context_lifecycle.memory.lessons import (
    Actor,
    Content,
    Decision,
    Ledger,
    Lesson,
    Signal,
    refuse_unfit,
)
from context_lifecycle.memory.note import is_inside
from context_lifecycle.memory.note_store import Store
from context_lifecycle.memory.routing import Role, Route, phrase, says_the_same
from context_lifecycle.memory.vocabulary import name_key
from context_lifecycle.record import Record
from context_lifecycle.text import clip

_NOTHING_SAID = ("", "n a", "na", "none", "null", "tbd", "todo", "unknown")
_PLACE_IN_FILE = re.compile(r"(.+?)(?:(?::|#L)(\d{1,9})(?:[-:]L?\d+)?|::.+|#.+)")


# The five gates between a candidate and a provisional lesson.


class Grounds(Record):
    """What a lesson may cite."""

    folders: Sequence[str]  # where a relative path may start
    sessions: Container[str]
    is_confined: bool = False  # to those folders

    def resolves(self, cited: str) -> bool:
        """Tells whether `PATH`, `PATH:LINE`, `PATH::TEST` or `PATH#PART` names a real place."""
        place = _PLACE_IN_FILE.fullmatch(cited)
        readings = [(cited, 0), *([(place[1], int(place[2] or 0))] if place else [])]
        for name, line in readings if "\0" not in cited else ():
            for folder in self.folders:
                path = os.path.normpath(os.path.join(folder, os.path.expanduser(name)))
                if (not self.is_confined or is_inside(folder, path)) and _has_line(path, line):
                    return True
        return False


def grounds_in(anchor: str | None, ledger: Ledger, folders: Sequence[str]) -> Grounds:
    """A sealed session is real work even after it is pruned, or on another machine."""
    sessions = {str(name) for row in ledger.of_kind("seal") for name in row["sessions"]}
    return Grounds(folders=folders, sessions=sessions.union(session_ids(anchor) if anchor else ()))


def _has_line(path: str, line: int) -> bool:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        return not line or any(number == line for number, _ in enumerate(file, 1))


def failed_gates(content: Content, grounds: Grounds, rivals: Iterable[Lesson]) -> dict[str, str]:
    """Returns each gate that it fails, with the reason."""
    reasons = {
        **unfounded(content.source, content.evidence, grounds),
        "duplicate": _duplicate(content.text, rivals),
        "applicability": _applicability(content),
        "benefit": "" if _says_something(content.benefit) else "it names no benefit (--benefit)",
    }
    return {gate: reason for gate, reason in reasons.items() if reason}


def unfounded(source: str, evidence: Sequence[str], grounds: Grounds) -> dict[str, str]:
    """Returns the same for the first two gates, which hold for a distilled note too."""
    reasons = {"real_work": _real_work(source, grounds), "evidence": _evidence(evidence, grounds)}
    return {gate: reason for gate, reason in reasons.items() if reason}


def _real_work(source: str, grounds: Grounds) -> str:
    if not source:
        return "it names no source session or file (--source)"
    exists = source in grounds.sessions or grounds.resolves(source)
    return "" if exists else f"its source, {source}, is neither a session nor a file"


def _evidence(cited: Sequence[str], grounds: Grounds) -> str:
    if not cited:
        return "it cites no evidence (--evidence)"
    missing = [each for each in cited if not grounds.resolves(each)]
    return f"there is no such file or line: {', '.join(missing)}" if missing else ""


def _duplicate(text: str, rivals: Iterable[Lesson]) -> str:
    same = next((each for each in rivals if says_the_same(text, each.content.text)), None)
    return f"{same.id} ({same.status}) says the same" if same else ""


def _applicability(content: Content) -> str:
    if not _says_something(content.when):
        return "it does not say when it applies (--when)"
    if not _says_something(content.not_when):
        return "it does not say when it does not apply (--not-when)"
    is_same = name_key(content.when) == name_key(content.not_when)
    return "--when and --not-when are the same" if is_same else ""


def _says_something(text: str) -> bool:
    return name_key(text) not in _NOTHING_SAID


@contextmanager
def opened(store: Store, actor: Actor) -> Iterator[LessonEditor]:
    with store.locked():
        yield LessonEditor(store, actor)


class LessonEditor(LessonReader):
    """Get one from `opened`."""

    def __init__(self, store: Store, actor: Actor) -> None:
        super().__init__(store.root)
        self.store, self.actor = store, actor

    def write(self, kind: str, **fields: Any) -> None:
        """Appends a row, and moves the notes whose layer it changes."""
        self.ledger.append(kind, self.actor.kind, session=self.actor.session_id, **fields)
        self.refresh()
        for lesson in self.lessons.values():
            self._file_under(lesson, ARCHIVE if lesson.is_shelved else LESSONS)

    def _file_under(self, lesson: Lesson, folder: str) -> None:
        if (path := f"{folder}/{lesson.id}.md") != self.paths[lesson.id]:
            os.makedirs(self.store.file(folder), exist_ok=True)
            os.replace(os.path.join(self.root, self.paths[lesson.id]), self.store.file(path))
            self.paths[lesson.id] = path

    def register(self, role: Role) -> bool:
        """Registers the role, and returns whether it is new."""
        if is_new := role.name not in self.roster.registered:
            self.write("role", role=role.name, domain=role.domain)
        return is_new

    def teach(self, route: Route) -> None:
        """Sends tasks like this one to the same role from now on."""
        keywords = list(route.fingerprint.keywords)
        if keywords and route.role.name != self.roster.learnt_for(route.fingerprint):
            self.write("recipe", role=route.role.name, keywords=keywords)

    def add(self, content: Content, grounds: Grounds, supersedes: str = "") -> Lesson:
        """Adding a candidate's text again is another try at the gates, under the same id."""
        refuse_unfit(content)
        corrected = self.get(supersedes) if supersedes else None
        if corrected and corrected.superseded_by:
            problem = f"{corrected.id} is already superseded by {corrected.superseded_by}."
            raise Refused(problem, "supersede that one instead.")
        named = corrected.content.role if corrected and not content.role else content.role
        role = self.roster.called(named, content.text)
        inherited = corrected.content.triggers if corrected else ()
        content = content.replace(role=role.name, triggers=content.triggers or inherited)
        candidates = (each for each in self.having("candidate") if each is not corrected)
        retried = next(
            (c for c in candidates if phrase(c.content.text) == phrase(content.text)), None
        )
        lesson_id = retried.id if retried else f"l-{os.urandom(4).hex()}"
        failed = failed_gates(content, grounds, self._rivals(corrected))
        self.store.save(
            lesson_id,
            type="feedback",
            description=clip(content.text, 200),
            body=content.body,
            metadata=content.metadata,
            folder=LESSONS,
        )
        if not failed:
            self.register(role)
        self.write(
            "add",
            lesson=lesson_id,
            content=content.as_json(),
            failed_gates=failed,
            supersedes=corrected.id if corrected else "",
        )
        return self.lessons[lesson_id]

    def _rivals(self, corrected: Lesson | None) -> list[Lesson]:
        """A correction may resemble what it corrects, or go back to what that one corrected."""
        line: set[str] = set()
        while corrected and corrected.id not in line:
            line.add(corrected.id)
            corrected = self.lessons.get(corrected.corrects)
        return [e for e in self.lessons.values() if not e.failed_gates and e.id not in line]

    def ask(self, prompt: str) -> Offer:
        offer = offer_for(self, prompt)
        if offer.lesson:
            self.write("offer", lesson=offer.lesson.id)
        return offer

    def record(self, lesson_id: str, decision: Decision) -> Lesson:
        lesson = self._current(lesson_id)
        is_settled = lesson.is_promoted or (
            lesson.status == "rejected" and lesson.decided_by == "person"
        )
        if is_settled and not self.actor.is_person and decision != lesson.decision:
            fix = f"ask the user. If it misled you, run `cl lesson feedback {lesson.id} failed`."
            raise Refused(f"{lesson.id} is {lesson.status}, and an agent cannot undo that.", fix)
        if decision == "adopt":
            self._take_edits(lesson)
        self.write("decision", lesson=lesson.id, decision=decision)
        return self.lessons[lesson.id]

    def promote(self, lesson_id: str) -> Lesson:
        lesson = self._current(lesson_id)
        if lesson.failed_gates:
            problem = f"{lesson.id} is a candidate: {'; '.join(lesson.failed_gates.values())}."
            raise Refused(problem, "add its text again with what it lacks.")
        if lesson.decision != "adopt" and not lesson.is_promoted:
            fix = f"once it has proved useful, run `cl lesson record {lesson.id} adopt`."
            raise Refused(f"{lesson.id} is {lesson.status} and has not been adopted.", fix)
        if not self.actor.may_promote:
            raise Refused(
                "An agent may promote a lesson only after its task has passed a validation "
                "that a person set.",
                f"pass it with `cl checkpoint --done`, or ask the user to promote {lesson.id}.",
            )
        self._take_edits(lesson)
        if lesson.status != "active":
            self.write("promote", lesson=lesson.id)
        return self.lessons[lesson.id]

    def feedback(self, lesson_id: str, signal: Signal) -> bool:
        """Records a signal and says if it counted. Only a person can repeat one in a session."""
        lesson = self._current(lesson_id)
        given = (
            row for row in lesson.rows if row.get("signal") == signal and row["by"] != "person"
        )
        is_repeat = any(row.get("session", "") == self.actor.session_id for row in given)
        if is_repeat and not self.actor.is_person:
            return False
        self.write("feedback", lesson=lesson.id, signal=signal)
        return True

    def credit(self, lesson_ids: Iterable[str], signal: Signal) -> None:
        """Gives feedback to those of the lessons that still stand."""
        standing = {lesson.id for lesson in self.having("provisional", "active", "archived")}
        for lesson_id in sorted(standing.intersection(lesson_ids)):
            self.feedback(lesson_id, signal)

    def _current(self, lesson_id: str) -> Lesson:
        lesson = self.get(lesson_id)
        if lesson.superseded_by:
            problem = f"{lesson.id} is superseded by {lesson.superseded_by}."
            raise Refused(problem, "use that one, or reject it to bring this one back.")
        return lesson

    def _take_edits(self, lesson: Lesson) -> None:
        """A person who adopts or promotes a lesson vouches for its note as it now reads."""
        written = self.written(lesson)
        if self.actor.is_person and written != lesson.content:
            refuse_unfit(written)
            if not (written.when and written.not_when and written.benefit):
                problem = f"{self.store.file(self.paths[lesson.id])} has lost one of its parts."
                raise Refused(problem, "keep its **When:**, **Not when:** and **Benefit:** lines.")
            self.write("revise", lesson=lesson.id, content=written.as_json())
        elif written.advice != lesson.content.advice:
            problem = f"The note of {lesson.id} was edited after it passed the gates."
            raise Refused(problem, "ask the user to read and adopt it.")
