"""Saving checkpoints: the agent's own, and the automatic ones that cover for it."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import shutil
from dataclasses import astuple, dataclass
from typing import Any

from context_lifecycle.checkpoint import capsules, latest, observed
from context_lifecycle.errors import CLError
from context_lifecycle.io.files import (
    append_line,
    read_bytes,
    remove,
    write_atomic,
)
from context_lifecycle.journal.session import Session, write_record
from context_lifecycle.models.capsule import InvestigationCapsule
from context_lifecycle.models.checkpoint import LoopCheckpoint
from context_lifecycle.store import documents
from context_lifecycle.store.binding_documents import BindingDocuments, read_binding_documents
from context_lifecycle.store.paths import DOCUMENT_FOLDERS, new_id
from context_lifecycle.store.portable import Portable
from context_lifecycle.text import clip, one_line, timestamp

_ITEM_CHARACTERS = 2_000
_MAX_RECEIPTS = 8


@dataclass(frozen=True)
class Progress:
    """What `cl checkpoint` was told."""

    summary: str
    next_actions: tuple[str, ...] = ()
    tried: tuple[str, ...] = ()
    avoid: tuple[str, ...] = ()
    blockers: tuple[str, ...] = ()
    evidence: tuple[str, ...] = ()
    done: bool = False

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(astuple(self)).encode()).hexdigest()[:16]


def portable_for(session: Session) -> Portable:
    places = session.places()
    return Portable(places.checkout, places.anchor, *places.other_checkouts)


def report_to(session: Session, worker_id: str, summary: str, **more: str) -> None:
    """Hold a worker's result for `session`'s next checkpoint. The caller holds its lock."""
    output = {
        "worker_id": worker_id,
        "summary": summary,
        "timestamp": timestamp(session.now),
        **more,
    }
    output["summary"] = portable_for(session).text(summary, _ITEM_CHARACTERS)
    append_line(f"{session.paths.tmp}/outputs.jsonl", json.dumps(output))
    unsaved = session.totals.replace(unsaved=session.totals.unsaved + 1)
    session.record(
        "worker_result", unsaved, worker=worker_id, text=one_line(output["summary"], 500)
    )


def make_durable(session: Session) -> None:
    """Give a session its folder: it has lived in `tmp/`, or Git has taken the folder away."""
    paths = session.paths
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


def _next_checkpoint(
    session: Session, found: BindingDocuments, in_git: dict[str, Any], saved_by: str
) -> dict[str, Any]:
    """The last written checkpoint's fields, brought up to date with what was observed since."""
    earlier = latest.written_checkpoint(session, found)
    entries = observed.recent_entries(session)
    data = documents.plain(earlier or LoopCheckpoint())
    seen = latest.with_draft(session, earlier) or LoopCheckpoint()
    if not session.policy.latest_checkpoint or saved_by == "command":
        data["orchestrator"]["context_risk"] = {}
    if command := found.config.loop.relaunch_command:
        data["relaunch_metadata"]["relaunch_command"] = command
    data["orchestrator"]["current_cycle_id"] = str(found.record.cycle)
    now = timestamp(session.now)
    return data | {
        "checkpoint_id": new_id("chk", session.now),
        "created_at": now,
        "updated_at": now,
        "parent_checkpoint_id": latest.parent_id(session, earlier),
        "session_id": session.paths.session_id,
        "saved_by": saved_by,
        "task": latest.task_of(session, found, earlier) or data["task"],
        "done": data["done"] and not any(entry["event"] == "prompt" for entry in entries),
        "orchestrator_cycle_id": str(found.record.cycle),
        "latest_worker_outputs": latest.worker_outputs(session, earlier),
        "observed": observed.observe(session, in_git, seen.observed, entries),
    }


def _write(session: Session, data: dict[str, Any], *, durable: bool = True) -> LoopCheckpoint:
    checkpoint = LoopCheckpoint.model_validate(portable_for(session).data(data))
    paths = session.paths
    if not durable:
        documents.save(paths.draft, checkpoint)
        return checkpoint
    make_durable(session)
    documents.save(latest.checkpoint_file(paths, checkpoint.checkpoint_id), checkpoint)
    with contextlib.suppress(OSError):  # it is saved, whatever becomes of `tmp/`
        remove(paths.draft)
        remove(f"{paths.tmp}/outputs.jsonl")
    return checkpoint


