"""What all checkpoints share: how one follows from the last, and how it is stored and found.

A checkpoint is stored in two parts. Git may get its file, so a person's prompts and the agent's
command lines lie apart from it, in `tmp/`.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, TypeVar

from context_lifecycle.changes import snapshots
from context_lifecycle.config import documents, portable
from context_lifecycle.config.binding_documents import BindingDocuments, read_binding_documents
from context_lifecycle.config.paths import DOCUMENT_FOLDERS, SessionPaths, file_name, new_id
from context_lifecycle.errors import CLError, InvalidFile
from context_lifecycle.io.files import (
    append_line,
    read_bytes,
    read_json_lines,
    read_state,
    remove,
    write_atomic,
    write_state,
)
from context_lifecycle.lifecycle import observed, task
from context_lifecycle.models.checkpoint import LoopCheckpoint, Observed
from context_lifecycle.session.journal import Totals
from context_lifecycle.session.state import Session, write_record
from context_lifecycle.text import clip, one_line, timestamp

_UNSHARED = ("prompts", "commands", "failures", "last_test")  # of `observed`

ITEM_CHARACTERS = 2_000

Item = TypeVar("Item")

_RESULTS_BYTES = 300_000


def checkpoint_file(paths: SessionPaths, checkpoint_id: str) -> str:
    return f"{paths.checkpoints}/{checkpoint_id}.yaml"


def save_checkpoint(paths: SessionPaths, checkpoint: LoopCheckpoint) -> None:
    fields = documents.plain(checkpoint)
    unshared = {name: fields["observed"].pop(name, None) for name in _UNSHARED}
    if test := unshared["last_test"]:
        fields["observed"]["last_test"] = test | {"command": "a test command"}
    if checkpoint.task_is_prompt:
        fields["task"] = ""
    with contextlib.suppress(OSError):  # a full `tmp/` must not cost the checkpoint
        write_state(_unshared_file(paths, checkpoint), {"task": checkpoint.task, **unshared})
    path = checkpoint_file(paths, checkpoint.checkpoint_id)
    documents.save(path, LoopCheckpoint.model_validate(fields))


def load_checkpoint(paths: SessionPaths, path: str) -> LoopCheckpoint:
    """Reads a checkpoint, with the part that Git does not get if it was saved on this machine."""
    checkpoint = documents.load(path, LoopCheckpoint, paths.anchor)
    if unshared := read_state(_unshared_file(paths, checkpoint)):
        checkpoint.task = checkpoint.task or unshared["task"]
        observed = documents.plain(checkpoint.observed) | {n: unshared[n] for n in _UNSHARED}
        checkpoint.observed = Observed.model_validate(observed)
    return checkpoint


def _unshared_file(paths: SessionPaths, checkpoint: LoopCheckpoint) -> str:
    return f"{paths.unshared}/{file_name(checkpoint.checkpoint_id)}.json"


def share_with_git(paths: SessionPaths) -> None:
    """Lets Git see a conversation. An older `cl` saved its prompts inside the checkpoints."""
    if not os.path.exists(paths.private_mark):
        return
    for path in paths.files("checkpoints"):
        with contextlib.suppress(InvalidFile):
            stored = documents.load(path, LoopCheckpoint, paths.anchor)
            is_ours = path == checkpoint_file(paths, stored.checkpoint_id)
            if is_ours and (stored.observed.prompts or stored.observed.commands):
                stored.task_is_prompt = True
                save_checkpoint(paths, stored)
    remove(paths.private_mark)


def written_checkpoint(session: Session, found: BindingDocuments) -> LoopCheckpoint | None:
    """Returns the session's latest readable checkpoint, else the one that it resumed."""
    paths, record = session.paths, found.record
    if latest := session.policy.latest_checkpoint:
        with contextlib.suppress(InvalidFile):
            return load_checkpoint(paths, latest)
        links = documents.checkpoint_links(paths)
        for link in sorted(links, key=lambda x: documents.age_order(x.path, x.created_at))[::-1]:
            with contextlib.suppress(InvalidFile):
                return load_checkpoint(paths, link.path)
    with contextlib.suppress(CLError):
        earlier = SessionPaths(paths.anchor, record.resumed_from)
        if path := documents.find_checkpoint(earlier, record.resumed_checkpoint_id):
            return load_checkpoint(earlier, path).model_copy(
                update={"done": False, "checkpoint_id": record.resumed_checkpoint_id}
            )
    return None


