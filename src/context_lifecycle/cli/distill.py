"""`cl distill`, and its timer."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from context_lifecycle.cli.memory_options import memory_here
from context_lifecycle.cli.output import DryRunFlag, JsonFlag, note, report
from context_lifecycle.config.documents import load_config
from context_lifecycle.errors import AnchorMissing, UsageError
from context_lifecycle.memory.distill import lanes, queue
from context_lifecycle.memory.distill import timer as timing
from context_lifecycle.memory.distill.distillation import Distillation
from context_lifecycle.memory.distill.lanes import CLIENT_LANES, KEY_VARIABLES
from context_lifecycle.memory.distill.queue import LEAST_CALLS
from context_lifecycle.memory.distill.timer import withheld
from context_lifecycle.memory.project_memory import ProjectMemory
from context_lifecycle.models.config import API_LANES
from context_lifecycle.text import count, one_line

if TYPE_CHECKING:
    LaneName = str
else:
    LaneName = Literal[("auto", *API_LANES, *CLIENT_LANES)]
LaneOption = Annotated[LaneName | None, typer.Option(help="Default: the config's, else auto.")]
ModelOption = Annotated[str, typer.Option(help="Default: the config's, else the lane's own.")]
UrlOption = Annotated[
    str, typer.Option(metavar="URL", help="Default: ANTHROPIC_BASE_URL or OPENAI_BASE_URL.")
]

_NOTHING = f"Nothing to do. A session is queued when it ends after {LEAST_CALLS} or more calls."

Json = dict[str, Any]


distill_app = typer.Typer(invoke_without_command=True)


def anchor_of(memory: ProjectMemory) -> str:
    if not memory.anchor:
        raise AnchorMissing("This project has no sessions to distil.", "run `cl init` first.")
    return memory.anchor


def chosen_lane(anchor: str, name: str | None, model: str, base_url: str) -> lanes.Lane:
    config = load_config(anchor).distill
    name = name or config.lane
    ready = lanes.candidates(name)
    if base_url and (ready or [name])[0] in CLIENT_LANES:  # the log would go somewhere else
        fix = f"set {' or '.join(KEY_VARIABLES.values())}, to any word if the server needs no key."
        raise UsageError("--base-url is for the anthropic and openai lanes.", fix)
    if base_url and len(KEY_VARIABLES.keys() & ready) > 1:
        raise UsageError("Two keys are set, and --base-url is for one.", "name its --lane.")
    model = model or config.model
    return lanes.Lane(name=name, model=model, base_url=base_url, seconds=config.timeout_seconds)


@distill_app.command()
def timer(
    action: Annotated[Literal["on", "off", "status"], typer.Argument()] = "status",
    lane: LaneOption = None,
    model: ModelOption = "",
    base_url: UrlOption = "",
    dry_run: DryRunFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Run `cl distill` for this project every night. Missed days are caught up."""
    anchor = anchor_of(memory_here(None))
    wanted = chosen_lane(anchor, lane, model, base_url).name if action == "on" else "auto"
    ready = next(iter(lanes.candidates(wanted)), "")
    # Without its key the timer must fail, not send the log to some other model.
    given = {
        "--lane": ready if ready in KEY_VARIABLES else lane,
        "--model": model,
        "--base-url": base_url,
    }
    job = timing.timer_for(anchor, [f"{k}={v}" for k, v in given.items() if v], os.environ)
    if dry_run and action != "status":
        diffs = {change.path: change.diff() for change in job.changes(action == "on")}
        report({"changes": diffs}, "\n".join(diffs.values()) or "Nothing to change.", as_json)
        return
    if action == "on":
        queue.mark_in_use(anchor)
    _report(job, "" if action == "status" else timing.switch(job, action == "on"), as_json)
    if action == "on" and not ready:
        note(f"It can seal, but not distil, until you {lanes.what_to_do(wanted)}")
    if action == "on" and (secrets := withheld(os.environ)):
        lend = "; ".join(map(job.share_key.format, secrets))
        note(f"Secrets are not stored. To lend yours to the timer, run this at each login: {lend}")
    if action == "on" and ready in KEY_VARIABLES:
        note(f"Or use a logged-in client, with --lane {' or '.join(CLIENT_LANES)}.")


def _report(job: timing.Timer, problem: str, as_json: bool) -> None:
    if job.is_written:
        problem = problem or timing.control([job.probe])
    lines = ["The timer is off."]
    if job.is_written:
        running = f"on: it runs daily at {timing.HOUR:02}:00."
        stalled = f"written, but {job.scheduler} is not running it. {problem}"
        lines = [f"The timer is {stalled if problem else running}", *(f"  {p}" for p in job.files)]
    data = {
        "enabled": job.is_written,
        "running": job.is_written and not problem,
        "scheduler": job.scheduler,
        "files": list(filter(os.path.exists, job.files)),
        "problem": problem or None,
    }
    report(data, "\n".join(lines), as_json)


@distill_app.callback()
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
