"""What a `--done` has to earn, and the concerns that a run's verdict opens with."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from context_lifecycle.io.git import GitError
from context_lifecycle.lifecycle import completion, writing
from context_lifecycle.models.checkpoint import Validation
from context_lifecycle.models.run import CycleRecord, Objection
from context_lifecycle.run import concerns
from context_lifecycle.run.checks import Checker, CheckResult, CheckResults
from context_lifecycle.run.output import tell
from context_lifecycle.run.review import Reviewer
from context_lifecycle.run.state import Run
from context_lifecycle.testing.tally import lost_tests
from context_lifecycle.text import count, listed, one_line


class Claims:
    def __init__(self, run: Run, checker: Checker, reviewer: Reviewer) -> None:
        self._run, self._record, self._baseline = run, run.record, run.record.baseline
        self._checker, self._reviewer = checker, reviewer

    def judge(self, cycle: CycleRecord, results: CheckResults) -> None:
        """Hands a doubtful claim back once. If the agent insists, the person has to decide."""
        objections = list(self._objections(cycle, results))
        self.note_concerns(results)
        if not objections:
            self.try_base_tests()
            if self._run.plan.options.review:
                objections = self._reviewer.objections(cycle)
        # Another cycle cannot cure a reviewer's silence, and a further message is no old doubt.
        answered = {each.kind for each in self._record.objections} - {"told"} | {"silence"}
        stands = any(each.kind in answered for each in objections)
        self._settle(cycle, objections, results.validation or results.gate)
        if not objections:
            cycle.ended = "done"
        elif stands and not any(each.is_final for each in objections):
            cycle.ended = "unverified"

    def withdraw(self, cycle: CycleRecord, gate: CheckResult | None) -> None:
        """Takes back the claim of a cycle that is undone."""
        objection = Objection(kind="undone", text=f"Cycle {cycle.number} broke the gate.")
        self._settle(cycle, [objection], gate)

    def _objections(self, cycle: CycleRecord, results: CheckResults) -> Iterator[Objection]:
        gate, validation = results
        if validation and not validation.passed:
            yield Objection(kind="validation", text="The validation fails.")
        if gate and not gate.passed:
            which = f": {listed(gate.failures)}" if gate.failures else ""
            yield Objection(kind="gate", text=f"The gate fails{which}.")
        if cycle.commit_refusal:
            text = f"The work could not be committed. {cycle.commit_refusal}"
            yield Objection(kind="commit", text=text)
        elif self._baseline.left_out and results.by_name and not self._run.copy:
            lacking = listed(self._baseline.left_out)  # only a copy can check its commit alone
            yield Objection(kind="commit", text=f"The commit lacks what was checked: {lacking}.")
        has_more_cycles = cycle.number < self._record.max_cycles
        if has_more_cycles and os.path.exists(self._run.session.paths.unheard):
            yield Objection(kind="told", text="The user has said more since that claim.")
        yield from (Objection(kind="branch", text=text) for text in self._baseline.aside)
        yield from (Objection(kind="tests", text=text) for text in self._lost_tests(results))

    def _lost_tests(self, results: CheckResults) -> list[str]:
        first, failed = self._baseline.first_tallies, self._baseline.failed
        sentences = (
            sentence
            for name, result in results.by_name.items()
            if result.passed or result.tally
            for sentence in lost_tests(first.get(name), result.tally, failed)
        )
        return list(dict.fromkeys(sentences))

    def _settle(
        self, cycle: CycleRecord, objections: list[Objection], check: CheckResult | None
    ) -> None:
        """Records the verdict in the run, and in the checkpoint that made the claim."""
        cycle.objections = self._record.objections = objections
        text, session = " ".join(each.text for each in objections), self._run.session
        if objections:
            tell(f"So the `--done` does not count. {one_line(text, 500)}")
        verdict = Validation(command="cl checkpoint --done", passed=not objections, output=text)
        if check and check.passed == verdict.passed:
            verdict = check.saved
        saved = writing.latest_checkpoint(session.read())
        if saved and (objections or not saved.done or "validation" in self._checker.checks):
            completion.settle_claim(session, saved, verdict)

    def note_concerns(self, results: CheckResults) -> None:
        record, plan, baseline = self._record, self._run.plan, self._baseline
        if not (plan.is_loop or record.commits or results.by_name):
            return  # the person sat beside it, and there is nothing to merge
        record.concerns = [*self._lost_tests(results), *baseline.aside]
        for name, result in results.by_name.items():
            if result.passed and result.failures:
                failing = listed(result.failures)
                record.concerns.append(f"The {name} exits with 0, though tests fail: {failing}.")
        if baseline.left_out:
            record.concerns.append(f"Left out of the commit: {listed(baseline.left_out)}.")
        if next((cycle.commit_refusal for cycle in reversed(record.cycles) if cycle.kept), ""):
            record.concerns.append("Some work could not be committed, so it is not on the branch.")
        name = "gate" if "gate" in baseline.first_tallies else "validation"
        start, now = baseline.first_tallies.get(name), results.by_name.get(name)
        with contextlib.suppress(GitError):  # a run in place may have no repository
            tally = now.tally if now else None
            record.concerns += concerns.concerns(record, record.root, record.tip, start, tally)

    def try_base_tests(self) -> None:
        """Runs the tests of the run's base on the new code, since emptied ones would pass."""
        copy, record = self._run.copy, self._record
        name = next((n for n in self._checker.checks if getattr(record.now, n) == "passed"), "")
        changed = copy and name and concerns.base_tests(copy.folder, record.base, record.tip)
        if not (copy and changed):
            return
        tell(f"Running the {name} again, with {count(len(changed), 'test file')} as at the start.")
        with concerns.base_tests_restored(copy.folder, record.base, changed):
            old = self._checker.run(name, self._run.session, is_journalled=False)
        if old and (old.failures or not old.passed):
            which = f": {listed(old.failures)}" if old.failures else ""
            concern = f"The tests as they were at the start fail on the new code{which}."
            record.concerns += [concern] * (concern not in record.concerns)
