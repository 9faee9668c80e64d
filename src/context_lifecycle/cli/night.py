"""`cl night`."""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import typer

from context_lifecycle.cli.lease_options import with_lease
from context_lifecycle.cli.output import say
from context_lifecycle.cli.run_options import with_run_flags
from context_lifecycle.errors import UsageError
from context_lifecycle.guard.budgets import BUDGETS
from context_lifecycle.models.loop import FLAGS, flag_of
from context_lifecycle.run.plan import Plan, make_plan
from context_lifecycle.run.start import start
from context_lifecycle.run.target import RunRequest
from context_lifecycle.secrets import redact
from context_lifecycle.text import count, dollars
from context_lifecycle.views.gauges import clock_time

_MAX_TASK_BYTES = 60_000  # it has to fit in one argument of the client's command line
_LIKE_A_FILE = re.compile(r"\S+\.(md|txt|rst)", re.IGNORECASE)
_TASK_HELP = "The task, or a file that holds it, or `-` for a pipe. After `--`: the client's flags."


@with_lease
@with_run_flags(is_night=True)
def command(
    request: RunRequest,
    words: Annotated[list[str] | None, typer.Argument(metavar="TASK", help=_TASK_HELP)] = None,
    no_sandbox: Annotated[
        bool, typer.Option("--no-sandbox", help="Let the agent run commands with no sandbox.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what it would do and may spend, and stop.")
    ] = False,
) -> None:
    """Work on a task unattended: `cl night "Port the tests to pytest" --gate "pytest -q"`.

    It works in a private copy, in the sandbox: at most 12 cycles of 30 minutes, 10 hours and $25.
    With --resume, TASK is added to the task of the run that `cl status` shows.
    """
    (given, client_args), lease = _split(words or []), request.lease
    if given is not None and lease.task:
        raise UsageError("The task is given twice.", "drop --task.")
    has_one = lease.task or lease.worker or request.resume or request.session or request.handoff
    if given is not None or not (has_one or os.isatty(0)):
        lease = replace(lease, task=_read_task("-" if given is None else given))
    plan = make_plan(replace(request, lease=lease, words=client_args, no_sandbox=no_sandbox))
    limits = f"At most: {', '.join(_limits(plan))}. Dollars and tokens can go one response over."
    for line in (_as_command(plan), "", limits, *plan.remarks):
        say(line)
    raise typer.Exit(0 if dry_run else start(plan))


def _as_command(plan: Plan) -> str:
    """Spells out the `cl run` that the night stands for, in its first client."""
    request, lease = plan.request, asdict(plan.target.lease)
    flags = {
        key: value for key, value in {**plan.defaults, **request.flags}.items() if key in FLAGS
    }
    named = {
        "--resume": request.resume,
        "--session": request.session,
        "--handoff": request.handoff,
        **{BUDGETS[name].flag: amount for name, amount in lease.pop("budgets").items()},
        **{flag_of(key): value or None for key, value in lease.items()},
        **{flag_of(key): value for key, value in flags.items() if not FLAGS[key].is_for_nights},
    }
    words = ["cl", "run"]
    for flag, given in named.items():
        for value in given if isinstance(given, tuple) else [given]:
            if value is not None and value is not False:
                spelt = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
                words += [flag] if value is True else [flag, spelt]
    return redact(shlex.join([*words, "--", *plan.command.head, *plan.command.args]))


def _limits(plan: Plan) -> Iterator[str]:
    run, each = plan.options, plan.target.terms.amounts
    usd = min(filter(None, (run.total_usd, (each.get("usd") or 0) * run.cycles)), default=0)
    unpriced = f" (or {count(run.unpriced_tokens, 'token')}, if the model has no price)"
    yield dollars(usd) + unpriced * bool(run.unpriced_tokens) if usd else "any number of dollars"
    if run.total_tokens:
        yield count(run.total_tokens, "token")
    minutes = each.get("minutes")
    length = f" of {BUDGETS['minutes'].spell(minutes)}" if minutes else ""
    yield count(run.cycles, "cycle") + length
    if plan.deadline:
        yield f"until {clock_time(plan.deadline)}"


def _split(words: list[str]) -> tuple[str | None, list[str]]:
    """The task, if there is one, and the client's own arguments."""
    has_task = bool(words) and not re.fullmatch(r"--?\w[\w-]*(=.*)?", words[0])
    task, rest = (words[0], words[1:]) if has_task else (None, words)
    if rest and not rest[0].startswith("-"):
        raise UsageError("The task is in several pieces.", "put it in quotes.")
    return task, rest


def _read_task(given: str) -> str:
    if given == "-":
        data = sys.stdin.buffer.read(_MAX_TASK_BYTES + 1)
    elif os.path.exists(given) and not os.path.isdir(given):
        with Path(given).open("rb") as file:
            data = file.read(_MAX_TASK_BYTES + 1)
    elif _LIKE_A_FILE.fullmatch(given):
        raise UsageError(f"There is no file {given}.", "check its name, or write the task out.")
    else:
        data = os.fsencode(given)
    if len(data) > _MAX_TASK_BYTES:
        fix = "commit it as a file, and let the task tell the agent to read that."
        raise UsageError(f"The task is longer than {_MAX_TASK_BYTES:,} bytes.", fix)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError("The task is not UTF-8 text.", "save it as UTF-8.") from None
    if "\0" in text:
        raise UsageError("The task holds a zero byte.", "save it as UTF-8 text.")
    return "\n".join(text.strip().splitlines())
