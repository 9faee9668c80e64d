"""`cl role`."""

from __future__ import annotations

import os
from typing import Annotated, Any

import typer

from context_lifecycle.cli.lesson_book import book_here, lesson_row
from context_lifecycle.cli.memory_options import StoreOption, memory_here
from context_lifecycle.cli.output import JsonFlag, note, report
from context_lifecycle.errors import Refused, UsageError
from context_lifecycle.memory.lessons.explain import describe
from context_lifecycle.memory.lessons.lesson import Lesson, heaviest_first
from context_lifecycle.memory.lessons.selection import key_lessons, lessons_for
from context_lifecycle.memory.lessons.shelf import Shelf
from context_lifecycle.memory.roles import export as exporting
from context_lifecycle.memory.roles.prompt import worker_prompt
from context_lifecycle.memory.roles.routing import Role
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
    with book_here(memory_here(store)) as book:
        found = book.roster.route(text, book.roster.called(role, text) if role else None)
        is_new = book.register(found.role)
        if found.matched_by in ("named", "new"):
            book.teach(found)
        offered = lessons_for(book, text, found.role)
    prompt, lessons = worker_prompt(found.role, offered, text, found.fingerprint.stack)
    data = {"role": found.role.name, "matched_by": found.matched_by, "created": is_new}
    details = {"fingerprint": vars(found.fingerprint), "lessons": [each.id for each in lessons]}
    if not as_json:
        note(f"Role: {found.role.name} ({found.matched_by}{', just registered' * is_new})")
    report(data | details | {"prompt": prompt}, prompt, as_json)


def _own_lessons(shelf: Shelf, role: Role) -> list[Lesson]:
    return heaviest_first(each for each in shelf.having("active") if each.content.role == role.name)


def _summary(shelf: Shelf, role: Role) -> dict[str, Any]:
    own, outcomes = _own_lessons(shelf, role), shelf.roster.outcomes
    return {
        "name": role.name,
        "domain": role.domain or None,
        "aliases": role.aliases,
        "key": sum(lesson.is_key for lesson in own),
        "recent": sum(not lesson.is_key for lesson in own),
        "archived": sum(each.content.role == role.name for each in shelf.having("archived")),
        "passed": outcomes[role.name, True],
        "failed": outcomes[role.name, False],
    }


def _figures(summary: dict[str, Any]) -> str:
    lessons = "lessons: {key} key, {recent} recent, {archived} archived"
    return f"{lessons}; tasks: {{passed}} passed, {{failed}} failed".format_map(summary)


def _known(shelf: Shelf, name: str) -> Role:
    if role := shelf.roster.find(name):
        return role
    raise Refused(f"There is no role {one_line(name, 60)!r}.", "find it with `cl role list`.")


@app.command("list")
def list_roles(store: StoreOption = None, as_json: JsonFlag = False) -> None:
    """List the roles that this project has needed so far."""
    shelf = Shelf(memory_here(store).root)
    roles = [_summary(shelf, role) for role in shelf.roster.registered.values()]
    width = max((len(role["name"]) for role in roles), default=0)
    lines = [f"{count(len(roles), 'role')} in {shelf.root}"]
    lines += [f"  {role['name']:{width}}  {_figures(role)}" for role in roles]
    report({"store": shelf.root, "roles": roles}, "\n".join(lines), as_json)


@app.command()
def show(name: RoleName, store: StoreOption = None, as_json: JsonFlag = False) -> None:
    """Print a role's lessons, those that it inherits, and its learnt recipes."""
    shelf = Shelf(memory_here(store).root)
    role = _known(shelf, name)
    summary, own = _summary(shelf, role), _own_lessons(shelf, role)
    inherited = [lesson for lesson in key_lessons(shelf, role) if lesson not in own]
    recipes = [sorted(words) for words in shelf.roster.recipes_of(role)]
    sections = {
        "Lessons": list(map(lesson_row, own)),
        "Inherited": list(map(lesson_row, inherited)),
        "Recipes": [f"  {', '.join(words)}" for words in recipes],
    }
    also = f" (also {', '.join(role.aliases)})" if role.aliases else ""
    lines = [f"{role.name}{also}", _figures(summary)]
    lines += [line for title, rows in sections.items() if rows for line in ("", title, *rows)]
    data = {
        "lessons": [describe(shelf, lesson) for lesson in own],
        "inherited": [describe(shelf, lesson) for lesson in inherited],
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
    shelf = Shelf(memory.root)
    role = _known(shelf, name)
    path = os.path.abspath(output or f"{exporting.agents_dir(memory.project)}/{role.name}.md")
    exporting.export(shelf, role, path)
    report({"role": role.name, "path": path}, f"Wrote {path}", as_json)
