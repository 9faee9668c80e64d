"""What every checkpoint has in common: how it follows from the last one, and how it is written."""

from __future__ import annotations

import contextlib
import os
import shutil
from typing import Any

from context_lifecycle.changes import snapshots
from context_lifecycle.checkpoint import latest, observed, set_aside, task, worker_results
from context_lifecycle.io.files import read_bytes, remove, write_atomic
from context_lifecycle.journal.file import Totals
from context_lifecycle.journal.first_lines import write_record
from context_lifecycle.journal.portable_session import portable_for
from context_lifecycle.journal.session import Session
from context_lifecycle.models.checkpoint import LoopCheckpoint
from context_lifecycle.store import documents, privacy
from context_lifecycle.store.binding_documents import read_binding_documents
from context_lifecycle.store.paths import DOCUMENT_FOLDERS, new_id
from context_lifecycle.text import timestamp


def make_durable(session: Session, *, is_deliberate: bool = True) -> None:
    """Give a session its folder: it has lived in `tmp/`, or Git has taken the folder away."""
    paths = session.paths
    privacy.before_saving(paths, session.policy.share, is_deliberate=is_deliberate)
    for folder in DOCUMENT_FOLDERS:
        os.makedirs(f"{paths.root}/{folder}", exist_ok=True)
    # A record that Git holds in a stash or on a branch would clash with a second one.
    if not os.path.exists(paths.record) and not os.path.exists(paths.was_durable):
        if kept := read_bytes(paths.kept("session")):
            write_atomic(paths.record, kept)
        else:
            write_record(paths.record, paths.session_id, session.totals.started_at or session.now)
    with contextlib.suppress(OSError):
        write_atomic(paths.was_durable, "", sync=False)
    if os.path.exists(paths.kept("handoff")) and not os.listdir(paths.handoffs):
        shutil.copy2(
            paths.kept("handoff"), f"{paths.handoffs}/{new_id('handoff', session.now)}.yaml"
        )


def next_checkpoint(session: Session, on_disk: observed.OnDisk, saved_by: str) -> dict[str, Any]:
    """The last written checkpoint's fields, brought up to date with what was observed since."""
    found = read_binding_documents(session.paths)
    earlier = latest.written_checkpoint(session, found)
    data = documents.plain(earlier or LoopCheckpoint())
    seen = latest.with_draft(session, earlier) or LoopCheckpoint()
    events = observed.recent_events(session)
    facts = observed.observe(session, on_disk, seen.observed, events, since=data["created_at"])
    facts["prompts"] = task.prompts_of(session, seen, events, portable_for(session))
    if not session.policy.latest_checkpoint or saved_by == "command":
        data["orchestrator"]["context_risk"] = {}
    if command := found.config.loop.relaunch_command:
        data["relaunch_metadata"]["relaunch_command"] = command
    if earlier and on_disk.was_edited_after_done(earlier):
        data |= {"done": False, "validation": None}  # it passed on other files
    data["orchestrator"]["current_cycle_id"] = str(found.record.cycle)
    results, dropped = worker_results.results_of(session, earlier)
    now = timestamp(session.now)
    return data | {
        "checkpoint_id": new_id("chk", session.now),
        "created_at": now,
        "updated_at": now,
        "parent_checkpoint_id": latest.parent_id(session, earlier),
        "session_id": session.paths.session_id,
        "saved_by": saved_by,
        "task": task.task_of(session, found, earlier) or data["task"],
        "done": data["done"] and not any(event.event == "prompt" for event in events),
        "orchestrator_cycle_id": str(found.record.cycle),
        "latest_worker_outputs": results,
        "older_worker_outputs": dropped,
        "set_aside": set_aside.summaries(session, found, earlier),
        "observed": facts,
    }


def as_checkpoint(session: Session, data: dict[str, Any]) -> LoopCheckpoint:
    return LoopCheckpoint.model_validate(portable_for(session).data(data))


def write(
    session: Session, data: dict[str, Any], on_disk: observed.OnDisk, *, durable: bool = True
) -> LoopCheckpoint:
    checkpoint, paths = as_checkpoint(session, data), session.paths
    if not durable:
        documents.save(paths.draft, checkpoint)
        return checkpoint
    make_durable(session, is_deliberate=checkpoint.saved_by != "automatic")
    documents.save(latest.checkpoint_file(paths, checkpoint.checkpoint_id), checkpoint)
    snapshots.name_point(session, on_disk.point, checkpoint.checkpoint_id)
    with contextlib.suppress(OSError):  # it is saved, whatever becomes of `tmp/`
        remove(paths.draft)
        remove(paths.outputs)
    return checkpoint


def journal(session: Session, checkpoint: LoopCheckpoint, totals: Totals, **fields: Any) -> None:
    session.record(
        "checkpoint",
        totals.replace(done=checkpoint.done),
        checkpoint_id=checkpoint.checkpoint_id,
        saved_by=checkpoint.saved_by,
        done=checkpoint.done,
        **fields,
    )
