"""What becomes of a cycle's work: it is undone, or validated and committed."""

from __future__ import annotations

from context_lifecycle.changes.undo import undo
from context_lifecycle.errors import CLError
from context_lifecycle.io.signals import pending_stop
from context_lifecycle.models.checkpoint import Validation
from context_lifecycle.models.run import CycleRecord, RunRecord
from context_lifecycle.run.checks import Checker, checked
from context_lifecycle.run.commits import Committer
from context_lifecycle.run.cycle import Cycle
from context_lifecycle.run.done_claim import DoneClaim
from context_lifecycle.run.endings import RunEnding
from context_lifecycle.run.screen import tell
from context_lifecycle.run.unchecked_work import unchecked_cycle
from context_lifecycle.run.waiting import clock_stopped
from context_lifecycle.secrets import redact
from context_lifecycle.session.state import Session
from context_lifecycle.text import count, one_line


class Reviewer:
    def __init__(self, run: RunRecord, checker: Checker, committer: Committer | None) -> None:
        self._run, self._checker, self._committer = run, checker, committer
        self._cut_off: CycleRecord | None = None  # of an earlier run; it left the gate failing

    def before_the_first(self, session: Session) -> None:
        run, validation = self._run, self._checker.validation(session)
        run.validation_command = redact(validation.command) if validation else ""
        if not (run.gate_command or (validation and self._checker.validates_every_cycle)):
            return
        with clock_stopped(session.paths, "Running the checks before the first cycle."):
            gate = self._checker.gate(session)
            run.before = run.now = checked(gate, self._checker.validate(session))
        if run.before.gate == "failed":
            self._cut_off = unchecked_cycle(session, run.gate_command)
            self._explain_failing_gate()

    def _explain_failing_gate(self) -> None:
        if self._cut_off:
            tell(
                f"Cycle {self._cut_off.number} was cut off with the gate failing. "
                "Unless the next cycle mends that, both are undone."
            )
            return
        tell("The gate fails already, so no cycle is undone until it has passed once.")
        if self._run.worktree:
            tell(
                "A worktree lacks what Git ignores. If the gate needs that, list it in "
                "`.worktreeinclude`, or make it with `loop.worktree_setup`."
            )

    def review(self, cycle: Cycle) -> None:
        """Fills in the cycle's record, which ends as `done` if the task is."""
        record, run, claim = cycle.record, self._run, DoneClaim(cycle)
        if cycle.ending and not (record.files or claim.is_open):
            return  # nothing is new, and the person is waiting for the ending
        if cycle.last.exit.interrupt and (run.gate_command or run.validation_command):
            run.now = checked(None, None)
            return
        gate = gate_now = self._checker.gate(cycle.session)
        if gate and not gate.passed and (run.now.gate == "passed" or self._cut_off):
            gate_now = self._roll_back(cycle, gate)
            if not (record.kept and gate_now and gate_now.passed):
                claim.settle(gate)
        self._cut_off = None
        validation = self._validate(cycle, claim)
        for name, value in checked(gate, validation):
            setattr(record, name, value)
        run.now = checked(gate_now, validation)
        if pending_stop():
            return  # so a check may have been cut short
        self._commit(cycle)
        if claim.stands:
            record.ended = "done"
        if claim.stands and record.commit_refusal:
            run.advice.append("The last commit was refused, so some of the work is uncommitted.")

    def _validate(self, cycle: Cycle, claim: DoneClaim) -> Validation | None:
        if not claim.is_open:
            return self._checker.validate(cycle.session)
        if claim.validation and not self._checker.validates_every_cycle:
            return claim.validation
        if result := self._checker.test_claim(cycle.session):
            claim.settle(result)
            if not claim.stands:
                tell("So the `--done` does not count.")
        return result

    def _roll_back(self, cycle: Cycle, broken: Validation) -> Validation | None:
        """Returns how the gate comes out afterwards. A cycle that changed no file is kept."""
        record = cycle.record
        try:
            if record.files or self._cut_off:
                self._undo(cycle)
        except (CLError, OSError) as error:
            detail = f"Cycle {record.number} broke the gate, and could not be undone. {error}"
            cycle.ending = RunEnding("blocked", one_line(detail, 500))
            return broken
        again = self._checker.gate(cycle.session)
        if again and not again.passed:
            how = "changed no file" if record.kept else "was undone"
            detail = f"The gate still fails, though cycle {record.number} {how}."
            cycle.ending = cycle.ending or RunEnding("blocked", detail)
        return again

    def _undo(self, cycle: Cycle) -> None:
        """In a worktree all is the run's to undo; in the person's checkout, only its own work."""
        record, within = cycle.record, [self._run.worktree] if self._run.worktree else []
        first = self._cut_off or record
        if not first.start_point:
            raise CLError("No snapshot was taken before it.")
        is_alone = bool(within) and first is record  # between two runs the person may have edited
        undone = undo(cycle.session, to=first.start_point, paths=within, force=is_alone)
        record.kept = False
        if first is not record:
            self._run.advice.append(
                f"Cycle {first.number}, which was cut off, was undone with cycle {record.number}."
            )
        tell(
            f"Cycle {record.number} broke the gate, so {count(len(undone.restored), 'file')} "
            f"went back. `cl diff --cycle {record.number}` shows what it tried."
        )
        for path, why in undone.seen_from(cycle.session.checkout).skipped:
            tell(f"Not undone: {path} ({why})")

    def _commit(self, cycle: Cycle) -> None:
        record = cycle.record
        if not self._committer:
            return
        message = record.summary or f"Work of cycle {record.number}"
        undoing = f"Undo cycle {record.number}, which broke the gate"
        made = self._committer.commit(cycle.session, message if record.kept else undoing)
        record.commit, record.commit_refusal = made.commit, made.refusal
        if made.commit:
            tell(f"Committed {made.commit[:10]}.")
        if made.refusal:
            tell(f"The commit was refused: {one_line(made.refusal, 500)}")
        if made.skipped:
            names = "; ".join(f"{name} ({why})" for name, why in made.skipped)
            tell(f"Not committed: {one_line(names, 1_000)}")
