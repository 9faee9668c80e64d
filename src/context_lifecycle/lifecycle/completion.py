"""`cl checkpoint --done`: a claim that the task's validation command has to bear out."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from context_lifecycle.config import trust
from context_lifecycle.config.binding_documents import read_binding_documents
from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.errors import Refused
from context_lifecycle.guard.safety.findings import guard_findings
from context_lifecycle.io.commands import Outcome, run_limited
from context_lifecycle.io.files import read_state, write_state
from context_lifecycle.lifecycle import saving
from context_lifecycle.memory.learning import learner_in
from context_lifecycle.models.checkpoint import LoopCheckpoint, Validation
from context_lifecycle.sandbox.commands import confined_line
from context_lifecycle.session.events import JournalEvent
from context_lifecycle.session.judging import command_facts
from context_lifecycle.session.state import Session
from context_lifecycle.testing.collecting import Collector
from context_lifecycle.text import ending, one_line

_SHOWN_CHARACTERS = 2_000
_STILL_SAVED = "Not done, though the progress is saved."


class Check(NamedTuple):
    """A gate or a validation."""

    command: str
    folder: str
    seconds: float

    def confined(self, session: Session) -> Check:
        """It runs the agent's code, so it runs inside the session's sandbox, if there is one."""
        return self._replace(command=confined_line(session, self.command, self.folder))


def _run_file(paths: SessionPaths) -> str:
    return f"{paths.run}/validation.json"


def hand_over(paths: SessionPaths, check: Check | None) -> None:
    """While `cl run` lasts, its `--validate` takes the place of the handoff's validation."""
    write_state(_run_file(paths), check._asdict() if check else {})


def validation_of(session: Session) -> Check | None:
    if of_the_run := read_state(_run_file(session.paths)):
        return Check(**of_the_run)
    handoff = read_binding_documents(session.paths).handoff
    root = session.policy.terms.scope.root or session.checkout
    command = handoff.validation_command.strip()
    return Check(command, root, handoff.validation_timeout_seconds) if command else None


def needs_validation(session: Session) -> bool:
    """A broken policy file might name a command, so it cannot be taken to name none."""
    return bool(read_binding_documents(session.paths).problem or validation_of(session.read()))


def awaits_validation(events: Sequence[JournalEvent]) -> bool:
    """Tells whether the agent's last word among these was a `--done` that nothing has tested."""
    for event in reversed(events):
        if event.event == "validation":
            return False
        if event.event == "checkpoint" and event.saved_by == "command":
            return event.claims_done and not event.done
    return False


def refuse_unsafe(session: Session, command: str) -> None:
    """What an agent supplies passes the same guards as its own shell calls."""
    facts = command_facts(session, command, session.checkout)
    for finding in guard_findings(facts):
        if finding.blocks:
            raise Refused(f"The validation command is refused. {finding.text}")


def require_approval(session: Session, check: Check) -> str:
    """Tells who approved it. Raises Refused if it may not run."""
    approver = trust.approver(session.paths.anchor, check.command)
    if not approver:
        raise Refused(
            f"{_STILL_SAVED} The validation command is not trusted here: {one_line(check.command)}",
            "the user must read it and run `cl trust`.",
        )
    if approver == "agent":
        refuse_unsafe(session, check.command)
    return approver


def as_saved(session: Session, check: Check, outcome: Outcome) -> Validation:
    portable = session.portable()
    failure = "" if outcome.passed else portable.text(outcome.describe(2 * _SHOWN_CHARACTERS))
    return Validation(command=portable.text(check.command), passed=outcome.passed, output=failure)


def journal_result(session: Session, event: str, result: Validation, **more: Any) -> None:
    """Journals a gate's or a validation's result. The caller holds the lock."""
    shown = one_line(result.command, 500)
    session.record(
        event, input=shown, passed=result.passed, output=ending(result.output, 500), **more
    )


def settle_claim(
    session: Session, checkpoint: LoopCheckpoint, validation: Validation, **more: Any
) -> LoopCheckpoint:
    """Marks the task done or not done, as the validation says."""
    with session:
        checkpoint = saving.save_validation(session, checkpoint, validation)
        failures = session.totals.failures + (not validation.passed)
        session.totals = session.totals.replace(
            done=validation.passed, checked=True, failures=failures, hook_saved=()
        )
        journal_result(session, "validation", validation, **more)
    if learner := learner_in(session):
        learner.validated(validation.passed)
    return checkpoint


def validate_and_complete(session: Session, checkpoint: LoopCheckpoint) -> LoopCheckpoint:
    """Marks a saved checkpoint done if the validation passes, and raises Refused if not."""
    problem, check = read_binding_documents(session.read().paths).problem, validation_of(session)
    if problem or not check:
        raise Refused(f"{_STILL_SAVED} {problem or 'Its validation has gone; claim it again.'}")
    approver = require_approval(session, check)
    with Collector(check.folder, os.environ, instrument=False) as output:
        outcome = run_limited(*check.confined(session), feed=output.feed)
    validation = as_saved(
        session, check, replace(outcome, output=output.excerpt(_SHOWN_CHARACTERS))
    )
    tally = output.tally()
    counts = tally and {"passed": tally.passed, "failed": tally.failed, "skipped": tally.skipped}
    try:
        checkpoint = settle_claim(
            session, checkpoint, validation, approved_by=approver, tally=counts
        )
    except OSError:  # the client's own sandbox may keep `.context/` read-only
        if validation.passed and os.path.isdir(session.paths.run):
            raise Refused("The validation passes. Stop now: `cl run` marks it done.") from None
        if validation.passed:
            raise
    if not validation.passed:
        raise Refused(f"{_STILL_SAVED} `{one_line(validation.command)}` {validation.output}")
    return checkpoint
