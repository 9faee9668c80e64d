"""What becomes of a cycle's work: it is undone, or it is committed and reaches the branch.

The branch moves only after the gate, so whenever `cl` is killed, nothing unchecked is at its tip.
"""

from __future__ import annotations

import os

from context_lifecycle.errors import CLError, explained
from context_lifecycle.io.files import list_names
from context_lifecycle.models.run import Checked, CycleRecord
from context_lifecycle.run.checks import Checker, CheckResult, CheckResults, counts_of
from context_lifecycle.run.claims import Claims
from context_lifecycle.run.endings import RunEnded, RunEnding
from context_lifecycle.run.output import tell
from context_lifecycle.run.state import Run
from context_lifecycle.run.workplace import Workplace
from context_lifecycle.secrets import redact
from context_lifecycle.testing.tally import flaky, new_failures
from context_lifecycle.text import listed, one_line
from context_lifecycle.workspace.copy import WorkingCopy

_MAX_FILES = 200  # in the record; `cl diff --cycle` has them all
_SMALL_FOLDER = 3  # entries


class Judge:
    def __init__(self, run: Run, checker: Checker, place: Workplace, claims: Claims) -> None:
        self._run, self._record, self._baseline = run, run.record, run.record.baseline
        self._checker, self._place, self._claims = checker, place, claims
        # A single run leaves a validation that is only in its terms until there is a claim.
        self._validates_always = run.plan.is_loop or bool(run.plan.options.validation_command)

    def measure_start(self, gate: CheckResult | None) -> None:
        """Takes the checks before a command's first cycle as what later ones must meet."""
        record, results = self._record, CheckResults(gate, self._validate())
        record.now = results.checked
        self._note_before(results)
        # The person's edits in the copy outlast an undo, unless they would excuse a broken cycle.
        copy = self._run.copy
        if not (copy and record.cycles and self._place.changed_files(CycleRecord())):
            self._raise_baseline(results)
        elif not (gate and self._breaks(gate, gate)):
            self._raise_baseline(results)
            self._baseline.tree = copy.tree()
        if self._baseline.gate == "failed":
            tell("The gate fails already, so a cycle is undone only if more tests fail after it.")

    @property
    def has_new_checks(self) -> bool:
        """Tells whether a resume has brought a check that did not see the run begin."""
        names = (name for name in self._checker.checks if name == "gate" or self._validates_always)
        return bool(self._record.cycles) and any(not getattr(self._record.before, n) for n in names)

    def measure_base(self, copy: WorkingCopy) -> None:
        """Runs the checks on the run's base, so that new ones too can tell which tests went."""
        if self._record.tip != self._record.base:
            tell("A check has changed, so the checks first run on the run's base.")
            with copy.only(self._record.base):
                gate = self._checker.run("gate", self._run.session, is_journalled=False)
                self._note_before(CheckResults(gate, self._validate()))

    def _note_before(self, results: CheckResults) -> None:
        record, first, checked = self._record, self._baseline.first_tallies, results.checked
        for name, result in results.by_name.items():
            if not record.cycles or getattr(record.before, name) is None:
                for field in (name, f"{name}_output"):
                    setattr(record.before, field, getattr(checked, field))
                first |= {name: result.tally} if result.tally else {}
        record.before.tests = counts_of(first.get("gate") or first.get("validation"))

    def note_files(self, cycle: CycleRecord) -> None:
        self._baseline.aside = self._place.gather()
        files = [redact(name) for name in self._place.changed_files(cycle)]
        # After a kill, its work may have been committed or undone already.
        if cycle.kept and (files or not cycle.commit):
            cycle.files, cycle.unlisted_files = files[:_MAX_FILES], len(files[_MAX_FILES:])

    def judge(self, cycle: CycleRecord, *, may_undo: bool = True) -> None:
        """Settles the cycle, with any before it that were cut off. It may then end as `done`."""
        self._record.now = Checked()
        checked_tree = self._run.copy.tree() if self._run.copy else ""  # a check may edit it
        gate, is_broken = self._gate(cycle) if cycle.kept else (None, True)
        if not is_broken:
            results = self._keep(cycle, gate, checked_tree)
        elif may_undo or not cycle.kept:
            results = self._undo(cycle, gate)
        else:
            self._record.now = CheckResults(gate).checked
            tell(
                f"Cycle {cycle.number} was cut off with the gate failing. "
                "Unless the next cycle mends that, both are undone."
            )
            return
        if cycle.claims_done and not is_broken:
            self._claims.judge(cycle, results)
        else:
            self._claims.note_concerns(results)
        self._settle()

    @property
    def _pending(self) -> list[CycleRecord]:
        return [cycle for cycle in self._record.cycles if cycle.is_pending]

    def _settle(self) -> None:
        for cycle in self._pending:
            cycle.is_pending = False
        self._run.save()

    # The checks.

    def _gate(self, cycle: CycleRecord) -> tuple[CheckResult | None, bool]:
        """Gives the gate's result, and whether the work broke it. Only what fails twice counts."""
        first = self._checker.run("gate", self._run.session)
        if not first or not self._breaks(first, first):
            return first, False
        second = first if first.timed_out else self._checker.run("gate", self._run.session)
        assert second
        is_broken = self._breaks(first, second)
        if names := flaky(first.tally, second.tally) or ([] if is_broken else ["the gate"]):
            cycle.flaky = list(dict.fromkeys([*cycle.flaky, *names]))
            tell(f"Flaky, since it failed in only one of two runs: {listed(names)}.")
        return second, is_broken

    def _breaks(self, first: CheckResult, second: CheckResult) -> bool:
        if self._baseline.gate == "passed" and not (first.passed or second.passed):
            return True
        return bool(new_failures(self._baseline.tally, first.tally, second.tally))

    def _validate(self, *, is_claimed: bool = False) -> CheckResult | None:
        """A claim's validation is journalled with the claim's verdict."""
        if not (is_claimed or self._validates_always):
            return None
        return self._checker.run("validation", self._run.session, is_journalled=not is_claimed)

    def _note(self, cycle: CycleRecord, results: CheckResults) -> None:
        self._record.now = results.checked
        for name, value in results.checked:
            setattr(cycle, name, value)
        failures = (name for result in results.by_name.values() for name in result.failures)
        self._baseline.failed = sorted({*self._baseline.failed, *failures})

    def _raise_baseline(self, results: CheckResults) -> None:
        self._baseline.gate = results.checked.gate
        self._baseline.tally = results.gate.tally if results.gate else None

    # Undoing.

    def _undo(self, cycle: CycleRecord, broken: CheckResult | None) -> CheckResults:
        """A cycle that changed no file has nothing to undo, and is kept."""
        if broken:
            self._note(cycle, CheckResults(broken))
        if cycle.claims_done:
            self._claims.withdraw(cycle, broken)
        copy, kept = self._run.copy, self._baseline.tree or self._record.tip
        has_ignored = copy and copy.beyond(kept)  # such files are in no cycle's list
        if any(each.files for each in self._pending) or has_ignored:
            self._put_back(cycle, self._pending)
        self._settle()
        gate, is_broken = self._gate(cycle)
        results = CheckResults(gate, self._validate())
        self._record.now = now = results.checked
        cycle.validation, cycle.validation_output = now.validation, now.validation_output
        if is_broken:
            how = "changed no file" if cycle.kept else "was undone"
            detail = f"The gate still fails, though cycle {cycle.number} {how}."
            raise RunEnded(RunEnding("blocked", detail))
        return results

    def _put_back(self, cycle: CycleRecord, pending: list[CycleRecord]) -> None:
        number = cycle.number
        for each in pending:
            each.kept = False
        self._run.save()  # so that a resume finishes the undo, and believes no claim
        try:
            self._place.undo(pending)
        except (CLError, OSError) as error:
            for each in pending:
                each.kept = True
            detail = f"Cycle {number} broke the gate, and could not be undone. {explained(error)}"
            raise RunEnded(RunEnding("blocked", one_line(detail, 500))) from None
        tell(
            f"Cycle {number} broke the gate, so it is undone. `cl diff --cycle {number}` shows it."
        )
        for each in pending[:-1]:
            self._run.advise(f"Cycle {each.number} was cut off, and undone with cycle {number}.")
        if not self._run.copy:  # the agent may have committed what is now undone
            self._commit(cycle, f"Undo cycle {number}, which broke the gate")

    # Keeping.

    def _keep(
        self, cycle: CycleRecord, gate: CheckResult | None, checked_tree: str
    ) -> CheckResults:
        copy, baseline = self._run.copy, self._baseline
        results = CheckResults(gate, self._validate(is_claimed=cycle.claims_done))
        self._note(cycle, results)
        made = self._commit(cycle, cycle.summary or f"Work of cycle {cycle.number}")
        if not copy:
            self._raise_baseline(results)
            return results
        commit, lacking = made or self._record.tip, []
        if not cycle.commit_refusal:
            lacking = copy.beyond(commit)
            differs = lacking or copy.repo.id_of(f"{commit}^{{tree}}") != checked_tree
            if differs and (made or cycle.claims_done) and results.by_name:
                results = self._check_commit(cycle, copy, commit, results, lacking)
        if not cycle.commit_refusal:
            baseline.unpublished = commit
            self._raise_baseline(results)
        baseline.tree = copy.tree() if cycle.commit_refusal or lacking else ""
        self._run.save()
        self._run.publish()
        return results

    def _commit(self, cycle: CycleRecord, message: str) -> str:
        made = self._place.commit(message)
        cycle.commit, cycle.commit_refusal = made.commit or cycle.commit, made.refusal
        self._baseline.left_out = [redact(f"{name} ({why})") for name, why in made.left_out]
        if made.commit:
            tell(f"Committed {made.commit[:10]}.")
        if made.refusal:
            tell(f"The commit was refused: {one_line(made.refusal, 500)}")
        if made.left_out:
            tell(f"Not committed: {one_line('; '.join(self._baseline.left_out), 1_000)}")
        return made.commit

    def _check_commit(
        self,
        cycle: CycleRecord,
        copy: WorkingCopy,
        commit: str,
        on_disk: CheckResults,
        lacking: list[str],
    ) -> CheckResults:
        """Runs the checks again on the commit alone, since that is what the person would merge."""
        differs = "A check or a commit hook changed it."
        if lacking:
            names = listed(_files_in(copy.folder, lacking))
            differs = f"It lacks {names}, which Git ignores or which could not be committed."
        tell(f"The commit is not what was checked, so the checks run again. {differs}")
        with copy.only(commit):
            gate, is_broken = self._gate(cycle)
            results = CheckResults(gate, self._validate(is_claimed=cycle.claims_done))
        for name, result in results.by_name.items():
            if (on_disk.by_name[name].passed and not result.passed) or (
                is_broken and result is gate
            ):
                how = (
                    f"fails: {listed(result.failures)}." if result.failures else result.saved.output
                )
                contrast = f"The {name} passes on the working files, but not on their commit."
                cycle.commit, cycle.commit_refusal = "", f"{contrast} {differs} There it {how}"
                return on_disk
        self._note(cycle, results)
        return results


def _files_in(folder: str, names: list[str]) -> list[str]:
    """Spells out the small folders among the names, since `lib/x.py` says more than `lib`."""
    files = []
    for name in names:
        inside = list_names(f"{folder}/{name}") if os.path.isdir(f"{folder}/{name}") else []
        files += [f"{name}/{one}" for one in inside] if 0 < len(inside) <= _SMALL_FOLDER else [name]
    return files