def _record(session: Session, checkpoint: LoopCheckpoint, totals: Any, **fields: Any) -> None:
    session.record(
        "checkpoint",
        totals.replace(done=checkpoint.done),
        checkpoint_id=checkpoint.checkpoint_id,
        saved_by=checkpoint.saved_by,
        done=checkpoint.done,
        **fields,
    )


def _write_progress(
    session: Session, in_git: dict[str, Any], progress: Progress, *, done: bool
) -> LoopCheckpoint:
    paths, now = session.paths, session.now
    data = _next_checkpoint(session, read_binding_documents(paths), in_git, "command")
    capsule_path, capsule = capsules.active_capsule(paths) or capsules.new_capsule(paths, now)

    def items(texts: tuple[str, ...]) -> list[str]:
        portable = portable_for(session)
        kept = [text for text in texts if text.strip()][: capsules.MAX_ENTRIES]
        return [portable.text(text, _ITEM_CHARACTERS) for text in kept]

    unfinished = [] if done else capsule.next_actions or data["next_actions"]
    next_actions, blockers = items(progress.next_actions) or unfinished, items(progress.blockers)
    known = {remediation.action for remediation in capsule.attempted_remediations}
    capsule_data = capsules.revised(
        capsule,
        now,
        replace={
            "related_checkpoint_id": data["checkpoint_id"],
            "status": "resolved" if done else "blocked" if blockers else "active",
            "current_blocker": "; ".join(blockers) or ("" if done else None),
            "next_actions": next_actions,
        },
        add={
            "evidence_paths": items(progress.evidence),
            "exclusions.retry_forbidden": items(progress.avoid),
            "attempted_remediations": [
                {"action": action, "outcome": "", "timestamp": timestamp(now)}
                for action in items(progress.tried)
                if action not in known
            ],
        },
    )
    open_capsules = [] if done else [capsule_data["capsule_id"]]
    data["orchestrator"]["active_capsule_ids"] = open_capsules
    data["observed"]["last_words"] = ""
    data["observed"]["evidence"] = {
        name: observed.evidence_digest(session.checkout, name)
        for name in capsule_data["evidence_paths"]
    }
    since = {"capsule_id": capsule_data["capsule_id"], "since": timestamp(now)}
    data |= {
        "done": done,
        "validation": None,
        "operator_summary": progress.summary,
        "current_operational_state": one_line(portable_for(session).text(progress.summary)),
        "next_actions": next_actions,
        "next_scheduled_action": next_actions[0] if next_actions else "",
        "active_capsule_ids": open_capsules,
    }
    if blockers or done:
        data["unresolved_blockers"] = [{"description": text, **since} for text in blockers]
    if not os.path.exists(capsule_path):
        # They name each other, so a kill between the two writes would leave a dangling link.
        with contextlib.suppress(OSError):
            make_durable(session)
            documents.save(capsule_path, capsule)
    checkpoint = _write(session, data)
    capsule_data = portable_for(session).data(capsule_data)
    documents.save(capsule_path, InvestigationCapsule.model_validate(capsule_data))
    return checkpoint


def save_progress(
    session: Session, progress: Progress, *, done: bool, by_hook: bool = False
) -> LoopCheckpoint:
    """Save a checkpoint and its capsule. `done` is the claim as far as it has been validated."""
    in_git = observed.look_at_git(session.read())
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(session)
        except (OSError, CLError):  # a journal that cannot be written must not cost the checkpoint
            return _write_progress(session.read(), in_git, progress, done=done)
        checkpoint = _write_progress(session, in_git, progress, done=done)
        saved = _with_receipt(session, progress, checkpoint, "") if by_hook else ()
        totals = session.after_checkpoint().replace(hook_saved=saved)
        _record(session, checkpoint, totals, text=clip(checkpoint.operator_summary, 500))
        tell_issuer(session, checkpoint)
    session.read()  # revalidates now, while the libraries are loaded, to spare the next hook
    return checkpoint


