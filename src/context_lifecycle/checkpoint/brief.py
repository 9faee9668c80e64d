"""The brief: what a fresh context needs in order to go on, most important first."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Iterator
from typing import TYPE_CHECKING

from context_lifecycle.changes import account
from context_lifecycle.checkpoint import latest, observed
from context_lifecycle.checkpoint.brief_layout import Section, lay_out
from context_lifecycle.errors import CLError
from context_lifecycle.guard import budgets
from context_lifecycle.guard.conduct import PROTOCOL
from context_lifecycle.guard.facts import Holder
from context_lifecycle.guard.terms import Scope
from context_lifecycle.guard.wrap_up import CHECKPOINT
from context_lifecycle.io import git
from context_lifecycle.journal.session import Session
from context_lifecycle.memory.learning import Spawn, learner_in
from context_lifecycle.models.capsule import InvestigationCapsule
from context_lifecycle.models.checkpoint import LoopCheckpoint
from context_lifecycle.models.handoff import WorkerHandoff
from context_lifecycle.store import documents
from context_lifecycle.store.binding_documents import (
    BindingDocuments,
    handoff_for,
    read_binding_documents,
)

if TYPE_CHECKING:
    from context_lifecycle.memory.lessons.learner import Learner

_NO_CHECKPOINT = LoopCheckpoint(saved_by="automatic")


def build_brief(
    session: Session,
    *,
    is_subagent: bool = False,
    worker: Holder | None = None,
    remarks: tuple[str, ...] = (),
    full: bool = False,
    is_delivered: bool = False,
    spawn: Spawn | None = None,
) -> str:
    """`worker` is a subagent's own lease. `remarks` are one-line notices to put near the top.

    The lessons in a brief that `is_delivered` to an agent count as reused.
    """
    found = read_binding_documents(session.paths)
    saved = latest.latest_checkpoint(session, found)
    checkpoint = saved or _NO_CHECKPOINT
    capsules, problems = documents.capsules(session.paths)
    capsule = capsules[0][1] if capsules else InvestigationCapsule()
    handoff = handoff_for(found.config.worker(worker.name)) if worker else found.handoff
    task = latest.task_of(session, found, saved) or checkpoint.task
    own_task = handoff.task_description if worker else ""
    resumed = f", resumed from {found.record.resumed_from}" if found.record.resumed_from else ""
    conduct = found.config.conduct
    learner = learner_in(session, spawn.agent_id if spawn else "")
    lessons = _lessons(learner, found, own_task or task, spawn) if learner else []
    sections = [
        _line("", f"ContextGuard brief for session {session.paths.session_id}{resumed}."),
        _line("Task", own_task or ("" if is_subagent else task)),
        _line("Your parent's task", task if is_subagent else ""),
        *_bounds(session, worker, is_subagent),
        Section("Note", [*remarks, session.policy.problem, *problems[:1]]),
        *(_assignment(handoff) if worker or not is_subagent else ()),
        Section("Constraints", capsule.safety_constraints),
        Section("Do not retry", capsule.exclusions.retry_forbidden[::-1]),
        Section("Do not reload", capsule.exclusions.reload_forbidden),
        Section(
            "Your parent's next actions" if is_subagent else "Next actions",
            next_actions(checkpoint, capsule),
        ),
        *_standing(session, checkpoint, capsule, saved),
        Section("Changed since that checkpoint", list(_changed_since(session, checkpoint))),
        Section("Lessons from earlier work", lessons),
        *_background(checkpoint, capsule),
        Section("Notes from memory", _notes(session, own_task or task), is_extra=True),
        Section(
            "Conduct",
            ["\n" + (conduct.protocol or PROTOCOL)] if conduct.enabled else [],
            is_list=False,
            is_whole=True,
            is_extra=True,
        ),
    ]
    brief = lay_out(sections, None if full else found.config.loop.brief_bytes).rstrip()
    if learner and is_delivered:
        learner.was_briefed(brief)
    return brief


def next_actions(checkpoint: LoopCheckpoint, capsule: InvestigationCapsule) -> list[str]:
    """`cl checkpoint` writes both; a later `cl capsule update` changes only the capsule's."""
    stated = checkpoint.next_actions or [checkpoint.next_scheduled_action]
    if checkpoint.saved_by == "hand":
        return [action for action in (*stated, *capsule.next_actions) if action]
    return capsule.next_actions or [action for action in stated if action]


def _line(title: str, *parts: str) -> Section:
    return Section(title, parts, is_list=False)


def _bounds(session: Session, worker: Holder | None, is_subagent: bool) -> list[Section]:
    holders = (*([worker] if worker else []), *session.holders)
    left = budgets.describe_left(holders, session.now)
    lease = f"{left} left." if left else "no limits."
    if session.state != "active":
        lease = f"{session.ending or 'The session is closed.'} Only wrap-up is allowed."
    scope = [rule for holder in holders for rule in _scope_rules(holder.terms.scope)]
    how = (
        f"Before you stop, and when the lease runs low, run {CHECKPOINT} as a command of its own. "
        "Repeatable: --next, --tried, --avoid, --blocker, --evidence PATH. "
        "Add --done once the whole task is finished."
    )
    if not shutil.which("cl"):
        how += f" If `cl` is not found, it is {shlex.quote(session.places().own_program[0])}."
    if is_subagent:
        how = "Your calls count against this lease. End with a reply that states your result."
    return [_line("Lease", lease), _line("Scope", *scope), Section("Saving", [how], False, True)]


