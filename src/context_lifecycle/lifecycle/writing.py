"""What every checkpoint has in common: how it follows from the last one, and how it is written."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, TypeVar

from context_lifecycle.changes import snapshots
from context_lifecycle.config import documents, privacy
from context_lifecycle.config.binding_documents import BindingDocuments, read_binding_documents
from context_lifecycle.config.paths import DOCUMENT_FOLDERS, SessionPaths, new_id
from context_lifecycle.errors import CLError
from context_lifecycle.io.files import (
    append_line,
    read_bytes,
    read_json_lines,
    remove,
    write_atomic,
)
from context_lifecycle.lifecycle import latest, observed, task
from context_lifecycle.models.checkpoint import LoopCheckpoint
from context_lifecycle.session.journal import Totals
from context_lifecycle.session.state import Session, write_record
from context_lifecycle.text import clip, one_line, timestamp

# Keeping a document's growing lists under the size that `cl` reads. Callers count what goes.

ITEM_CHARACTERS = 2_000

Item = TypeVar("Item")


def newest_that_fit(items: Sequence[Item], room_bytes: int) -> list[Item]:
    """JSON's size stands in for YAML's, which is never much larger."""
    sizes = accumulate(len(json.dumps(item)) + 8 for item in reversed(items))
    return list(items[len(items) - sum(size <= room_bytes for size in sizes) :])


# Checkpoints that the latest does not continue: Git had put them in a stash or on a branch.


def summaries(
    session: Session, found: BindingDocuments, written: LoopCheckpoint | None
) -> dict[str, str]:
    """Maps each set-aside checkpoint's id to what it said. `written` may know of some already."""
    known = written.set_aside if written else {}
    return dict(_still_away(session)) | known | dict(_come_back(session, found, written))


def _still_away(session: Session) -> Iterator[tuple[str, str]]:
    """Yields the last checkpoint that Git still holds away, with its summary from the journal."""
    stated = (e for e in session.tail.find("saved_by", "command") if e.text)
    for entry in stated:
        if not os.path.exists(latest.checkpoint_file(session.paths, entry.checkpoint_id)):
            yield entry.checkpoint_id, entry.text
            return  # it stood for those before it


def _come_back(
    session: Session, found: BindingDocuments, written: LoopCheckpoint | None
) -> Iterator[tuple[str, str]]:
    paths, record = session.paths, found.record
    heads = documents.checkpoint_heads(paths)[1:] if session.policy.is_forked else []
    if record.resumed_from:
        with contextlib.suppress(CLError):
            heads += documents.checkpoint_heads(SessionPaths(paths.anchor, record.resumed_from))
    continued = (record.resumed_checkpoint_id, written.checkpoint_id if written else "")
    for link in map(documents.checkpoint_link, heads):
        if link.checkpoint_id not in continued:
            with contextlib.suppress(CLError):
                other = documents.load(link.path, LoopCheckpoint, paths.anchor)
                # Hand-written ones seldom name a parent: there, the later replaces the earlier.
                if other.saved_by != "hand" and (said := _what_it_said(other)):
                    yield link.checkpoint_id, said


def _what_it_said(checkpoint: LoopCheckpoint) -> str:
    parts = [checkpoint.operator_summary or checkpoint.observed.last_words]
    parts += [f"Next: {action}" for action in checkpoint.next_actions]
    parts += [f"Blocker: {blocker.description}" for blocker in checkpoint.unresolved_blockers]
    return clip(" | ".join(filter(None, parts)), ITEM_CHARACTERS)


# What a session's workers and subagents have reported, on its way into its checkpoints.

_ROOM_BYTES = 300_000


def report_to(session: Session, worker_id: str, summary: str, **more: str) -> None:
    """Holds a worker's result for `session`'s next checkpoint. The caller holds its lock."""
    summary = session.portable().text(summary, ITEM_CHARACTERS)
    result = {"worker_id": worker_id, "summary": summary, "timestamp": timestamp(session.now)}
    append_line(session.paths.outputs, json.dumps(result | more))
    unsaved = session.totals.replace(unsaved=session.totals.unsaved + 1)
    session.record("worker_result", unsaved, worker=worker_id, text=one_line(summary, 500))


