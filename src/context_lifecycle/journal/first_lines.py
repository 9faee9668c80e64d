"""What a session has from its first moment: a record, and a journal."""

from __future__ import annotations

import os

from context_lifecycle.io.compact_json import dumps
from context_lifecycle.io.files import write_atomic
from context_lifecycle.journal.file import Tail, Totals
from context_lifecycle.store.paths import SessionPaths, make_tmp_dir
from context_lifecycle.text import timestamp


def write_record(path: str, session_id: str, now: float) -> None:
    """The record of a session with no lineage, written without loading a YAML library."""
    lines = {"session_id": session_id, "schema_version": "0.1", "created_at": timestamp(now)}
    write_atomic(path, "".join(f"{key}: {dumps(value)}\n" for key, value in lines.items()))


def open_journal(paths: SessionPaths, now: float, *, clock_runs: bool = True) -> None:
    """A new session's first line."""
    make_tmp_dir(paths.anchor)
    os.makedirs(paths.tmp, exist_ok=True)
    at = round(now, 3)
    totals = Totals(lines=1, at=at, started_at=at if clock_runs else 0.0)
    Tail(paths.journal).append({"at": at, "event": "start"}, totals)
