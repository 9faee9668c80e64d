"""A role as a Claude Code subagent file."""

from __future__ import annotations

import os

from context_lifecycle.errors import Refused
from context_lifecycle.io.files import list_names, read_bytes, write_atomic
from context_lifecycle.memory.lessons.selection import lessons_for
from context_lifecycle.memory.lessons.shelf import Shelf
from context_lifecycle.memory.render import render_note
from context_lifecycle.memory.roles.prompt import worker_prompt
from context_lifecycle.memory.roles.routing import Role

_MARK = "<!-- Written by `cl role export`, and rewritten when its lessons change. -->"


def agents_dir(project: str) -> str:
    return os.path.join(project, ".claude", "agents")


def subagent_file(shelf: Shelf, role: Role) -> str:
    head = {"name": role.name, "description": f"Use for {role.name} tasks in this project."}
    prompt, _ = worker_prompt(role, lessons_for(shelf, "", role))
    return render_note(head, f"{_MARK}\n\n{prompt}")


def export(shelf: Shelf, role: Role, path: str) -> None:
    before = read_bytes(path)
    if before and _MARK.encode() not in before:
        fix = "name another file with --output, or remove this one."
        raise Refused(f"{path} exists, and `cl role export` did not write it.", fix)
    if (after := subagent_file(shelf, role).encode()) != before:
        write_atomic(path, after)


def refresh_exports(shelf: Shelf, project: str) -> None:
    """A superseded lesson must not live on in a file that was exported earlier."""
    roster = shelf.roster
    for name in list_names(agents_dir(project)):
        path, role = os.path.join(agents_dir(project), name), roster.find(name.removesuffix(".md"))
        if role and os.path.isfile(path) and _MARK.encode() in (read_bytes(path) or b""):
            export(shelf, role, path)