def tell_issuer(session: Session, checkpoint: LoopCheckpoint) -> None:
    """Reports a worker's checkpoint to its issuer. The caller holds the session's lock."""
    paths = session.paths
    for issuer in session.issuers[:1]:
        report_to(
            issuer,
            read_binding_documents(paths).handoff.target_worker_id or paths.session_id,
            checkpoint.operator_summary or checkpoint.observed.last_words,
            capsule_id=next(iter(checkpoint.active_capsule_ids), ""),
            artifact_path=paths.shown(latest.checkpoint_file(paths, checkpoint.checkpoint_id)),
        )


def results_of(
    session: Session, earlier: LoopCheckpoint | None
) -> tuple[list[dict[str, Any]], int]:
    """Returns the results, oldest first, and how many older ones only earlier checkpoints hold."""
    earlier = earlier or LoopCheckpoint()
    results = [documents.plain(result) for result in earlier.latest_worker_outputs]
    known = set(map(_identity, results))
    results += [r for r in read_json_lines(session.paths.outputs) if _identity(r) not in known]
    kept = newest_that_fit(results, _ROOM_BYTES)
    return kept, earlier.older_worker_outputs + len(results) - len(kept)


def _identity(result: dict[str, Any]) -> tuple[str, ...]:
    return result["worker_id"], result["timestamp"], result["summary"]


# What every checkpoint has in common: how it follows from the last one, and how it is written.


def make_durable(session: Session, *, is_deliberate: bool = True) -> None:
    """Gives a session its folder: it has lived in `tmp/`, or Git has taken the folder away."""
    paths = session.paths
    if is_deliberate:
        latest.share(paths)
    elif session.policy.share == "deliberate":
        privacy.hide_from_git(paths)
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
    """Returns the last checkpoint's fields, brought up to date with what was observed since."""
    found = read_binding_documents(session.paths)
    earlier = latest.written_checkpoint(session, found)
    data = documents.plain(earlier or LoopCheckpoint())
    seen = latest.with_draft(session, earlier) or LoopCheckpoint()
    events = observed.recent_events(session)
    facts = observed.observe(session, on_disk, seen.observed, events, since=data["created_at"])
    facts["prompts"] = task.prompts_of(session, seen, events, session.portable())
    if not session.policy.latest_checkpoint or saved_by == "command":
        data["orchestrator"]["context_risk"] = {}
    if command := found.config.loop.relaunch_command:
        data["relaunch_metadata"]["relaunch_command"] = command
    if earlier and on_disk.was_edited_after_done(earlier):
        data |= {"done": False, "validation": None}  # it passed on other files
    data["orchestrator"]["current_cycle_id"] = str(found.record.cycle)
    results, dropped = results_of(session, earlier)
    its_task, now = task.task_of(session, found, earlier) or data["task"], timestamp(session.now)
    return data | {
        "checkpoint_id": new_id("chk", session.now),
        "created_at": now,
        "updated_at": now,
        "parent_checkpoint_id": latest.parent_id(session, earlier),
        "session_id": session.paths.session_id,
        "saved_by": saved_by,
        "task": its_task,
        "task_is_prompt": task.is_prompt(its_task, found, earlier),
        "done": data["done"] and not any(event.event == "prompt" for event in events),
        "orchestrator_cycle_id": str(found.record.cycle),
        "latest_worker_outputs": results,
        "older_worker_outputs": dropped,
        "set_aside": summaries(session, found, earlier),
        "observed": facts,
    }


def as_checkpoint(session: Session, data: dict[str, Any]) -> LoopCheckpoint:
    return LoopCheckpoint.model_validate(session.portable().data(data))


def write(
    session: Session, data: dict[str, Any], on_disk: observed.OnDisk, *, durable: bool = True
) -> LoopCheckpoint:
    checkpoint, paths = as_checkpoint(session, data), session.paths
    if not durable:
        documents.save(paths.draft, checkpoint)
        return checkpoint
    make_durable(session, is_deliberate=checkpoint.saved_by != "automatic")
    latest.save_checkpoint(paths, checkpoint)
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
