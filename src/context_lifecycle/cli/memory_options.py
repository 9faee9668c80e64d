"""What `cl memory`, `cl lesson` and `cl role` share."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from context_lifecycle.cli.output import note
from context_lifecycle.errors import Refused
from context_lifecycle.memory.lesson_editor import LessonEditor, opened
from context_lifecycle.memory.lesson_reader import LessonReader
from context_lifecycle.memory.lessons import Lesson, actor_in
from context_lifecycle.memory.project_memory import ProjectMemory
from context_lifecycle.memory.roles import refresh_exports
from context_lifecycle.text import one_line

StoreOption = Annotated[
    str | None,
    typer.Option("--store", metavar="DIR", help="A folder of notes. Default: this project's."),
]
TypeFilter = Annotated[str, typer.Option("--type", metavar="TYPE", help="Only this type of note.")]


def memory_here(store: str | None) -> ProjectMemory:
    return ProjectMemory(store, os.getcwd(), os.environ)


def existing_store(store: str | None) -> str:
    root = memory_here(store).root
    if not os.path.isdir(root):
        fix = "run `cl memory init`, or name a folder of notes with --store."
        raise Refused(f"There is no store at {root}.", fix)
    return root


@contextmanager
def editor_here(memory: ProjectMemory, about: str | None = None) -> Iterator[LessonEditor]:
    """Opens the lessons for a change. A mistyped id, `about`, creates no store."""
    if about is not None:
        LessonReader(memory.root).get(about)
    with opened(memory.created(), actor_in(memory.anchor, os.environ)) as editor:
        yield editor
        try:
            if not memory.named:  # another store's lessons are not this project's
                refresh_exports(editor, memory.project)
        except OSError as error:
            note(f"{error.filename} is out of date: {error.strerror}. Run `cl role export` again.")


def lesson_row(lesson: Lesson) -> str:
    status = f"{lesson.status}{', key' * lesson.is_key}"
    about = f"{lesson.content.role}: {one_line(lesson.content.text, 80)}"
    return f"  {lesson.id}  {status:11}  {lesson.weight:5g}  {about}"
