"""`cl role`."""

from __future__ import annotations

import os
from typing import Annotated, Any

import typer

from context_lifecycle.cli.memory_options import StoreOption, editor_here, lesson_row, memory_here
from context_lifecycle.cli.output import JsonFlag, note, report
from context_lifecycle.errors import Refused, UsageError
from context_lifecycle.memory.lessons import roles as exporting
from context_lifecycle.memory.lessons.lesson import Lesson, heaviest_first
from context_lifecycle.memory.lessons.reader import LessonReader, describe
from context_lifecycle.memory.lessons.roles import worker_prompt
from context_lifecycle.memory.lessons.routing import Role
from context_lifecycle.memory.lessons.selection import key_lessons, lessons_for
from context_lifecycle.text import count, one_line

app = typer.Typer(help="Which kind of worker a task needs, and what that kind has learnt.")

RoleName = Annotated[str, typer.Argument(help="A role's name or alias.")]


@app.command()
def route(
    task: Annotated[list[str], typer.Argument(help="What is to be done.")],
    role: Annotated[
        str, typer.Option(metavar="NAME", help="Use this role, and learn it for similar tasks.")
    ] = "",
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Choose a role for a task, with no model, and print its worker's prompt."""
    if not (text := " ".join(task).strip()):
        raise UsageError("The task is empty.", "say in a sentence what is to be done.")
    with editor_here(memory_here(store)) as editor:
        found = editor.roster.route(text, editor.roster.called(role, text) if role else None)
        is_new = editor.register(found.role)
        if found.matched_by in ("named", "new"):
            editor.teach(found)
        offered = lessons_for(editor, text, found.role)
    prompt, lessons = worker_prompt(found.role, offered, text, found.fingerprint.stack)
    data = {"role": found.role.name, "matched_by": found.matched_by, "created": is_new}
    details = {"fingerprint": vars(found.fingerprint), "lessons": [each.id for each in lessons]}
    if not as_json:
        note(f"Role: {found.role.name} ({found.matched_by}{', just registered' * is_new})")
    report(data | details | {"prompt": prompt}, prompt, as_json)


def _own_lessons(reader: LessonReader, role: Role) -> list[Lesson]:
    return heaviest_first(
        each for each in reader.having("active") if each.content.role == role.name
    )


def _summary(reader: LessonReader, role: Role) -> dict[str, Any]:
    own, outcomes = _own_lessons(reader, role), reader.roster.outcomes
    return {
        "name": role.name,
        "domain": role.domain or None,
        "aliases": role.aliases,
        "key": sum(lesson.is_key for lesson in own),
        "recent": sum(not lesson.is_key for lesson in own),
        "archived": sum(each.content.role == role.name for each in reader.having("archived")),
        "passed": outcomes[role.name, True],
        "failed": outcomes[role.name, False],
    }


def _figures(summary: dict[str, Any]) -> str:
    lessons = "lessons: {key} key, {recent} recent, {archived} archived"
    return f"{lessons}; tasks: {{passed}} passed, {{failed}} failed".format_map(summary)


def _known(reader: LessonReader, name: str) -> Role:
    if role := reader.roster.find(name):
        return role
    raise Refused(f"There is no role {one_line(name, 60)!r}.", "find it with `cl role list`.")


@app.command("list")
def list_roles(store: StoreOption = None, as_json: JsonFlag = False) -> None:
    """List the roles that this project has needed so far."""
    reader = LessonReader(memory_here(store).root)
    roles = [_summary(reader, role) for role in reader.roster.registered.values()]
    width = max((len(role["name"]) for role in roles), default=0)
    lines = [f"{count(len(roles), 'role')} in {reader.root}"]
    lines += [f"  {role['name']:{width}}  {_figures(role)}" for role in roles]
    report({"store": reader.root, "roles": roles}, "\n".join(lines), as_json)


@app.command()
def show(name: RoleName, store: StoreOption = None, as_json: JsonFlag = False) -> None:
    """Print a role's lessons, those that it inherits, and its learnt recipes."""
    reader = LessonReader(memory_here(store).root)
    role = _known(reader, name)
    summary, own = _summary(reader, role), _own_lessons(reader, role)
    inherited = [lesson for lesson in key_lessons(reader, role) if lesson not in own]
    recipes = [sorted(words) for words in reader.roster.recipes_of(role)]
    sections = {
        "Lessons": list(map(lesson_row, own)),
        "Inherited": list(map(lesson_row, inherited)),
        "Recipes": [f"  {', '.join(words)}" for words in recipes],
    }
    also = f" (also {', '.join(role.aliases)})" if role.aliases else ""
    lines = [f"{role.name}{also}", _figures(summary)]
    lines += [line for title, rows in sections.items() if rows for line in ("", title, *rows)]
    data = {
        "lessons": [describe(reader, lesson) for lesson in own],
        "inherited": [describe(reader, lesson) for lesson in inherited],
        "recipes": recipes,
    }
    report(summary | data, "\n".join(lines), as_json)


@app.command()
def export(
    name: RoleName,
    output: Annotated[
        str, typer.Option(metavar="FILE", help="Default: .claude/agents/NAME.md in the project.")
    ] = "",
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a role as a Claude Code subagent file."""
    memory = memory_here(store)
    reader = LessonReader(memory.root)
    role = _known(reader, name)
    path = os.path.abspath(output or f"{exporting.agents_dir(memory.project)}/{role.name}.md")
    exporting.export(reader, role, path)
    report({"role": role.name, "path": path}, f"Wrote {path}", as_json)
