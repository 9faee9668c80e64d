"""The checkpoints that `cl` saves unasked: what it observed, on top of the last one written."""

from __future__ import annotations

import os
from typing import Any

from context_lifecycle.config.binding_documents import read_binding_documents
from context_lifecycle.io.files import remove
from context_lifecycle.lifecycle import capsules, observed, task, writing
from context_lifecycle.lifecycle.writing import tell_issuer, written_checkpoint
from context_lifecycle.models.checkpoint import LoopCheckpoint
from context_lifecycle.session.state import Session

# What belongs to one task, and goes with it.
_ABOUT_THE_TASK = (
    *("done", "operator_summary", "current_operational_state", "current_phase", "validation"),
    *("next_actions", "next_scheduled_action", "unresolved_blockers"),
)


def save_automatic(session: Session, *, durable: bool) -> LoopCheckpoint:
    """Saves what was observed. Unless it is `durable`, the checkpoint stays in `tmp/`."""
    on_disk = observed.look_at_disk(session.read(), takes_snapshot=durable)
    with session:
        data = writing.next_checkpoint(session, on_disk, "automatic")
        return _save(session, data, on_disk, durable=durable)


def preview(session: Session) -> LoopCheckpoint:
    """Returns what `save_automatic` would write."""
    on_disk = observed.look_at_disk(session, takes_snapshot=False)
    data = writing.next_checkpoint(session, on_disk, "automatic")
    return writing.as_checkpoint(session, data)


def _save(
    session: Session, data: dict[str, Any], on_disk: observed.OnDisk, *, durable: bool
) -> LoopCheckpoint:
    checkpoint = writing.write(session, data, on_disk, durable=durable)
    totals = session.totals.replace(unsaved=0, stop_blocks=0)
    if durable:
        if totals.done and not checkpoint.done:
            capsules.revise_active(session, status="active")
        totals = totals.replace(saved_offset=session.tail.size, saved_calls=totals.tool_calls)
    writing.journal(session, checkpoint, totals, draft=not durable)
    if durable and not session.policy.latest_checkpoint and checkpoint.observed.last_words:
        tell_issuer(session, checkpoint)
    return checkpoint


def has_unsaved_work(session: Session) -> bool:
    """Tells whether a checkpoint is owed. Reading counts only under a lease that was asked for."""
    totals, paths = session.totals, session.paths
    was_asked_for = os.path.isdir(paths.root) or session.state != "active"
    has_read = totals.tool_calls > totals.saved_calls
    return bool(totals.unsaved or os.path.exists(paths.draft) or (has_read and was_asked_for))


def save_unsaved_work(session: Session, *, at_least_one: bool = False) -> LoopCheckpoint | None:
    """Makes unsaved work durable, however the session stopped. Returns what it wrote, if any."""
    session.read()
    if has_unsaved_work(session) or (at_least_one and not session.policy.latest_checkpoint):
        return save_automatic(session, durable=True)
    return reopen_if_edited(session) if at_least_one and session.totals.done else None


def reopen_if_edited(session: Session) -> LoopCheckpoint | None:
    """Files that change after `--done` make the task unfinished.

    That is saved at once, since the next thing that the agent does may be to commit and push.
    """
    last = written_checkpoint(session.read(), read_binding_documents(session.paths))
    on_disk = observed.look_at_disk(session, takes_snapshot=False)
    is_edited = last and on_disk.was_edited_after_done(last)
    return save_automatic(session, durable=True) if is_edited else None


def begin_task(session: Session) -> None:
    """Starts the other task that a cleared context was given. Earlier checkpoints keep the old."""
    if not os.path.isdir(session.paths.root):
        remove(session.paths.draft)  # with no folder, only the draft holds the old task's state
        return
    on_disk = observed.look_at_disk(session.read(), takes_snapshot=True)
    with session:
        data = writing.next_checkpoint(session, on_disk, "automatic")
        data = {key: value for key, value in data.items() if key not in _ABOUT_THE_TASK}
        stated = read_binding_documents(session.paths).handoff.task_description
        data |= {"task": task.first_prompt(session), "replaced_task": stated, "set_aside": {}}
        data["task_is_prompt"] = True
        data["observed"] |= {"plan": "", "last_words": ""}
        _save(session, data, on_disk, durable=True)
        capsules.revise_active(
            session, next_actions=[], current_blocker="", current_phase="", handoff_notes=""
        )
