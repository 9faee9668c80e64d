"""`cl lesson` and `cl role`."""

from __future__ import annotations

import os
from typing import Annotated, Any, Literal

import typer

from context_lifecycle.cli.memory_options import StoreOption, editor_here, lesson_row, memory_here
from context_lifecycle.cli.output import JsonFlag, note, report
from context_lifecycle.errors import Refused, UsageError
from context_lifecycle.memory import roles as exporting
from context_lifecycle.memory.lesson_editor import grounds_in
from context_lifecycle.memory.lesson_reader import (
    LessonReader,
    as_offer,
    describe,
    history,
    key_lessons,
    lessons_for,
    offer_for,
)
from context_lifecycle.memory.lessons import Decision, Lesson, Signal, content_from, heaviest_first
from context_lifecycle.memory.roles import worker_prompt
from context_lifecycle.memory.routing import Role, has_tag
from context_lifecycle.text import count, one_line

lesson_app = typer.Typer(help="Advice from earlier work, which has to earn its place.")

LessonId = Annotated[str, typer.Argument(metavar="ID", help="As `cl lesson list` gives it.")]
Status = Literal["candidate", "provisional", "active", "archived", "rejected", "superseded"]

_NO_OFFER = {
    "trigger-miss": "No provisional lesson has a trigger in that prompt.",
    "already-asked": "The lesson that matches was offered or deferred in the last 24 hours.",
}
_SHOWN = ("when", "not_when", "benefit", "role", "source", "evidence", "triggers", "tags", "path")

RoleName = Annotated[str, typer.Argument(help="A role's name or alias.")]


def _standing(data: dict[str, Any]) -> str:
    return "{id}: {status}, weight {weight:g}. {why}".format_map(data)


def _report(reader: LessonReader, lesson: Lesson, as_json: bool, **more: Any) -> None:
    data = describe(reader, lesson)
    report(data | more, _standing(data), as_json)


@lesson_app.command()
def add(
    text: Annotated[str, typer.Argument(help="What to do, in a sentence or two.")],
    source: Annotated[
        str, typer.Option(metavar="ID_OR_PATH", help="The session or file that it came from.")
    ] = "",
    evidence: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="A file that backs it. Repeatable.")
    ] = None,
    when: Annotated[str, typer.Option(help="When it applies.")] = "",
    not_when: Annotated[str, typer.Option(help="When it does not.")] = "",
    benefit: Annotated[str, typer.Option(help="What it saves.")] = "",
    trigger: Annotated[
        list[str] | None, typer.Option(help="Words in a prompt that call for it. Repeatable.")
    ] = None,
    tag: Annotated[list[str] | None, typer.Option(help="To file it under. Repeatable.")] = None,
    role: Annotated[str, typer.Option(metavar="NAME", help="Whose lesson it is.")] = "",
    supersedes: Annotated[str, typer.Option(metavar="ID", help="A lesson that it corrects.")] = "",
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Propose a lesson. It is provisional if it passes the five gates, and else a candidate."""
    said = {"text": text, "when": when, "not_when": not_when, "benefit": benefit, "role": role}
    lists = {"evidence": evidence, "triggers": trigger, "tags": tag}
    memory = memory_here(store)
    with editor_here(memory) as editor:
        grounds = grounds_in(
            memory.anchor, editor.ledger, [os.getcwd(), memory.project, editor.root]
        )
        lesson = editor.add(content_from({**said, **lists, "source": source}), grounds, supersedes)
        _report(editor, lesson, as_json)
    if lesson.corrects:
        note(f"It supersedes {lesson.corrects}.")


@lesson_app.command()
def ask(
    prompt: Annotated[str, typer.Argument(help="What an agent is about to be asked.")],
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Offer the provisional lesson that a prompt triggers, as the prompt hook does."""
    memory = memory_here(store)
    if (offer := offer_for(LessonReader(memory.root), prompt)).lesson:
        with editor_here(memory) as editor:
            offer = editor.ask(prompt)
    text = as_offer(offer.lesson) if offer.lesson else _NO_OFFER[offer.reason]
    data = {"id": offer.lesson.id if offer.lesson else None, "reason": offer.reason, "text": text}
    report(data, text, as_json)


