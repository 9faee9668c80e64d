"""`cl lesson`."""

from __future__ import annotations

import os
from typing import Annotated, Any, Literal

import typer

from context_lifecycle.cli.memory_options import StoreOption, editor_here, lesson_row, memory_here
from context_lifecycle.cli.output import JsonFlag, note, report
from context_lifecycle.memory.lessons.content import content_from
from context_lifecycle.memory.lessons.gates import grounds_in
from context_lifecycle.memory.lessons.lesson import Decision, Lesson, Signal, heaviest_first
from context_lifecycle.memory.lessons.matching import has_tag
from context_lifecycle.memory.lessons.reader import LessonReader, describe, history
from context_lifecycle.memory.lessons.selection import as_offer, offer_for
from context_lifecycle.text import count

app = typer.Typer(help="Advice from earlier work, which has to earn its place.")

LessonId = Annotated[str, typer.Argument(metavar="ID", help="As `cl lesson list` gives it.")]
Status = Literal["candidate", "provisional", "active", "archived", "rejected", "superseded"]

_NO_OFFER = {
    "trigger-miss": "No provisional lesson has a trigger in that prompt.",
    "already-asked": "The lesson that matches was offered or deferred in the last 24 hours.",
}
_SHOWN = ("when", "not_when", "benefit", "role", "source", "evidence", "triggers", "tags", "path")


def _standing(data: dict[str, Any]) -> str:
    return "{id}: {status}, weight {weight:g}. {why}".format_map(data)


def _report(reader: LessonReader, lesson: Lesson, as_json: bool, **more: Any) -> None:
    data = describe(reader, lesson)
    report(data | more, _standing(data), as_json)


@app.command()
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


@app.command()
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


@app.command()
def record(
    lesson_id: LessonId,
    decision: Annotated[Decision, typer.Argument(help="`defer` asks again in 24 hours.")],
    store: StoreOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Record a decision on a lesson. None makes it active."""
    with editor_here(memory_here(store), lesson_id) as editor:
        _report(editor, editor.record(lesson_id, decision), as_json)


@app.command()
def promote(lesson_id: LessonId, store: StoreOption = None, as_json: JsonFlag = False) -> None:
    """Make an adopted lesson active."""
    with editor_here(memory_here(store), lesson_id) as editor:
        _report(editor, editor.promote(lesson_id), as_json)


@app.command()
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


@app.command("list")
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


@app.command()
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
