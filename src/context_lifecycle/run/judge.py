"""What becomes of a cycle's work: it is undone or kept, and its `--done` stands or is handed back.

The branch moves only after the gate, so whenever `cl` is killed, nothing unchecked is at its tip.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from context_lifecycle.errors import CLError
from context_lifecycle.io import git
from context_lifecycle.io.files import list_names
from context_lifecycle.lifecycle import completion, latest
from context_lifecycle.models.checkpoint import Validation
from context_lifecycle.models.run import Checked, CycleRecord, Objection
from context_lifecycle.run import concerns
from context_lifecycle.run.checks import Checker, CheckResult, checked, counts_of
from context_lifecycle.run.endings import RunEnded, RunEnding
from context_lifecycle.run.output import tell
from context_lifecycle.run.review import Reviewer
from context_lifecycle.run.state import Run
from context_lifecycle.run.workplace import Workplace
from context_lifecycle.secrets import redact
from context_lifecycle.testing.tally import flaky, listed, lost_tests, new_failures
from context_lifecycle.text import count, one_line

_MAX_FILES = 200  # in the record; `cl diff --cycle` has them all
_SMALL_FOLDER = 3  # entries

Results = dict[str, CheckResult | None]  # of the `gate` and the `validation`


class Judge:
    def __init__(self, run: Run, checker: Checker, place: Workplace, reviewer: Reviewer) -> None:
        self._run, self._record, self._baseline = run, run.record, run.record.baseline
        self._checker, self._place, self._reviewer = checker, place, reviewer
        # A single run leaves a validation that is only in its terms until there is a claim.
        self._validates_always = run.plan.is_loop or bool(run.plan.options.validation_command)
        self._aside: list[str] = []  # sentences about work that is not on the branch

    def measure_start(self, gate: CheckResult | None) -> None:
        """Takes the checks before a command's first cycle as what later ones must meet."""
        record, baseline = self._record, self._baseline
        results = {"gate": gate, "validation": self._validate(is_claimed=False)}
        record.now = checked(**results)
        for name, result in results.items():
            if result and (not record.cycles or getattr(record.before, name) is None):
                for field in (name, f"{name}_output"):
                    setattr(record.before, field, getattr(record.now, field))
                if result.tally:
                    baseline.first_tallies[name] = result.tally
        first = baseline.first_tallies
        record.before.tests = counts_of(first.get("gate") or first.get("validation"))
        # Edits that someone made in the copy must not excuse the next cycle.
        if not (self._run.copy and record.cycles and self._place.changed_files(CycleRecord())):
            self._accept(gate)
        if baseline.gate == "failed":
            tell("The gate fails already, so a cycle is undone only if more tests fail after it.")

    def judge(self, cycle: CycleRecord, *, may_undo: bool = True) -> None:
        """Settles the cycle, with any before it that were cut off. It may then end as `done`."""
        record = self._record
        record.now = Checked()
        gate, is_broken = self._gate(cycle)
        if is_broken and not may_undo:
            record.now = checked(gate, None)
            tell(
                f"Cycle {cycle.number} was cut off with the gate failing. "
                "Unless the next cycle mends that, both are undone."
            )
            return
        results = self._undo(cycle, gate) if is_broken else self._keep(cycle, gate)
        if cycle.claims_done and not is_broken:
            self._judge_claim(cycle, results)
        else:
            self._note_concerns(results)
        self._settle()

    def note_files(self, cycle: CycleRecord) -> None:
        self._aside = self._place.gather()
        files = [redact(name) for name in self._place.changed_files(cycle)]
        if files or not cycle.commit:  # or else a kill came just after its work reached the branch
            cycle.files, cycle.unlisted_files = files[:_MAX_FILES], len(files[_MAX_FILES:])

    def _pending(self) -> list[CycleRecord]:
        return [cycle for cycle in self._record.cycles if cycle.is_pending]

    def _settle(self) -> None:
        for cycle in self._pending():
            cycle.is_pending = False
        self._run.save()

    def _gate(self, cycle: CycleRecord) -> tuple[CheckResult | None, bool]:
        """Gives the gate's result, and whether the work broke it. Only what fails twice counts."""
        first = self._checker.run("gate", self._run.session)
        if not first or not self._breaks(first, first):
            return first, False
        second = first if first.timed_out else self._checker.run("gate", self._run.session)
        assert second
        is_broken = self._breaks(first, second)
        names = flaky(first.tally, second.tally) or ([] if is_broken else ["the gate"])
        if names:
            cycle.flaky = list(dict.fromkeys([*cycle.flaky, *names]))
            tell(f"Flaky, since it failed in only one of two runs: {listed(names)}.")
        return second, is_broken

    def _breaks(self, first: CheckResult, second: CheckResult) -> bool:
        stopped_passing = self._baseline.gate == "passed" and not (first.passed or second.passed)
        return stopped_passing or bool(
            new_failures(self._baseline.tally, first.tally, second.tally)
        )

    def _validate(self, *, is_claimed: bool) -> CheckResult | None:
        if not (is_claimed or self._validates_always):
            return None
        return self._checker.run("validation", self._run.session, is_journalled=not is_claimed)

    def _accept(self, gate: CheckResult | None) -> None:
        self._baseline.gate = checked(gate, None).gate
        self._baseline.tally = gate.tally if gate else None

    def _note_results(self, cycle: CycleRecord, gate: CheckResult | None, now: Results) -> None:
        for name, value in checked(gate, now["validation"]):
            setattr(cycle, name, value)
        self._record.now = checked(**now)
        failures = [
            name
            for one in (gate, *now.values())
            if one and one.tally
            for name in one.tally.failures
        ]
        self._baseline.failed = sorted({*self._baseline.failed, *failures})

    def _undo(self, cycle: CycleRecord, broken: CheckResult | None) -> Results:
        """A cycle that changed no file has nothing to undo, and is kept."""
        pending = self._pending()
        self._note_results(cycle, broken, {"gate": broken, "validation": None})
        if any(each.files for each in pending):
            try:
                self._place.undo(pending)
            except (CLError, OSError) as error:
                detail = f"Cycle {cycle.number} broke the gate, and could not be undone. {error}"
                raise RunEnded(RunEnding("blocked", one_line(detail, 500))) from None
            for each in pending:
                each.kept = False
            tell(
                f"Cycle {cycle.number} broke the gate, so it is undone. "
                f"`cl diff --cycle {cycle.number}` shows what it tried."
            )
            for each in pending[:-1]:
                self._run.advise(
                    f"Cycle {each.number}, which was cut off, was undone with cycle {cycle.number}."
                )
            if not self._run.copy:  # the agent may have committed what is now undone
                self._commit(cycle, f"Undo cycle {cycle.number}, which broke the gate")
        if cycle.claims_done:
            undone = Objection(kind="undone", text=f"Cycle {cycle.number} broke the gate.")
            self._close_claim(cycle, [undone], broken)
        self._settle()
        again, is_broken = self._gate(cycle)
        results = {"gate": again, "validation": self._validate(is_claimed=False)}
        self._note_results(cycle, broken, results)
        if is_broken:
            how = "changed no file" if cycle.kept else "was undone"
            detail = f"The gate still fails, though cycle {cycle.number} {how}."
            raise RunEnded(RunEnding("blocked", detail))
        return results

    def _keep(self, cycle: CycleRecord, gate: CheckResult | None) -> Results:
        copy, baseline = self._run.copy, self._baseline
        results = {"gate": gate, "validation": self._validate(is_claimed=cycle.claims_done)}
        self._note_results(cycle, gate, results)
        checked_tree = copy.tree() if copy else ""
        commit = self._commit(cycle, cycle.summary or f"Work of cycle {cycle.number}")
        if not copy:
            self._accept(gate)
            return results
        commit = commit or self._record.tip
        lacking = [] if cycle.commit_refusal else copy.beyond(commit)
        is_other = not cycle.commit_refusal and (
            lacking or _tree_of(copy.folder, commit) != checked_tree
        )
        if is_other and (cycle.commit or cycle.claims_done) and any(results.values()):
            results = self._check_commit(cycle, commit, results, lacking)
        if not cycle.commit_refusal:
            baseline.unpublished = commit
            self._accept(results["gate"])
        baseline.tree = copy.tree() if cycle.commit_refusal or lacking else ""
        self._run.save()
        self._run.publish()
        return results

    def _commit(self, cycle: CycleRecord, message: str) -> str:
        made = self._place.commit(message)
        cycle.commit, cycle.commit_refusal = made.commit or cycle.commit, made.refusal
        if made.commit:
            tell(f"Committed {made.commit[:10]}.")
        if made.refusal:
            tell(f"The commit was refused: {one_line(made.refusal, 500)}")
        if made.left_out:
            names = one_line("; ".join(f"{name} ({why})" for name, why in made.left_out), 1_000)
            tell(f"Not committed: {names}")
        self._baseline.left_out = [redact(f"{name} ({why})") for name, why in made.left_out]
        return made.commit

    def _check_commit(
        self, cycle: CycleRecord, commit: str, on_disk: Results, lacking: list[str]
    ) -> Results:
        """Runs the checks again on the commit alone, since that is what the person would merge."""
        assert self._run.copy
        differs = "A commit hook changed it."
        if lacking:
            names = listed(_files_in(self._run.copy.folder, lacking))
            differs = f"It lacks {names}, which Git ignores or which could not be committed."
        tell(f"The commit is not what was checked, so the checks run again. {differs}")
        with self._run.copy.only(commit):
            gate, is_broken = self._gate(cycle)
            results = {"gate": gate, "validation": self._validate(is_claimed=cycle.claims_done)}
        for name, result in results.items():
            earlier = on_disk[name]
            is_worse = result and earlier and earlier.passed and not result.passed
            if result and (is_worse or (is_broken and name == "gate")):
                failures = result.tally.failures if result.tally else ()
                how = f"fails: {listed(failures)}." if failures else result.saved.output
                cycle.commit, cycle.commit_refusal = (
                    "",
                    (
                        f"The {name} passes on the working files, but not on their commit. "
                        f"{differs} There it {how}"
                    ),
                )
                return on_disk
        self._note_results(cycle, gate, results)
        return results

    def _judge_claim(self, cycle: CycleRecord, results: Results) -> None:
        objections = list(self._objections(cycle, results))
        self._note_concerns(results, tries_base_tests=not objections)
        if not objections and self._run.plan.options.review:
            objections = self._reviewer.objections(cycle)
        self._close_claim(cycle, objections, results["validation"] or results["gate"])

    def _objections(self, cycle: CycleRecord, results: Results) -> Iterator[Objection]:
        gate, validation = results["gate"], results["validation"]
        if validation and not validation.passed:
            yield Objection(kind="validation", text="The validation fails.")
        if gate and not gate.passed:
            failing = gate.tally and gate.tally.failures
            text = f"The gate fails: {listed(failing)}." if failing else "The gate fails."
            yield Objection(kind="gate", text=text)
        if cycle.commit_refusal:
            text = f"The work could not be committed. {cycle.commit_refusal}"
            yield Objection(kind="commit", text=text)
        if (
            os.path.exists(self._run.session.paths.unheard)
            and cycle.number < self._record.max_cycles
        ):
            yield Objection(kind="told", text="The user has said more since that claim.")
        yield from (Objection(kind="branch", text=text) for text in self._aside)
        yield from (Objection(kind="tests", text=text) for text in self._lost_tests(results))

    def _lost_tests(self, results: Results) -> list[str]:
        first, failed = self._baseline.first_tallies, self._baseline.failed
        sentences = (
            sentence
            for name, result in results.items()
            if result and (result.passed or result.tally)
            for sentence in lost_tests(first.get(name), result.tally, failed)
        )
        return list(dict.fromkeys(sentences))

    def _close_claim(
        self, cycle: CycleRecord, objections: list[Objection], check: CheckResult | None
    ) -> None:
        """Hands a doubtful claim back once. If the agent insists, the person has to decide."""
        record, session = self._record, self._run.session
        kinds, heard = {each.kind for each in objections}, {each.kind for each in record.objections}
        cycle.objections = record.objections = objections
        if not objections:
            cycle.ended = "done"
        elif not any(each.is_final for each in objections) and (
            kinds & heard - {"told"} or "silence" in kinds
        ):
            cycle.ended = "unverified"
        text = " ".join(each.text for each in objections)
        if objections:
            tell(f"So the `--done` does not count. {one_line(text, 500)}")
        if check and check.passed == (not objections):
            verdict = check.saved
        else:
            verdict = Validation(command="cl checkpoint --done", passed=not objections, output=text)
        saved = latest.latest_checkpoint(session.read())
        if saved and (objections or not saved.done or "validation" in self._checker.checks):
            completion.settle_claim(session, saved, verdict)

    def _note_concerns(self, results: Results, *, tries_base_tests: bool = False) -> None:
        record, plan, baseline = self._record, self._run.plan, self._baseline
        if not (plan.is_loop or record.branch or plan.options.commit or any(results.values())):
            return  # the person sat beside it, and there is nothing to merge
        name = "gate" if "gate" in baseline.first_tallies else "validation"
        start, result = baseline.first_tallies.get(name), results[name]
        sentences = [*self._lost_tests(results), *self._aside]
        if baseline.left_out:
            sentences.append(f"Left out of the commit: {listed(baseline.left_out)}.")
        if next((c.commit_refusal for c in reversed(record.cycles) if c.kept), ""):
            sentences.append("Some of the work could not be committed, so it is not on the branch.")
        with contextlib.suppress(git.GitError):
            now = result.tally if result else None
            sentences += concerns.concerns(record, record.root, record.tip, start, now)
        record.concerns = sentences
        if tries_base_tests:
            record.concerns += self._try_base_tests(results)

    def _try_base_tests(self, results: Results) -> list[str]:
        """Runs the tests of the run's base on the new code, since emptied ones would pass."""
        copy, record = self._run.copy, self._record
        name = next((name for name, result in results.items() if result), "")
        changed = copy and name and concerns.base_tests(copy.folder, record.base, record.tip)
        if not (copy and changed):
            return []
        tell(f"Running the {name} again, with {count(len(changed), 'test file')} as at the start.")
        with concerns.base_tests_restored(copy.folder, record.base, changed):
            old = self._checker.run(name, self._run.session, is_journalled=False)
        assert old
        failing = list(old.tally.failures) if old.tally else []
        if old.passed and not failing:
            return []
        which = f": {listed(failing)}" if failing else ""
        return [f"The tests as they were at the start fail on the new code{which}."]


def _files_in(folder: str, names: list[str]) -> list[str]:
    """Spells out the small folders among the names, since `lib/x.py` says more than `lib`."""
    files = []
    for name in names:
        inside = list_names(f"{folder}/{name}") if os.path.isdir(f"{folder}/{name}") else []
        files += [f"{name}/{one}" for one in inside] if 0 < len(inside) <= _SMALL_FOLDER else [name]
    return files


def _tree_of(folder: str, commit: str) -> str | None:
    return git.ask_git(folder, "rev-parse", f"{commit}^{{tree}}")
