"""`cl night`."""

from __future__ import annotations

import os
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from context_lifecycle.cli.lease_options import with_lease
from context_lifecycle.cli.output import say
from context_lifecycle.cli.run_options import with_run_flags
from context_lifecycle.errors import UsageError
from context_lifecycle.lifecycle.requests import LeaseRequest
from context_lifecycle.run.night import Night, as_command, expand, most_it_may_spend
from context_lifecycle.run.options import Flags
from context_lifecycle.run.plan import make_plan
from context_lifecycle.run.start import start
from context_lifecycle.run.target import Choice

_MAX_TASK_BYTES = 60_000  # it has to fit in one argument of the client's command line
_LIKE_A_FILE = re.compile(r"\S+\.(md|txt|rst)", re.IGNORECASE)
_TASK_HELP = "The task, or a file that holds it, or `-` for a pipe. After `--`: the client's flags."


@with_run_flags
@with_lease
def command(
    lease: LeaseRequest,
    flags: Flags,
    choice: Choice,
    words: Annotated[list[str] | None, typer.Argument(metavar="TASK", help=_TASK_HELP)] = None,
    runtime: Annotated[
        str | None, typer.Option(metavar="NAME", help="The client. Default: an installed one.")
    ] = None,
    no_sandbox: Annotated[
        bool, typer.Option("--no-sandbox", help="Grant the shell without any sandbox.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the `cl run` that this stands for, and stop.")
    ] = False,
) -> None:
    """Work on a task unattended: `cl night "Port the tests to pytest" --gate "pytest -q"`.

    It runs in a worktree, under the sandbox: 12 cycles of at most 30 minutes and 150,000 context
    tokens, for 10 hours and $25 in all. Every flag of `cl run` overrides a default.
    """
    given, client_args = _split(words or [])
    if given is not None and lease.task:
        raise UsageError("The task is given twice.", "drop --task.")
    has_one = lease.task or lease.worker or choice != Choice()
    if given is not None or not (has_one or os.isatty(0)):
        lease = replace(lease, task=_read_task("-" if given is None else given))
    request, remarks = expand(Night(lease, flags, choice, runtime, no_sandbox, client_args))
    plan = make_plan(request)
    for line in (as_command(request), "", most_it_may_spend(plan), *remarks):
        say(line)
    sys.stdout.flush()
    raise typer.Exit(0 if dry_run else start(plan))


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
