"""What becomes of a cycle's work: it is undone, or validated and committed."""

from __future__ import annotations

from context_lifecycle.changes.undo import Undone, undo
from context_lifecycle.checkpoint import completion, latest
from context_lifecycle.errors import CLError
from context_lifecycle.io.signals import pending_stop
from context_lifecycle.journal.session import Session
from context_lifecycle.models.checkpoint import Validation
from context_lifecycle.models.run import RunRecord
from context_lifecycle.run.checks import Checker, checked
from context_lifecycle.run.commits import Committer
from context_lifecycle.run.cycle import Cycle
from context_lifecycle.run.endings import RunEnding
from context_lifecycle.run.screen import tell
from context_lifecycle.run.waiting import clock_stopped
from context_lifecycle.secrets import redact
from context_lifecycle.text import count, one_line


class Reviewer:
    def __init__(self, run: RunRecord, checker: Checker, committer: Committer | None) -> None:
        self._run, self._checker, self._committer = run, checker, committer

    def before_the_first(self, session: Session) -> None:
        run, validation = self._run, self._checker.validation(session)
        run.validation_command = redact(validation.command) if validation else ""
        if not (run.gate_command or (validation and self._checker.validates_every_cycle)):
            return
        with clock_stopped(session.paths, "Running the checks before the first cycle."):
            gate = self._checker.gate(session)
            run.before = run.now = checked(gate, self._checker.validate(session))
        if run.before.gate == "failed":
            tell("The gate fails already, so no cycle is undone until it has passed once.")
        if run.before.gate == "failed" and run.worktree:
            tell(
                "A worktree lacks what Git ignores. If the gate needs that, list it in "
                "`.worktreeinclude`, or make it with `loop.worktree_setup`."
            )

    def review(self, cycle: Cycle) -> None:
        """Fills in the cycle's record, which ends as `done` if the task is."""
        record, run = cycle.record, self._run
        saved = latest.latest_checkpoint(cycle.session.read())
        claims_done = bool(saved and saved.done) or completion.awaits_validation(cycle.events)
        if cycle.ending and not (record.files or claims_done):
            return  # nothing is new, and the person is waiting for the ending
        if cycle.last.exit.interrupt and (run.gate_command or run.validation_command):
            run.now = checked(None, None)
            return
        gate = gate_now = self._checker.gate(cycle.session)
        if gate and not gate.passed and run.now.gate == "passed":
            gate_now = self._roll_back(cycle, gate)
        if claims_done and not record.kept and gate:
            self._settle(cycle, gate)
        tests_claim = claims_done and record.kept
        validation = (
            self._test_claim(cycle) if tests_claim else self._checker.validate(cycle.session)
        )
        for name, value in checked(gate, validation):
            setattr(record, name, value)
        run.now = checked(gate_now, validation)
        if gate or not run.gate_command:
            self._commit(cycle)
            saved = latest.latest_checkpoint(cycle.session.read())
            record.ended = "done" if saved and saved.done else record.ended

    def _roll_back(self, cycle: Cycle, broken: Validation) -> Validation | None:
        """Returns how the gate comes out afterwards. A cycle that changed no file is kept."""
        record = cycle.record
        try:
            undone = self._undo(cycle) if record.files else None
        except (CLError, OSError) as error:
            detail = f"Cycle {record.number} broke the gate, and could not be undone. {error}"
            cycle.ending = RunEnding("blocked", one_line(detail, 500))
            self._settle(cycle, broken)
            return broken
        if undone:
            record.kept = False
            tell(
                f"Cycle {record.number} broke the gate, so {count(len(undone.restored), 'file')} "
                f"went back. `cl diff --cycle {record.number}` shows what it tried."
            )
            for path, why in undone.seen_from(cycle.session.checkout).skipped:
                tell(f"Not undone: {path} ({why})")
        again = self._checker.gate(cycle.session)
        if again and not again.passed:
            when = "was undone" if undone else "changed no file"
            detail = f"The gate still fails, though cycle {record.number} {when}."
            cycle.ending = cycle.ending or RunEnding("blocked", detail)
            self._settle(cycle, again)
        return again

    def _undo(self, cycle: Cycle) -> Undone:
        """In a worktree all is the run's to undo; in the person's checkout, only its own work."""
        if not (point := cycle.record.start_point):
            raise CLError("No snapshot was taken before it.")
        within = [self._run.worktree] if self._run.worktree else []
        return undo(cycle.session, to=point, paths=within, force=bool(within))

    def _test_claim(self, cycle: Cycle) -> Validation | None:
        saved = latest.latest_checkpoint(cycle.session.read())
        if saved and saved.done and saved.validation and not self._checker.validates_every_cycle:
            return saved.validation
        result = self._checker.test_claim(cycle.session)
        if result and not cycle.claim_failed:
            self._settle(cycle, result)
            if not result.passed:
                tell("So the `--done` does not count.")
        return result

    def _settle(self, cycle: Cycle, result: Validation) -> None:
        saved = latest.latest_checkpoint(cycle.session.read())
        is_open = saved and (saved.done or completion.awaits_validation(cycle.events))
        if saved and is_open and not cycle.claim_failed:
            completion.settle_claim(cycle.session, saved, result)
            cycle.claim_failed = not result.passed

    def _commit(self, cycle: Cycle) -> None:
        record = cycle.record
        if not self._committer or pending_stop():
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