@lesson_app.command()
def record(
    lesson_id: LessonId,
    decision: Annotated[Decision, typer.Argument(help="`defer` asks again in 24 hours.")],
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Record a decision on a lesson. None makes it active."""
    with editor_here(memory_here(store), lesson_id) as editor:
        _report(editor, editor.record(lesson_id, decision), as_json)


@lesson_app.command()
def promote(lesson_id: LessonId, store: StoreOption = None, as_json: JsonFlag = False) -> None:
    """Make an adopted lesson active."""
    with editor_here(memory_here(store), lesson_id) as editor:
        _report(editor, editor.promote(lesson_id), as_json)


@lesson_app.command()
def feedback(
    lesson_id: LessonId,
    signal: Annotated[Signal, typer.Argument(help="In that order: +2, +1, +3, +2, +2 or -3.")],
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Say how a lesson fared, which changes its weight."""
    with editor_here(memory_here(store), lesson_id) as editor:
        counted = editor.feedback(lesson_id, signal)
        _report(editor, editor.get(lesson_id), as_json, counted=counted)
    if not counted:
        note(f"This session has already given it `{signal}`, which counts once.")


@lesson_app.command("list")
def list_lessons(
    status: Annotated[Status | None, typer.Option(help="Only those with this status.")] = None,
    role: Annotated[str, typer.Option(metavar="NAME", help="Only this role's.")] = "",
    tag: Annotated[str, typer.Option(help="Only those with this tag or trigger.")] = "",
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """List the lessons, heaviest first, archive included."""
    reader = LessonReader(memory_here(store).root)
    owner = role and reader.roster.called(role).name
    lessons = [
        lesson
        for lesson in heaviest_first(reader.lessons.values())
        if status in (None, lesson.status) and owner in ("", lesson.content.role)
        if not tag or has_tag(lesson.content, tag)
    ]
    lines = [f"{count(len(lessons), 'lesson')} in {reader.root}", *map(lesson_row, lessons)]
    data = {"store": reader.root, "lessons": [describe(reader, lesson) for lesson in lessons]}
    report(data, "\n".join(lines), as_json)
    if damaged := reader.ledger.damaged_lines:
        note(f"{reader.ledger.path}:{damaged[0]}: {count(len(damaged), 'damaged line')} skipped.")


@lesson_app.command()
def show(lesson_id: LessonId, store: StoreOption = None, as_json: JsonFlag = False) -> None:
    """Print a lesson, why it has its status, and the events behind its weight."""
    reader = LessonReader(memory_here(store).root)
    lesson = reader.get(lesson_id)
    data, events = describe(reader, lesson), history(lesson)
    lines = [lesson.content.text, "", _standing(data), ""]
    for key in filter(data.get, _SHOWN):
        value = data[key] if isinstance(data[key], str) else "; ".join(data[key])
        lines.append(f"  {key.replace('_', ' '):9} {value}")
    lines.append("")
    for event in events:
        who = " ".join(filter(None, [event["by"], event["session"]]))
        lines.append(f"  {event['at'][:16]}Z  {event['event']:12} {who}")
    report(data | {"history": events}, "\n".join(lines), as_json)


# `cl role`.

role_app = typer.Typer(help="Which kind of worker a task needs, and what that kind has learnt.")


@role_app.command()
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


@role_app.command("list")
def list_roles(store: StoreOption = None, as_json: JsonFlag = False) -> None:
    """List the roles that this project has needed so far."""
    reader = LessonReader(memory_here(store).root)
    roles = [_summary(reader, role) for role in reader.roster.registered.values()]
    width = max((len(role["name"]) for role in roles), default=0)
    lines = [f"{count(len(roles), 'role')} in {reader.root}"]
    lines += [f"  {role['name']:{width}}  {_figures(role)}" for role in roles]
    report({"store": reader.root, "roles": roles}, "\n".join(lines), as_json)


@role_app.command("show")
def show_role(name: RoleName, store: StoreOption = None, as_json: JsonFlag = False) -> None:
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


@role_app.command()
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
