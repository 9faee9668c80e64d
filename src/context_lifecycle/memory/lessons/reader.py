"""A store's lessons as they stand, for reading. A note is opened only when it is needed."""

from __future__ import annotations

from context_lifecycle.errors import Refused
from context_lifecycle.io.files import list_names
from context_lifecycle.memory.lessons import clock
from context_lifecycle.memory.lessons.content import Content, as_written
from context_lifecycle.memory.lessons.ledger import Ledger
from context_lifecycle.memory.lessons.lesson import Lesson, is_lesson_id, replay
from context_lifecycle.memory.lessons.routing import Roster
from context_lifecycle.memory.notes.listing import is_inside
from context_lifecycle.memory.notes.note import read_note
from context_lifecycle.memory.notes.validity import Ruling
from context_lifecycle.store.memory_files import ARCHIVE, LESSONS
from context_lifecycle.text import one_line


class LessonReader:
    def __init__(self, root: str) -> None:
        self.root = root
        self.ledger = Ledger(root)
        self.refresh()

    def refresh(self) -> None:
        self.now = clock.now()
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
        """What recall is to believe of each lesson's note. The archive stays within its reach."""
        named_as_lessons = (path for name, path in self.paths.items() if is_lesson_id(name))
        # One that the ledger does not know was forged, or its writer was killed.
        return dict.fromkeys(named_as_lessons, Ruling(status="candidate")) | {
            self.paths[lesson.id]: Ruling(
                status="active" if lesson.status == "archived" else lesson.status,
                replaced_by=self.paths.get(lesson.superseded_by, ""),
            )
            for lesson in self.lessons.values()
        }