def latest_checkpoint(
    session: Session, found: BindingDocuments | None = None
) -> LoopCheckpoint | None:
    """Returns the written checkpoint, or the automatic one in `tmp/` that adds to it."""
    found = found or read_binding_documents(session.paths)
    return with_draft(session, written_checkpoint(session, found))


def with_draft(session: Session, written: LoopCheckpoint | None) -> LoopCheckpoint | None:
    with contextlib.suppress(InvalidFile):
        draft = documents.load(session.paths.draft, LoopCheckpoint, session.paths.anchor)
        if draft.parent_checkpoint_id == parent_id(session, written):
            return draft
    return written


def parent_id(session: Session, earlier: LoopCheckpoint | None) -> str:
    """Names the next checkpoint's parent. A broken one is named too, so that it is superseded."""
    if latest := session.policy.latest_checkpoint:
        return documents.checkpoint_link(latest).checkpoint_id
    return earlier.checkpoint_id if earlier else ""


def newest_that_fit(items: Sequence[Item], room_bytes: int) -> list[Item]:
    """Keeps a growing list under the size that `cl` reads. JSON's size stands in for YAML's."""
    sizes = accumulate(len(json.dumps(item)) + 8 for item in reversed(items))
    return list(items[len(items) - sum(size <= room_bytes for size in sizes) :])


# Set-aside checkpoints: Git had them in a stash or on a branch, so the latest ignores them.


def set_aside_summaries(
    session: Session, found: BindingDocuments, written: LoopCheckpoint | None
) -> dict[str, str]:
    """Maps each set-aside checkpoint's id to what it said. `written` may know of some already."""
    known = written.set_aside if written else {}
    return dict(_still_away(session)) | known | dict(_come_back(session, found, written))


def _still_away(session: Session) -> Iterator[tuple[str, str]]:
    """Yields the last checkpoint that Git still holds away, with its summary from the journal."""
    stated = (e for e in session.tail.find("saved_by", "command") if e.text)
    for entry in stated:
        if not os.path.exists(checkpoint_file(session.paths, entry.checkpoint_id)):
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


# The results that workers and subagents have reported.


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
            artifact_path=paths.shown(checkpoint_file(paths, checkpoint.checkpoint_id)),
        )


def results_of(
    session: Session, earlier: LoopCheckpoint | None
) -> tuple[list[dict[str, Any]], int]:
    """Returns the results, oldest first, and how many older ones only earlier checkpoints hold."""
    earlier = earlier or LoopCheckpoint()
    results = [documents.plain(result) for result in earlier.latest_worker_outputs]
    known = set(map(_identity, results))
    results += [r for r in read_json_lines(session.paths.outputs) if _identity(r) not in known]
    kept = newest_that_fit(results, _RESULTS_BYTES)
    return kept, earlier.older_worker_outputs + len(results) - len(kept)


def _identity(result: dict[str, Any]) -> tuple[str, ...]:
    return result["worker_id"], result["timestamp"], result["summary"]


# Making the next checkpoint.


def make_durable(session: Session, *, is_deliberate: bool = True) -> None:
    """Gives a session its folder: it has lived in `tmp/`, or Git has taken the folder away."""
    paths = session.paths
    if is_deliberate:
        share_with_git(paths)
    elif session.policy.share == "deliberate":
        portable.hide_from_git(paths)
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
    earlier = written_checkpoint(session, found)
    data = documents.plain(earlier or LoopCheckpoint())
    seen = with_draft(session, earlier) or LoopCheckpoint()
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
        "parent_checkpoint_id": parent_id(session, earlier),
        "session_id": session.paths.session_id,
        "saved_by": saved_by,
        "task": its_task,
        "task_is_prompt": task.is_prompt(its_task, found, earlier),
        "done": data["done"] and not any(event.event == "prompt" for event in events),
        "orchestrator_cycle_id": str(found.record.cycle),
        "latest_worker_outputs": results,
        "older_worker_outputs": dropped,
        "set_aside": set_aside_summaries(session, found, earlier),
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
    save_checkpoint(paths, checkpoint)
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
