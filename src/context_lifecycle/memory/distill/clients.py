"""Asking a model through a client, in an empty folder, with no tools and no hooks."""

from __future__ import annotations

import functools
import os
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from context_lifecycle.guard.safety.protection import SESSION_VARIABLES
from context_lifecycle.hosts.registry import part, record, records
from context_lifecycle.io.commands import run_limited
from context_lifecycle.memory.distill.keys import without_keys
from context_lifecycle.memory.distill.lanes import Lane, LaneDown
from context_lifecycle.memory.distill.proposals import BadReply
from context_lifecycle.memory.distill.request import INSTRUCTIONS
from context_lifecycle.secrets import redact
from context_lifecycle.text import one_line

_PROBE_SECONDS = 30.0


def _run(lane: Lane, folder: str, args: Sequence[str], stdin: str = "") -> tuple[str, str]:
    """The client's output, and what went wrong if it failed."""
    Path(folder, "in").write_text(stdin, "utf-8")
    ties = {*SESSION_VARIABLES, *(name for host in records() for name in host.variables)}
    unset = [word for name in sorted(ties) for word in ("-u", name)]
    program = os.path.abspath(shutil.which(record(lane.name).program) or lane.name)
    command = shlex.join(["/usr/bin/env", *unset, program, *args])
    outcome = run_limited(f"{command} <in >out", folder, lane.seconds)
    last_words = outcome.output.strip().rpartition("\n")[2]  # a client may first repeat the prompt
    trouble = "" if outcome.passed else last_words or f"exit code {outcome.exit_code}."
    if outcome.exit_code is None:
        raise LaneDown(f"`{lane.name}` timed out after {lane.seconds:g} seconds.")
    return Path(folder, "out").read_text("utf-8", "replace"), trouble


def is_logged_in(name: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        lane = Lane(name=name, seconds=_PROBE_SECONDS)
        return not _run(lane, folder, part(name, "distill").LOGIN_STATUS)[1]


def ask(lane: Lane, request: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        run = functools.partial(_run, lane, folder)
        try:
            reply, trouble = part(lane.name, "distill").ask(
                run, folder, lane.model, INSTRUCTIONS, request
            )
        except (AttributeError, LookupError, TypeError, ValueError):
            raise BadReply(f"`{lane.name}` printed something other than its JSON.") from None
    if trouble:
        raise LaneDown(f"`{lane.name}` failed: {one_line(redact(without_keys(trouble)), 300)}")
    return str(reply)
