"""Keeping a run's record beside its checkpoints.

Each change is a new file, `RUN_ID.NUMBER.yaml`, in the folder of the session at work. It holds the
run as it then stood, with that session's cycle alone; the last has every cycle. So Git never sees a
file change, and a long run costs no more than its length.
"""

from __future__ import annotations

import contextlib
import glob
import json
import os
import re
import shlex
import zlib
from collections.abc import Iterable, Iterator
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, cast

from context_lifecycle.config.moves import follow
from context_lifecycle.config.paths import RunPaths, SessionPaths, UserPaths, runs_dir, session_ids
from context_lifecycle.errors import InvalidFile, LockTimeout, Refused
from context_lifecycle.io.files import read_bytes, read_state, write_atomic
from context_lifecycle.io.lock import Lock
from context_lifecycle.io.processes import is_running

if TYPE_CHECKING:
    from context_lifecycle.models.run import RunRecord

_NAME = re.compile(r"(run-[\w-]+)\.(\d+)\.yaml")


def save_run(run: RunRecord) -> None:
    follow(run.anchor, has_state=True)
    fields = run.model_dump(mode="json")
    write_atomic(
        RunPaths(run.anchor, run.name).record, json.dumps(fields | {"seal": _seal(fields)})
    )


def load_run(anchor: str, name: str, *, read_only: bool = False) -> RunRecord | None:
    """`read_only` spares `cl status` Pydantic: the result has a record's fields and no methods."""
    return _load(RunPaths(anchor, name).record, read_only)


def list_runs(anchor: str, *, read_only: bool = False) -> list[RunRecord]:
    """Lists the anchor's runs on this machine, the last one saved first."""
    return _load_all(glob.escape(runs_dir(anchor)), read_only)


def all_runs(*, read_only: bool = False) -> list[RunRecord]:
    return _load_all(f"{glob.escape(UserPaths(os.environ).runs)}/*", read_only)


def _load_all(folders: str, read_only: bool) -> list[RunRecord]:
    files = sorted(glob.glob(f"{folders}/*/run.json"), key=os.path.getmtime, reverse=True)
    return [run for file in files if (run := _load(file, read_only))]


def _load(path: str, read_only: bool) -> RunRecord | None:
    if (data := read_bytes(path)) is None:
        return None
    try:
        fields = json.loads(data)
        seal = fields.pop("seal", None) if isinstance(fields, dict) else None
        if read_only and seal == _seal(fields):
            return cast("RunRecord", json.loads(data, object_hook=lambda o: SimpleNamespace(**o)))
        from context_lifecycle.models.run import RunRecord

        return RunRecord.model_validate(fields)
    except ValueError:
        fix = "upgrade `cl` if a newer one wrote it, or else delete it. The run's branch stays."
        raise InvalidFile(f"{path} cannot be read as a run's record.", fix) from None


def _seal(fields: Any) -> int:
    """Sums up the fields and the model's source. While it matches, the fields are valid."""
    model = read_bytes(f"{os.path.dirname(__file__)}/../models/run.py") or b""
    return zlib.crc32(json.dumps(fields).encode(), zlib.crc32(model))


@contextlib.contextmanager
def holding(anchor: str, name: str) -> Iterator[None]:
    """Keeps every other `cl` from changing the run, its working copy or its branch."""
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(Lock(RunPaths(anchor, name).lock, seconds=0))
        except LockTimeout:
            fix = f"wait for it, or end it with `cl stop {shlex.quote(name)}`."
            raise Refused(f"Another `cl` is at work in the run {name}.", fix) from None
        yield


def run_of(paths: SessionPaths, *, read_only: bool = False) -> RunRecord | None:
    """Finds the run that a session worked for: its record here, else the copy that Git carries."""
    link = read_state(paths.run_link)
    run = load_run(paths.anchor, link["name"], read_only=read_only) if link else None
    return run if run and run.run_id == link["run_id"] else read_shared(paths)


def save_part(paths: SessionPaths, run: RunRecord, version: int) -> None:
    from context_lifecycle.config import documents

    home = os.path.expanduser("~/")  # the record may be pushed
    worktree = run.worktree and re.sub(f"^{re.escape(home)}", "~/", run.worktree)
    whole = run.model_copy(update={"worktree": worktree})
    path = f"{paths.runs}/{run.run_id}.{version:04}.yaml"
    if run.ended:
        with contextlib.suppress(InvalidFile):  # too large: the reader joins the parts instead
            return documents.save(path, whole)
    return documents.save(path, whole.model_copy(update={"cycles": run.cycles[-1:]}))


def read_shared(paths: SessionPaths) -> RunRecord | None:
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
    from context_lifecycle.config import documents
    from context_lifecycle.models.run import RunRecord

    for path in files:
        with contextlib.suppress(InvalidFile):
            run = documents.load(path, RunRecord, anchor)
            run.worktree = run.worktree and os.path.expanduser(run.worktree)
            return run
    return None
