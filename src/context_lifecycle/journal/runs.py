"""Keeping a run's record beside its checkpoints.

Each change is a new file, `RUN_ID.NUMBER.yaml`, in the folder of the session at work. It holds the
run as it then stood, with that session's cycle alone; the last has every cycle. So Git never sees a
file change, and a long run costs no more than its length.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Iterator

from context_lifecycle.errors import InvalidFile
from context_lifecycle.io.processes import is_running
from context_lifecycle.models.run import RunRecord
from context_lifecycle.store import documents
from context_lifecycle.store.paths import SessionPaths, session_ids

_NAME = re.compile(r"(run-[\w-]+)\.(\d+)\.yaml")


def save_run(paths: SessionPaths, run: RunRecord, version: int) -> None:
    home = os.path.expanduser("~/")  # the record may be pushed
    worktree = run.worktree and re.sub(f"^{re.escape(home)}", "~/", run.worktree)
    whole = run.model_copy(update={"worktree": worktree})
    path = f"{paths.runs}/{run.run_id}.{version:04}.yaml"
    if run.ended:
        with contextlib.suppress(InvalidFile):  # too large: the reader joins the parts instead
            return documents.save(path, whole)
    return documents.save(path, whole.model_copy(update={"cycles": run.cycles[-1:]}))


def read_run(paths: SessionPaths) -> RunRecord | None:
    """The whole of the last run that worked in this session, later cycles included."""
    own = max(_newest_parts(paths), key=lambda part: part.started_at, default=None)
    if own is None or len(own.cycles) > 1 or own.max_cycles == 1:
        return own
    sessions = (
        SessionPaths(paths.anchor, name)
        for name in session_ids(paths.anchor, "sessions", "archived")
    )
    parts = [part for session in sessions for part in _newest_parts(session, own.run_id)]
    parts.sort(key=lambda part: [cycle.number for cycle in part.cycles[-1:]])
    cycles = {cycle.number: cycle for part in parts for cycle in part.cycles}
    return parts[-1].model_copy(update={"cycles": [cycles[n] for n in sorted(cycles)]})


def is_under_way(run: RunRecord) -> bool:
    """A run with no ending that is not under way was killed, or runs on another machine."""
    return run.ended is None and (is_running(run.process) or _started_us(run))


def _started_us(run: RunRecord) -> bool:
    """A client's sandbox may hide the process; but nothing that a run starts outlives it."""
    is_its_session = os.environ.get("CL_SESSION_ID", "") in (c.session_id for c in run.cycles[-1:])
    return is_its_session and os.path.exists(os.environ.get("CL_BRIEF_FILE", ""))


def _newest_parts(paths: SessionPaths, only: str = "") -> Iterator[RunRecord]:
    """For each run in this session, its newest file that can be read."""
    versions: dict[str, dict[int, str]] = {}
    for path in paths.files("runs"):
        if (name := _NAME.fullmatch(os.path.basename(path))) and only in ("", name[1]):
            versions.setdefault(name[1], {})[int(name[2])] = path
    for files in versions.values():
        if part := _first_readable((files[n] for n in sorted(files, reverse=True)), paths.anchor):
            yield part


def _first_readable(files: Iterable[str], anchor: str) -> RunRecord | None:
    for path in files:
        with contextlib.suppress(InvalidFile):
            run = documents.load(path, RunRecord, anchor)
            run.worktree = run.worktree and os.path.expanduser(run.worktree)
            return run
    return None
