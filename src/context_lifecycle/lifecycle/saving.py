"""`cl checkpoint`: saving what the agent says of its work, beside what was observed."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, fields
from typing import Any, Literal, NamedTuple

from context_lifecycle.config import documents
from context_lifecycle.config.portable import Portable
from context_lifecycle.errors import CLError, UsageError
from context_lifecycle.io import git
from context_lifecycle.lifecycle import capsules, observed, writing
from context_lifecycle.lifecycle.writing import (
    ITEM_CHARACTERS,
    checkpoint_file,
    load_checkpoint,
    report_to,
    tell_issuer,
)
from context_lifecycle.models.capsule import InvestigationCapsule
from context_lifecycle.models.checkpoint import LoopCheckpoint, Validation
from context_lifecycle.session.state import Session
from context_lifecycle.text import clip, one_line, timestamp

_SEE_HELP = "see `cl checkpoint --help`."

_MAX_RECEIPTS = 8
_IDENTITY = {"checkpoint_id", "parent_checkpoint_id", "created_at"}
_MAX_ITEMS = 100  # of each flag in one command


class ProgressFlag(NamedTuple):
    parameter: str
    kind: Literal["required", "optional", "repeatable", "switch"]
    help: str
    metavar: str = "TEXT"


# The flags of `cl checkpoint`. The command and the hook both read this table.
FLAGS = {
    "--summary": ProgressFlag("summary", "required", "What is done so far."),
    "--next": ProgressFlag("next_actions", "repeatable", "What to do next."),
    "--tried": ProgressFlag("tried", "repeatable", "What was attempted."),
    "--avoid": ProgressFlag("avoid", "repeatable", "What not to retry."),
    "--blocker": ProgressFlag("blockers", "repeatable", "An obstacle."),
    "--evidence": ProgressFlag(
        "evidence", "repeatable", "A file, from the checkout's root.", "PATH"
    ),
    "--done": ProgressFlag("done", "switch", "The task is finished; runs its validation, if any."),
    "--session": ProgressFlag("session", "optional", "Default: the current session.", "ID"),
    "--json": ProgressFlag("as_json", "switch", "Print JSON."),
}


@dataclass(frozen=True)
class Progress:
    """The agent's own account of the work."""

    summary: str
    next_actions: Sequence[str] = ()
    tried: Sequence[str] = ()
    avoid: Sequence[str] = ()
    blockers: Sequence[str] = ()
    evidence: Sequence[str] = ()
    done: bool = False

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(astuple(self)).encode()).hexdigest()[:16]


def progress_from(given: Mapping[str, Any]) -> Progress:
    """Builds the progress from `given`, which has the flags' values by parameter."""
    if not given["summary"].strip():
        raise UsageError("--summary is empty.", "say what is done so far.")
    return Progress(**{f.name: given[f.name] for f in fields(Progress) if given.get(f.name)})


def progress_in(arguments: Sequence[str]) -> Progress | None:
    """Returns what `cl checkpoint` would save for these arguments, or None for `--help`."""
    given: dict[str, Any] = {}
    words = iter(arguments)
    for word in words:
        name, is_joined, joined = word.partition("=")
        flag = FLAGS.get(name)
        if word == "--help":
            return None
        if word == "--" and next(words, None) is None:
            break
        if flag is None or (flag.kind == "switch" and is_joined):
            raise UsageError(f"{word[:80]!r} is no option of `cl checkpoint`.", _SEE_HELP)
        value = True if flag.kind == "switch" else joined if is_joined else next(words, None)
        if value is None:
            raise UsageError(f"Option '{name}' requires an argument.", _SEE_HELP)
        earlier = given.get(flag.parameter, ())
        given[flag.parameter] = [*earlier, value] if flag.kind == "repeatable" else value
    for name, flag in FLAGS.items():
        if flag.kind == "required" and flag.parameter not in given:
            raise UsageError(f"Missing option '{name}'.", _SEE_HELP)
    return progress_from(given)


def save_progress(
    session: Session, progress: Progress, *, done: bool, by_hook: bool = False
) -> LoopCheckpoint:
    """Saves a checkpoint and its capsule. `done` is the claim as far as it has been validated."""
    on_disk = observed.look_at_disk(session.read(), takes_snapshot=True)
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(session)
        except (OSError, CLError):  # a journal that cannot be written must not cost the checkpoint
            return _write_progress(session.read(), on_disk, progress, done=done)
        checkpoint = _write_progress(session, on_disk, progress, done=done)
        saved = _with_receipt(session, progress, checkpoint, "") if by_hook else ()
        totals = session.after_checkpoint().replace(hook_saved=saved)
        summary = clip(checkpoint.operator_summary, 500)
        writing.journal(session, checkpoint, totals, text=summary, claims_done=progress.done)
        tell_issuer(session, checkpoint)
    session.read()  # revalidates now, while the libraries are loaded, to spare the next hook
    return checkpoint


