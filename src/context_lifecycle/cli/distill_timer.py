"""`cl distill timer`."""

from __future__ import annotations

import os
from typing import Annotated, Literal

import typer

from context_lifecycle.cli.distill_options import (
    LaneOption,
    ModelOption,
    UrlOption,
    anchor_of,
    chosen_lane,
)
from context_lifecycle.cli.memory_options import memory_here
from context_lifecycle.cli.output import DryRunFlag, JsonFlag, note, report
from context_lifecycle.memory.distill import lanes, queue, timer_variables
from context_lifecycle.memory.distill import timer as timing
from context_lifecycle.memory.distill.keys import VARIABLES
from context_lifecycle.models.distill import CLIENT_LANES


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
        "--lane": ready if ready in VARIABLES else lane,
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
    if action == "on" and (secrets := timer_variables.withheld(os.environ)):
        lend = "; ".join(map(job.share_key.format, secrets))
        note(f"Secrets are not stored. To lend yours to the timer, run this at each login: {lend}")
    if action == "on" and ready in VARIABLES:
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
