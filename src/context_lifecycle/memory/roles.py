"""A role's prompt, with its task and what it has learnt, and its export as a subagent's file."""

from __future__ import annotations

import os
from collections.abc import Sequence

from context_lifecycle.errors import Refused
from context_lifecycle.hosts import registry
from context_lifecycle.io.files import list_names, read_bytes, write_atomic
from context_lifecycle.memory.lesson_reader import LessonReader, as_line, lessons_for
from context_lifecycle.memory.lessons import Lesson
from context_lifecycle.memory.note import render_note
from context_lifecycle.memory.routing import DOMAINS, GENERAL_METHOD, Role
from context_lifecycle.secrets import redact
from context_lifecycle.text import clip

CHARACTERS_TO_A_TOKEN = 4
MAX_TASK_CHARACTERS = 800
_MAX_CHARACTERS = 850 * CHARACTERS_TO_A_TOKEN

_CLOSING = """\
## Ground rules
- Read the code that you will touch, and its tests, before you edit it.
- Do what the task asks and no more. Report other problems; leave them unfixed.
- If the task can be read in two ways, take the likelier one and say which you took.
- After two failures of one approach, stop and rethink it. Do not try it a third time.
- Run the project's own checks after your last edit. Claim only what you saw pass.
- Your lease and scope are in your brief. When a call is blocked, do as its reason says, \
and do not look for a way round it.

## When to stop
- Hand back, rather than guess, when the task needs a secret, a file outside your scope, or a \
decision that is hard to undo. Say exactly what you need.
- When you are told that your lease runs low, finish the step in hand and start no other.
- Leave the work so that a stranger could go on: no half-made edit, and no process left running.
- If you have a session of your own, save it with `cl checkpoint --summary TEXT --next TEXT`. \
Add `--done` only when the whole task is finished.

## Memory
- Before you rely on a convention or an earlier decision, run `cl memory recall "QUESTION"`.
- A lesson is advice from earlier work. The task, and the files as they are now, outrank it.
- If a lesson kept a problem away, run `cl lesson feedback ID held`. If it misled you, \
run `cl lesson feedback ID failed`.
- If you overcame something that the next worker would trip on too, propose it: \
`cl lesson add TEXT --role {role} --source FILE --evidence PATH \
--when TEXT --not-when TEXT --benefit TEXT --trigger WORDS`.

## Report
End with a short report that stands on its own:
1. The outcome: done, partly done or blocked.
2. The files that you changed, and why.
3. The checks that you ran, with their results.
4. What is left, what you assumed, and what should not be tried again."""

_MARK = "<!-- Written by `cl role export`, and rewritten when its lessons change. -->"


def worker_prompt(
    role: Role, lessons: Sequence[Lesson], task: str = "", stack: Sequence[str] = ()
) -> tuple[str, list[Lesson]]:
    """Returns the prompt, and those of the lessons that there was room for."""
    method = DOMAINS[role.domain].method if role.domain in DOMAINS else GENERAL_METHOD
    opening = f"You are the {role.name} worker on this project, with one task to see through."
    head = [
        opening + (f" Its stack: {', '.join(stack)}." if stack else ""),
        f"## Task\n{clip(redact(task.strip()), MAX_TASK_CHARACTERS)}" if task else "",
        "## Method\n" + "\n".join(f"- {step}" for step in method),
    ]
    kept = list(lessons)
    while True:
        learnt = "".join(f"\n- {as_line(lesson)}" for lesson in kept)
        parts = [*head, learnt and f"## Lessons{learnt}", _CLOSING.format(role=role.name)]
        prompt = "\n\n".join(filter(None, parts))
        if len(prompt) <= _MAX_CHARACTERS or len(kept) <= 1:
            return prompt, kept
        kept.pop()


def agents_dir(project: str) -> str:
    [host] = (host for host in registry.client_hosts() if host.is_default)
    return os.path.join(project, host.subagent_folders[0])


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