def _write_progress(
    session: Session, on_disk: observed.OnDisk, progress: Progress, *, done: bool
) -> LoopCheckpoint:
    paths, now, portable = session.paths, session.now, session.portable()
    data = writing.next_checkpoint(session, on_disk, "command")
    active = capsules.active_capsule(session)
    path, capsule = active or capsules.new_capsule(paths, now)
    unfinished = [] if done else capsule.next_actions or data["next_actions"]
    next_actions = _items(progress.next_actions, portable) or unfinished
    blockers = _items(progress.blockers, portable)
    known = {remediation.action for remediation in capsule.attempted_remediations}
    tried = [action for action in _items(progress.tried, portable) if action not in known]
    revised = capsules.revised(
        capsule,
        now,
        replace={
            "related_checkpoint_id": data["checkpoint_id"],
            "status": "resolved" if done else "blocked" if blockers else "active",
            "current_blocker": "; ".join(blockers) or ("" if done else None),
            "next_actions": next_actions,
        },
        add={
            "evidence_paths": _items(progress.evidence, portable),
            "exclusions.retry_forbidden": _items(progress.avoid, portable),
            "attempted_remediations": [{"action": a, "timestamp": timestamp(now)} for a in tried],
        },
    )
    _state(session, data, progress.summary, revised, done=done)
    data["observed"]["work_digest"] = on_disk.work_digest if progress.done else ""
    if blockers or done:
        since = {"capsule_id": revised.capsule_id, "since": timestamp(now)}
        data["unresolved_blockers"] = [{"description": text, **since} for text in blockers]
    revised = InvestigationCapsule.model_validate(portable.data(documents.plain(revised)))
    if active:
        checkpoint = writing.write(session, data, on_disk)
        capsules.save_version(path, revised)
        return checkpoint
    # They name each other, so a kill between the two writes would leave a dangling link.
    with contextlib.suppress(OSError):
        writing.make_durable(session)
        documents.save(path, capsule)
    checkpoint = writing.write(session, data, on_disk)
    documents.save(path, revised)
    return checkpoint


def _items(texts: Sequence[str], portable: Portable) -> list[str]:
    items = [portable.text(text, ITEM_CHARACTERS) for text in texts if text.strip()]
    if excess := items[_MAX_ITEMS:]:
        return [*items[:_MAX_ITEMS], f"({len(excess)} more were given at once, and not kept.)"]
    return items


def _state(
    session: Session,
    data: dict[str, Any],
    summary: str,
    capsule: InvestigationCapsule,
    *,
    done: bool,
) -> None:
    """Puts the agent's account into a checkpoint's fields, in place of what it said in passing."""
    open_capsules = [] if done else [capsule.capsule_id]
    evidence = {n: observed.file_digest(session.checkout, n) for n in capsule.evidence_paths}
    data["orchestrator"]["active_capsule_ids"] = open_capsules
    data["observed"] |= {"last_words": "", "plan": "", "evidence": evidence}
    data |= {
        "done": done,
        "validation": None,
        "operator_summary": summary,
        "current_operational_state": one_line(session.portable().text(summary)),
        "next_actions": capsule.next_actions,
        "next_scheduled_action": next(iter(capsule.next_actions), ""),
        "active_capsule_ids": open_capsules,
    }


def save_validation(
    session: Session, checkpoint: LoopCheckpoint, validation: Validation
) -> LoopCheckpoint:
    """Adds to a claim of `--done` how its validation came out. The caller holds the lock.

    A claim that Git tracks by now stays as it is, and gets a successor.
    """
    on_disk = observed.look_at_disk(session.read(), takes_snapshot=True)  # it may change files
    data = writing.next_checkpoint(session, on_disk, checkpoint.saved_by)
    data |= {"validation": documents.plain(validation), "done": validation.passed}
    data["observed"] |= {"last_words": "", "plan": "", "work_digest": on_disk.work_digest}
    if data["observed"]["checked_after_last_edit"] is not None:
        data["observed"]["checked_after_last_edit"] = True
    if validation.passed:
        data |= {"active_capsule_ids": [], "unresolved_blockers": []}
        data |= {"next_actions": [], "next_scheduled_action": ""}
    claim = checkpoint_file(session.paths, checkpoint.checkpoint_id)
    is_latest = claim == session.policy.latest_checkpoint
    if amends := is_latest and not git.ask_git(os.path.dirname(claim), "ls-files", "--", claim):
        data |= checkpoint.model_dump(include=_IDENTITY)
    validated = writing.write(session, data, on_disk)
    if validation.passed:
        capsules.revise_active(session, status="resolved", current_blocker="", next_actions=[])
    elif checkpoint.done:
        capsules.revise_active(session, status="active")
    if not amends:
        writing.journal(session, validated, session.totals.replace(saved_offset=session.tail.size))
    return validated


def save_subagent_progress(
    session: Session, progress: Progress, agent_id: str, worker_id: str
) -> LoopCheckpoint:
    """A subagent's checkpoint adds its result to its parent's, and never closes or completes it."""
    on_disk = observed.look_at_disk(session.read(), takes_snapshot=True)
    labelled = {
        "Next": progress.next_actions,
        "Tried": progress.tried,
        "Avoid": progress.avoid,
        "Blocker": progress.blockers,
        "Evidence": progress.evidence,
    }
    notes = [f"{label}: {text}" for label, texts in labelled.items() for text in texts]
    with session:
        report_to(session, worker_id, "\n".join([progress.summary, *notes]))
        data = writing.next_checkpoint(session, on_disk, "subagent")
        checkpoint = writing.write(session, data, on_disk)
        saved = _with_receipt(session, progress, checkpoint, agent_id)
        writing.journal(session, checkpoint, session.totals.replace(hook_saved=saved))
    return checkpoint


def saved_by_hook(session: Session, progress: Progress) -> LoopCheckpoint | None:
    """Returns the checkpoint that the hook has just saved for this very command, if it did."""
    for receipt in reversed(session.totals.hook_saved):
        digest, checkpoint_id, _ = receipt.split(" ", 2)
        path = checkpoint_file(session.paths, checkpoint_id)
        if digest == progress.digest and os.path.exists(path):
            return load_checkpoint(session.paths, path)
    return None


def _with_receipt(
    session: Session, progress: Progress, checkpoint: LoopCheckpoint, agent_id: str
) -> tuple[str, ...]:
    receipt = f"{progress.digest} {checkpoint.checkpoint_id} {agent_id}"
    return (*session.totals.hook_saved, receipt)[-_MAX_RECEIPTS:]
