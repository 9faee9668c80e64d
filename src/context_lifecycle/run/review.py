"""`--review`: a fresh, read-only session of another agent judges the whole work."""

from __future__ import annotations

from context_lifecycle.config.binding_documents import read_binding_documents
from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.io.files import write_atomic
from context_lifecycle.lifecycle import leases, opening, writing
from context_lifecycle.lifecycle.task import LAUNCH_PROMPT
from context_lifecycle.models.run import CycleRecord, Objection, Review
from context_lifecycle.run.cycle import Agents, Work
from context_lifecycle.run.endings import STOPPED, RunEnded
from context_lifecycle.run.output import tell
from context_lifecycle.run.state import Run, reread
from context_lifecycle.run.workplace import Workplace
from context_lifecycle.secrets import redact_code
from context_lifecycle.session.state import Session
from context_lifecycle.text import clip, one_line

_PROMPT_BYTES = 120_000  # Linux allows one argument 128 KiB


class Reviewer:
    def __init__(self, run: Run, agents: Agents, place: Workplace) -> None:
        self._run, self._agents, self._place = run, agents, place

    def objections(self, cycle: CycleRecord) -> list[Objection]:
        """Gives none only if the reviewer approves in so many words."""
        run, agents = self._run, self._agents
        if ending := agents.bounds.reached():
            return [_silence(ending.detail)]
        self._end_if_stopped()
        session = self._open_session()
        launcher, review = run.plan.reviewer(self._prompt(session)), Review(cycle=cycle.number)
        run.record.reviews.append(review)
        tell(f"{launcher.host.title} reviews the work.")
        try:
            work = agents.work(session, review, [launcher])
            _read_verdict(review, reread(session), work)
        finally:
            leases.end(reread(session), archive=False)
            self._place.undo_review(reread(session))
        if work.ending and work.ending.reason == "signal":
            raise RunEnded(work.ending)
        if review.verdict == "none":
            self._end_if_stopped()
            return [_silence(review.summary)]
        return [
            Objection(kind="review", text=f"The reviewer objects: {f}") for f in review.findings
        ]

    def _end_if_stopped(self) -> None:
        """The claim stays open, so a resume begins with its review."""
        if self._run.stop_request is not None:
            raise RunEnded(STOPPED)

    def clear_up_after_a_kill(self) -> None:
        """What a reviewer had written by then must not pass for the worker's."""
        record = self._run.record
        for review in (review for review in record.reviews if not review.verdict):
            self._place.undo_review(Session(SessionPaths(record.anchor, review.session_id)).read())
            review.verdict = "none"

    def _open_session(self) -> Session:
        """The reviewer has the worker's limits and sandbox, and none of its checkpoints."""
        record = self._run.record
        terms = read_binding_documents(self._run.session.paths).handoff.model_copy(deep=True)
        terms.worker_scope.mutation_policy = "read_only"
        terms.lease.max_minutes, terms.validation_command = terms.granted_minutes, ""
        terms.task_description, terms.source_checkpoint_id = record.task, ""
        session = opening.issue_handoff(record.anchor, None, terms)
        self._run.link(session)
        return session

    def _prompt(self, session: Session) -> str:
        """The brief has the task and the concerns, and is too short for the diff."""
        head = f"{LAUNCH_PROMPT}\n\nYou are the reviewer. "
        diff = redact_code(self._place.diff()).replace("\0", "")
        if len((head + diff).encode(errors="replace")) <= _PROMPT_BYTES:
            return f"{head}This is the whole diff:\n{diff}"
        write_atomic(path := f"{session.paths.run}/work.diff", diff, sync=False)
        return f"{head}The whole diff is too long to show. Read all of it in {path}"


def _read_verdict(review: Review, session: Session, work: Work) -> None:
    saved = writing.written_checkpoint(session, read_binding_documents(session.paths))
    spoke = any(e.event == "checkpoint" and e.saved_by == "command" for e in work.events)
    review.verdict = "none"
    if saved and spoke:
        review.summary, review.findings = clip(saved.operator_summary, 2_000), saved.next_actions
        claims = [
            e.claims_done
            for e in work.events
            if e.event == "checkpoint" and e.saved_by == "command"
        ]
        review.verdict = "objected" if review.findings else "approved" if claims[-1] else "none"
    if review.verdict == "none":
        why = work.ending.detail if work.ending else work.last.detail if work.last else ""
        review.summary = f"{review.summary} {why}".strip()


def _silence(why: str) -> Objection:
    return Objection(kind="silence", text=f"The review gave no verdict. {one_line(why, 500)}")
