"""Stores runs' records: one for each run, in the user's state folder."""

from __future__ import annotations

import contextlib
import glob
import json
import os
import shlex
import zlib
from collections.abc import Iterator
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, cast

from context_lifecycle.config.anchor import follow_move
from context_lifecycle.config.paths import RunPaths, SessionPaths, UserPaths, is_safe_id, runs_dir
from context_lifecycle.errors import InvalidFile, LockTimeout, Refused
from context_lifecycle.io.files import Lock, read_bytes, read_state, write_atomic
from context_lifecycle.io.processes import is_running

if TYPE_CHECKING:
    from context_lifecycle.models.run import RunRecord


def save_run(run: RunRecord) -> None:
    follow_move(run.anchor, has_state=True)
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
            raise run_busy(name) from None
        yield


def run_busy(name: str) -> Refused:
    fix = f"wait for it, or end it with `cl stop {shlex.quote(name)}`."
    return Refused(f"Another `cl` is at work in the run {name}.", fix)


def run_of(paths: SessionPaths, *, read_only: bool = False) -> RunRecord | None:
    """Finds the run that a session worked for: its record here, else the copy that Git carries."""

    def stored(name: str, run_id: str) -> RunRecord | None:
        run = load_run(paths.anchor, name, read_only=read_only) if is_safe_id(name) else None
        return run if run and run.run_id == run_id else None

    if (link := read_state(paths.run_link)) and (run := stored(link["name"], link["run_id"])):
        return run
    if not os.path.isdir(paths.runs):
        return None
    from context_lifecycle.session.shared_runs import read_shared

    shared = read_shared(paths)
    if shared and shared.repo and not (is_under_way(shared) or load_run(paths.anchor, shared.name)):
        with contextlib.suppress(OSError):  # version 1.0 made it here, and kept no other record
            save_run(shared)
    return shared and (stored(shared.name, shared.run_id) or shared)


def is_under_way(run: RunRecord) -> bool:
    """A run with no ending that is not under way was killed, or runs on another machine."""
    return run.ended is None and (is_running(run.process) or _started_us(run))


def _started_us(run: RunRecord) -> bool:
    """A client's sandbox may hide the process; but nothing that a run starts outlives it."""
    is_its_session = os.environ.get("CL_SESSION_ID", "") in (c.session_id for c in run.cycles[-1:])
    return is_its_session and os.path.exists(os.environ.get("CL_BRIEF_FILE", ""))
