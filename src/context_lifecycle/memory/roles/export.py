"""A role as a subagent's file, in the format of the default host."""

from __future__ import annotations

import os

from context_lifecycle.errors import Refused
from context_lifecycle.hosts import registry
from context_lifecycle.io.files import list_names, read_bytes, write_atomic
from context_lifecycle.memory.lessons.reader import LessonReader
from context_lifecycle.memory.lessons.routing import Role
from context_lifecycle.memory.lessons.selection import lessons_for
from context_lifecycle.memory.notes.render import render_note
from context_lifecycle.memory.roles.prompt import worker_prompt

_MARK = "<!-- Written by `cl role export`, and rewritten when its lessons change. -->"


def agents_dir(project: str) -> str:
    [host] = (host for host in registry.records() if host.is_default)
    return os.path.join(project, registry.part(host.name, "memory").SUBAGENTS)


def subagent_file(reader: LessonReader, role: Role) -> str:
    head = {"name": role.name, "description": f"Use for {role.name} tasks in this project."}
    prompt, _ = worker_prompt(role, lessons_for(reader, "", role))
    return render_note(head, f"{_MARK}\n\n{prompt}")


def export(reader: LessonReader, role: Role, path: str) -> None:
    before = read_bytes(path)
    if before and _MARK.encode() not in before:
        fix = "name another file with --output, or remove this one."
        raise Refused(f"{path} exists, and `cl role export` did not write it.", fix)
    if (after := subagent_file(reader, role).encode()) != before:
        write_atomic(path, after)


def refresh_exports(reader: LessonReader, project: str) -> None:
    """A superseded lesson must not live on in a file that was exported earlier."""
    roster = reader.roster
    for name in list_names(agents_dir(project)):
        path, role = os.path.join(agents_dir(project), name), roster.find(name.removesuffix(".md"))
        if role and os.path.isfile(path) and _MARK.encode() in (read_bytes(path) or b""):
            export(reader, role, path)