def _scope_rules(scope: Scope) -> Iterator[str]:
    if scope.mutation_policy == "read_only":
        yield "Read-only: inspect and run tests, but change nothing."
    if scope.allowed_paths and (scope.restrict_reads or scope.mutation_policy != "read_only"):
        verb = "Read and write" if scope.restrict_reads else "Write"
        yield f"{verb} only in {', '.join(scope.allowed_paths)}."
    if scope.forbidden_paths:
        yield f"Never read or write {', '.join(scope.forbidden_paths)}."
    if scope.allowed_tools:
        yield f"Use only these tools: {', '.join(scope.allowed_tools)}."
    if scope.root:
        yield f"Paths are relative to {scope.root}."


def _assignment(handoff: WorkerHandoff) -> list[Section]:
    after = handoff.lease.escalation_required_after
    return [
        _line("Expected output", handoff.expected_output),
        _line("Done when", handoff.completion_criteria),
        _line("--done runs", handoff.validation_command),
        _line("Hand back if", handoff.escalation_condition),
        _line("Hand back after", after),
        _line("Inputs", ", ".join(handoff.input_artifacts)),
    ]


def _standing(
    session: Session,
    checkpoint: LoopCheckpoint,
    capsule: InvestigationCapsule,
    saved: LoopCheckpoint | None,
) -> list[Section]:
    facts, validation = checkpoint.observed, checkpoint.validation
    blockers = [blocker.description for blocker in checkpoint.unresolved_blockers]
    summary = checkpoint.operator_summary or checkpoint.current_operational_state
    outputs = latest.worker_outputs(session, saved)[::-1]
    untested = facts.checked_after_last_edit is False
    return [
        _line("Summary", "(Marked done.)" if checkpoint.done else "", summary),
        _line("Blocker", capsule.current_blocker or "; ".join(blockers)),
        _line(
            "Validation",
            f"`{validation.command}` {validation.output}"
            if validation and not validation.passed
            else "",
        ),
        _line("Failing", capsule.failing_invariant),
        _line("Last words", facts.last_words),
        _line(
            "Files changed",
            ", ".join(facts.files_changed[::-1]),
            "(no test or check ran after the last edit)" if untested else "",
        ),
        _line("Changed out of scope", ", ".join(facts.out_of_scope)),
        Section(
            "Worker results", [f"{output['worker_id']}: {output['summary']}" for output in outputs]
        ),
    ]


def _background(checkpoint: LoopCheckpoint, capsule: InvestigationCapsule) -> list[Section]:
    tried = [": ".join(filter(None, [r.action, r.outcome])) for r in capsule.attempted_remediations]
    failures = [failure.description for failure in capsule.recent_failures]
    return [
        _line(
            "Capsule", capsule.capsule_id, capsule.current_phase and f"({capsule.current_phase})"
        ),
        _line("Handoff notes", capsule.handoff_notes),
        Section("Hypotheses", capsule.active_hypotheses),
        Section("Already tried", tried[::-1]),
        _line("Evidence", ", ".join(capsule.evidence_paths[::-1])),
        Section("Safe to repeat", capsule.known_safe_boundaries),
        Section("Recent failures", [*failures, *checkpoint.observed.failures[-3:]][::-1]),
    ]


def _changed_since(session: Session, checkpoint: LoopCheckpoint) -> Iterator[str]:
    checkout, then = session.checkout, checkpoint.observed.git
    for name, digest in checkpoint.observed.evidence.items():
        if (now := observed.evidence_digest(checkout, name)) != digest:
            yield f"Evidence {name} {'is missing' if now == 'missing' else 'has changed'}."
    if not then.head:
        return
    branch = git.ask_git(checkout, "branch", "--show-current")
    if branch is not None and branch != then.branch:
        yield f"The branch is now {branch or '(detached)'}; it was {then.branch or '(detached)'}."
    committed = git.paths_committed_since(checkout, then.head)
    if names := [name for name in committed if not account.is_own_state(name)]:
        log = git.ask_git(
            checkout, "log", "-3", "--format=%s", "--end-of-options", f"{then.head}..HEAD"
        )
        yield f"New commits ({'; '.join((log or '').splitlines())}) touch {', '.join(names)}."
    dirty = [name for name in git.dirty_paths(checkout) or () if not account.is_own_state(name)]
    was_dirty, is_dirty = set(then.dirty), {*dirty, *committed}
    if len(was_dirty) < observed.MAX_FILES and (fresh := [n for n in dirty if n not in was_dirty]):
        yield f"Newly modified: {', '.join(fresh)}."
    if gone := [name for name in then.dirty if name not in is_dirty]:
        yield f"Uncommitted changes that are not here: {', '.join(gone)}."


def _lessons(
    learner: Learner, found: BindingDocuments, task: str, spawn: Spawn | None
) -> list[str]:
    if spawn:
        return learner.choose(spawn.prompt or task, spawn.agent_type, is_delegate=True)
    was_handed_off = bool(found.record.issuers or found.handoff.lease.starts_on_first_use)
    return learner.choose(task, found.handoff.target_worker_id, is_delegate=was_handed_off)


def _notes(session: Session, task: str) -> list[str]:
    store = session.places().memory_store
    if not task or not os.path.isdir(store):
        return []
    import sqlite3

    from context_lifecycle.memory.brief import notes_for

    try:
        return notes_for(store, task)
    except (CLError, OSError, sqlite3.Error) as error:  # the work's own brief matters more
        return [f"The memory store could not be searched: {error}"]
