"""`cl checkpoint --done`: a claim that the handoff's validation command has to bear out."""

from __future__ import annotations

from context_lifecycle.checkpoint import capsules, latest, saving
from context_lifecycle.errors import Refused
from context_lifecycle.guard.safety.findings import guard_findings
from context_lifecycle.io.commands import run_limited
from context_lifecycle.journal.judging import command_facts
from context_lifecycle.journal.session import Session
from context_lifecycle.memory.learning import learner_in
from context_lifecycle.models.checkpoint import LoopCheckpoint, Validation
from context_lifecycle.store import documents, trust
from context_lifecycle.store.binding_documents import read_binding_documents
from context_lifecycle.text import one_line

_SHOWN_CHARACTERS = 2_000
_STILL_SAVED = "Not done, though the progress is saved."


def needs_validation(session: Session) -> bool:
    """A broken policy file might name a command, so it cannot be taken to name none."""
    found = read_binding_documents(session.paths)
    return bool(found.problem or found.handoff.validation_command.strip())


def refuse_unsafe(session: Session, command: str) -> None:
    """What an agent supplies passes the same guards as its own shell calls."""
    facts = command_facts(session, command, session.checkout)
    for finding in guard_findings(facts):
        if finding.blocks:
            raise Refused(f"The validation command is refused. {finding.text}")


def validate_and_complete(session: Session, checkpoint: LoopCheckpoint) -> LoopCheckpoint:
    """Mark a saved checkpoint done if the validation passes; raise Refused if it does not."""
    found = read_binding_documents(session.read().paths)
    if found.problem:
        raise Refused(f"{_STILL_SAVED} {found.problem}")
    command = found.handoff.validation_command
    approver = trust.approver(session.paths.anchor, command)
    if not approver:
        raise Refused(
            f"{_STILL_SAVED} The validation command is not trusted here: {one_line(command)}",
            "the user must read it and run `cl trust`.",
        )
    if approver == "agent":
        refuse_unsafe(session, command)
    root = session.policy.terms.scope.root or session.checkout
    outcome = run_limited(command, root, found.handoff.validation_timeout_seconds)
    portable = saving.portable_for(session)
    failure = "" if outcome.passed else portable.text(outcome.describe(_SHOWN_CHARACTERS))
    validation = Validation(command=portable.text(command), passed=outcome.passed, output=failure)
    with session:
        checkpoint = _amend(session, checkpoint, validation)
        totals = session.totals
        failures = totals.failures + (not outcome.passed)
        session.record(
            "validation",
            totals.replace(done=outcome.passed, checked=True, failures=failures, hook_saved=()),
            input=one_line(validation.command, 500),
            passed=outcome.passed,
            approved_by=approver,
            output=failure[-500:],
        )
    if learner := learner_in(session):
        learner.validated(outcome.passed)
    if not outcome.passed:
        raise Refused(f"{_STILL_SAVED} `{one_line(validation.command)}` {failure}")
    return checkpoint


def _amend(session: Session, checkpoint: LoopCheckpoint, validation: Validation) -> LoopCheckpoint:
    amended = checkpoint.model_copy(deep=True, update={"validation": validation})
    if amended.observed.checked_after_last_edit is not None:
        amended.observed.checked_after_last_edit = True
    if validation.passed:
        amended.done, amended.active_capsule_ids, amended.unresolved_blockers = True, [], []
        amended.next_actions, amended.next_scheduled_action = [], ""
    documents.save(latest.checkpoint_file(session.paths, amended.checkpoint_id), amended)
    if validation.passed and (active := capsules.active_capsule(session.paths)):
        resolved = {"status": "resolved", "current_blocker": "", "next_actions": []}
        documents.save(active[0], active[1].model_copy(update=resolved))
    return amended
