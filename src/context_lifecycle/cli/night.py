"""`cl night`."""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from context_lifecycle.cli.output import emit_json, say
from context_lifecycle.cli.run_options import with_run_flags
from context_lifecycle.errors import UsageError
from context_lifecycle.guard.budgets import BUDGETS
from context_lifecycle.lifecycle.requests import LeaseRequest
from context_lifecycle.models.loop import FLAGS
from context_lifecycle.run.night import MAX_TASK_BYTES, check_length, flag_words
from context_lifecycle.run.plan import Plan, make_plan
from context_lifecycle.run.start import start
from context_lifecycle.run.target import RunRequest
from context_lifecycle.secrets import redact
from context_lifecycle.text import count, dollars, one_line
from context_lifecycle.views.gauges import clock_time

_LIKE_A_FILE = re.compile(r"\S+\.(md|txt|rst)", re.IGNORECASE)
_TASK_HELP = "The task, or a file that holds it, or `-` for a pipe. After `--`: the client's flags."


def _of_lists(metavar: str | None, text: str, *flag: str) -> object:
    return typer.Option(*flag, metavar=metavar, help=text, rich_help_panel="A list of tasks")


@with_run_flags(is_night=True)
def night_command(
    request: RunRequest,
    lease: LeaseRequest,
    words: Annotated[list[str] | None, typer.Argument(metavar="TASK", help=_TASK_HELP)] = None,
    no_sandbox: Annotated[
        bool, typer.Option("--no-sandbox", help="Let the agent run commands with no sandbox.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what it would do and may spend, and stop.")
    ] = False,
    tasks: Annotated[str | None, _of_lists("FILE", "A Markdown list: a run for each task.")] = None,
    jobs: Annotated[int | None, _of_lists("N", "How many tasks run at once. Default: 1.")] = None,
    only: Annotated[str | None, _of_lists("NAME", "Run this one task of the list.")] = None,
    as_json: Annotated[
        bool, _of_lists(None, "With --dry-run: the tasks as JSON.", "--json")
    ] = False,
) -> None:
    """Work on a task unattended: `cl night "Port the tests to pytest" --gate "pytest -q"`.

    It works in a private copy, in the sandbox: at most 12 cycles of 30 minutes, 10 hours and $25.
    With --resume, TASK is added to the task of the run that `cl status` shows.
    """
    given, client_args = _split(words or [])
    if given is not None and lease.task:
        raise UsageError("The task is given twice.", "drop --task.")
    if (jobs is not None or only is not None or as_json) and tasks is None:
        raise UsageError("--jobs, --only and --json are for a list.", "add --tasks FILE.")
    if (as_json and not dry_run) or (jobs is not None and jobs < 1):
        raise UsageError("--json needs --dry-run, and --jobs at least 1.", "correct the flag.")
    has_one = any(
        (lease.task, lease.worker, request.resume, request.session, request.handoff, tasks)
    )
    if given is not None or not (has_one or os.isatty(0)):
        lease = replace(lease, task=_read_task("-" if given is None else given))
    request = replace(request, lease=lease, words=client_args, no_sandbox=no_sandbox)
    if tasks is not None:
        raise typer.Exit(_work_through(request, tasks, jobs or 1, only, dry_run, as_json))
    plan = make_plan(request)
    for line in (_as_command(plan), "", _most_it_may_spend(plan, ""), *plan.remarks):
        say(line)
    raise typer.Exit(0 if dry_run else start(plan))


def _work_through(
    request: RunRequest, path: str, jobs: int, only: str | None, dry_run: bool, as_json: bool
) -> int:
    from context_lifecycle.run.task_file import read_tasks
    from context_lifecycle.run.task_list import TaskList, open_tasks

    tasks = read_tasks(path)
    if as_json:  # it needs no client, so that a CI job can make its matrix
        rows = [
            {"name": task.name, "task": redact(task.whole_text), "after": task.open_after}
            for task in open_tasks(tasks, path, only)
        ]
        emit_json({"tasks": rows})
        return 0
    task_list = TaskList(request, path, tasks, jobs, only)
    for task in task_list.tasks:
        say(f"{task.name}: {one_line(redact(task.text), 80)}")
        for key in ("after", "gate", "validate"):
            if values := task.after if key == "after" else task.values(key):
                say(f"  {key}: {redact(', '.join(values))}")
    share = "While other tasks wait, one gets at most half of the money and time that are left."
    for line in (
        "",
        _most_it_may_spend(task_list.plan, " for each task"),
        share,
        *task_list.plan.remarks,
    ):
        say(line)
    return 0 if dry_run else task_list.run()


def _most_it_may_spend(plan: Plan, each: str) -> str:
    return (
        f"At most: {', '.join(_limits(plan, each))}. Dollars and tokens can go one response over."
    )


def _as_command(plan: Plan) -> str:
    """Spells out the `cl run` that the night stands for, in its first client."""
    flags = {**plan.defaults, **plan.request.flags}
    run = replace(
        plan.request,
        words=[*plan.command.head, *plan.command.args],
        lease=plan.target.lease,
        flags={k: v for k, v in flags.items() if k in FLAGS and not FLAGS[k].is_for_nights},
        no_sandbox=False,
    )
    return redact(shlex.join(["cl", "run", *flag_words(run)]))


def _limits(plan: Plan, for_each: str) -> Iterator[str]:
    run, each = plan.options, plan.target.terms.amounts
    usd = min(
        filter(None, (run.total_usd, ((not for_each and each.get("usd")) or 0) * run.cycles)),
        default=0,
    )
    unpriced = f" (or {count(run.unpriced_tokens, 'token')}, if the model has no price)"
    yield dollars(usd) + unpriced * bool(run.unpriced_tokens) if usd else "any number of dollars"
    if run.total_tokens:
        yield count(run.total_tokens, "token")
    minutes = each.get("minutes")
    length = f" of {BUDGETS['minutes'].spell(minutes)}" if minutes else ""
    yield count(run.cycles, "cycle") + length + for_each
    if plan.deadline:
        yield f"until {clock_time(plan.deadline)}"


def _split(words: list[str]) -> tuple[str | None, list[str]]:
    """Returns the task, if there is one, and the client's own arguments."""
    has_task = bool(words) and not re.fullmatch(r"--?\w[\w-]*(=.*)?", words[0])
    task, rest = (words[0], words[1:]) if has_task else (None, words)
    if rest and not rest[0].startswith("-"):
        raise UsageError("The task is in several pieces.", "put it in quotes.")
    return task, rest


def _read_task(given: str) -> str:
    if given == "-":
        data = sys.stdin.buffer.read(MAX_TASK_BYTES + 1)
    elif os.path.exists(given) and not os.path.isdir(given):
        with Path(given).open("rb") as file:
            data = file.read(MAX_TASK_BYTES + 1)
    elif _LIKE_A_FILE.fullmatch(given):
        raise UsageError(f"There is no file {given}.", "check its name, or write the task out.")
    else:
        data = os.fsencode(given)
    check_length(data.decode(errors="replace"))
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError("The task is not UTF-8 text.", "save it as UTF-8.") from None
    if "\0" in text:
        raise UsageError("The task holds a zero byte.", "save it as UTF-8 text.")
    return "\n".join(text.strip().splitlines())