def tell_issuer(session: Session, checkpoint: LoopCheckpoint) -> None:
    """A worker's checkpoint is its result. The caller holds the session's lock."""
    for issuer in session.issuers[:1]:
        worker = read_binding_documents(session.paths).handoff.target_worker_id
        report_to(
            issuer,
            worker or session.paths.session_id,
            checkpoint.operator_summary or checkpoint.observed.last_words,
            capsule_id=next(iter(checkpoint.active_capsule_ids), ""),
            artifact_path=session.paths.shown(
                latest.checkpoint_file(session.paths, checkpoint.checkpoint_id)
            ),
        )


def save_subagent_progress(
    session: Session, progress: Progress, agent_id: str, worker_id: str
) -> LoopCheckpoint:
    """A subagent's checkpoint adds its result to its parent's, and never closes or completes it."""
    in_git = observed.look_at_git(session.read())
    notes = [f"{label}: {text}" for label, texts in _labelled(progress) for text in texts]
    with session:
        report_to(session, worker_id, "\n".join([progress.summary, *notes]))
        found = read_binding_documents(session.paths)
        checkpoint = _write(session, _next_checkpoint(session, found, in_git, "subagent"))
        saved = _with_receipt(session, progress, checkpoint, agent_id)
        _record(session, checkpoint, session.totals.replace(hook_saved=saved))
    return checkpoint


def _labelled(progress: Progress) -> list[tuple[str, tuple[str, ...]]]:
    return [
        ("Next", progress.next_actions),
        ("Tried", progress.tried),
        ("Avoid", progress.avoid),
        ("Blocker", progress.blockers),
        ("Evidence", progress.evidence),
    ]


def saved_by_hook(session: Session, progress: Progress) -> LoopCheckpoint | None:
    """The checkpoint that the hook has just saved for this very command, if it did."""
    for receipt in reversed(session.totals.hook_saved):
        digest, checkpoint_id, _ = receipt.split(" ", 2)
        path = latest.checkpoint_file(session.paths, checkpoint_id)
        if digest == progress.digest and os.path.exists(path):
            return documents.load(path, LoopCheckpoint, session.paths.anchor)
    return None


def _with_receipt(
    session: Session, progress: Progress, checkpoint: LoopCheckpoint, agent_id: str
) -> tuple[str, ...]:
    receipt = f"{progress.digest} {checkpoint.checkpoint_id} {agent_id}"
    return (*session.totals.hook_saved, receipt)[-_MAX_RECEIPTS:]


def save_automatic(session: Session, *, durable: bool) -> LoopCheckpoint:
    """Observed facts on top of the last written checkpoint. Until `durable`, it stays in `tmp/`."""
    in_git = observed.look_at_git(session.read())
    with session:
        found = read_binding_documents(session.paths)
        data = _next_checkpoint(session, found, in_git, "automatic")
        checkpoint = _write(session, data, durable=durable)
        totals = session.totals.replace(unsaved=0, stop_blocks=0)
        if durable:
            totals = totals.replace(saved_offset=session.tail.size, saved_calls=totals.tool_calls)
        _record(session, checkpoint, totals, draft=not durable)
        if durable and not session.policy.latest_checkpoint and checkpoint.observed.last_words:
            tell_issuer(session, checkpoint)
    return checkpoint


def has_unsaved_work(session: Session) -> bool:
    """Whether a checkpoint is owed. Reading counts only under a lease that was asked for."""
    totals, paths = session.totals, session.paths
    was_asked_for = os.path.isdir(paths.root) or session.state != "active"
    has_read = totals.tool_calls > totals.saved_calls
    return bool(totals.unsaved or os.path.exists(paths.draft) or (has_read and was_asked_for))


def settle(session: Session, *, at_least_one: bool = False) -> LoopCheckpoint | None:
    """Make unsaved work durable, however the session stopped. Returns what it wrote, if any."""
    session.read()
    if has_unsaved_work(session) or (at_least_one and not session.policy.latest_checkpoint):
        return save_automatic(session, durable=True)
    return None
