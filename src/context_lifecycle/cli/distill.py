"""`cl distill`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, Any

import typer

from context_lifecycle.cli.distill_options import (
    LaneOption,
    ModelOption,
    UrlOption,
    anchor_of,
    chosen_lane,
)
from context_lifecycle.cli.distill_timer import timer
from context_lifecycle.cli.memory_options import memory_here
from context_lifecycle.cli.output import JsonFlag, note, report
from context_lifecycle.errors import UsageError
from context_lifecycle.memory.distill import lanes
from context_lifecycle.memory.distill.distillation import Distillation
from context_lifecycle.memory.distill.queue import LEAST_CALLS
from context_lifecycle.text import count, one_line

app = typer.Typer(invoke_without_command=True)
app.command()(timer)

_NOTHING = f"Nothing to do. A session is queued when it ends after {LEAST_CALLS} or more calls."

Json = dict[str, Any]


@app.callback()
def distill(
    context: typer.Context,
    lane: LaneOption = None,
    model: ModelOption = "",
    base_url: UrlOption = "",
    today: Annotated[bool, typer.Option("--today", help="Seal today's sessions too.")] = False,
    seal_only: Annotated[bool, typer.Option("--seal-only", help="Ask no model.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be sent, and change nothing.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Seal each finished day into a log, and have a model propose lessons from it."""
    if context.invoked_subcommand:
        if any(context.params.values()):
            raise UsageError("Options before `timer` would be ignored.", "put them after it.")
        return
    memory = memory_here(None)
    run = Distillation(
        memory, anchor_of(memory), chosen_lane(anchor_of(memory), lane, model, base_url), today
    )
    if dry_run:
        preview = run.preview()
        report(preview, "\n".join(_preview_lines(preview, run.lane.name)), as_json)
        return
    done = run.seal() | (
        {"lane": None, "distilled": [], "failed": []} if seal_only else run.distil()
    )
    lines = [*_done_lines(done), *_unfinished(done)]
    if lines or as_json or not done["failed"]:
        report(done, "\n".join(lines) or _NOTHING, as_json)
    for failure in done["failed"]:
        note("cl: {day} stays queued: {problem}\n  Fix: {fix}".format_map(failure))
    raise typer.Exit(1 if done["failed"] else 0)


def _unfinished(done: Json) -> list[str]:
    waiting = f"Today is not over, so it keeps {count(done['unfinished'], 'session')} queued."
    return [f"{waiting} `--today` seals it now."] if done["unfinished"] else []


def _preview_lines(preview: Json, wanted: str) -> list[str]:
    if not preview["requests"]:
        return _unfinished(preview) or [_NOTHING]
    lane = f"Lane: {preview['lane'] or f'none yet; {lanes.what_to_do(wanted)}'}"
    lines = [lane, "", "--- Instructions, sent with each day", preview["instructions"]]
    for each in preview["requests"]:
        lines += ["", f"--- {each['day']}", each["request"]]
    return [*lines, "", "Nothing was sent or changed.", *_unfinished(preview)]


def _done_lines(done: Json) -> Iterator[str]:
    for log in done["sealed"]:
        yield f"Sealed {log['day']} as {log['path']}"
    for day in done["distilled"]:
        made = f"{count(len(day['lessons']), 'lesson')}, {count(len(day['notes']), 'note')}"
        yield f"Distilled {day['day']} with {done['lane']}: {made}."
        for lesson in day["lessons"]:
            fails = (
                f" (fails {', '.join(lesson['failed_gates'])})" if lesson["failed_gates"] else ""
            )
            yield f"  {lesson['id']}  {lesson['status']}{fails}  {one_line(lesson['text'], 100)}"
        yield from (f"  Added {each['path']}" for each in day["notes"])
        yield from (f"  Refused: {problem}" for problem in day["refused"])
