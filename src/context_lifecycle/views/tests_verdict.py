"""Whether the checks pass: passed, failed or unknown, and a sentence on how that is known.

Only a count of tests earns the words "Tests passed".
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from context_lifecycle.session.events import last_test
from context_lifecycle.session.standing import Standing
from context_lifecycle.testing.counts import without_colour
from context_lifecycle.text import one_line
from context_lifecycle.views.document_facts import description_of

if TYPE_CHECKING:
    from context_lifecycle.models.run import Counts, RunRecord

_COMMAND_CHARACTERS = 100
_LAST_LINE_CHARACTERS = 160


class TestsVerdict(NamedTuple):
    result: str  # passed, failed or unknown
    sentence: str
    output: str = ""  # of a failure

    @property
    def tone(self) -> str:
        return {"passed": "good", "failed": "bad"}.get(self.result, "")


_NONE_SEEN = TestsVerdict("unknown", "No test result was seen.")


def of_run(run: RunRecord) -> TestsVerdict | None:
    """Returns what the gate and the validation say of the work as it was left, if it has either."""
    now, counts = run.now, _counts(run)
    both = (
        ("gate", now.gate, run.gate_command, now.gate_output),
        ("validation", now.validation, run.validation_command, now.validation_output),
    )
    checks = sorted((check for check in both if check[1]), key=lambda check: check[1] != "failed")
    failures = [output for _, result, _, output in checks if result == "failed"]
    are_fewer = _ran(now.tests) < _ran(run.before.tests)
    if counts and now.tests and not (failures or now.tests.failed or are_fewer):
        by = " and ".join(f"the {kind} {_quoted(command)}" for kind, _, command, _ in checks)
        said = [f"Tests passed: {counts}, by {by}."]
    else:
        said = []
        for kind, result, command, output in checks:
            is_old = kind == "gate" and run.before.gate == result == "failed"
            end = _last_line(output) if result == "failed" and not counts else ""
            said.append(
                f"The {kind} {result}{', as before the run' * is_old}: {_quoted(command)}{end}."
            )
        said += [f"Tests: {counts}."] if counts else []
    if (run.gate_command or checks) and (number := _unchecked_cycle(run)):
        before = " ".join(said)
        before = f" Before it, t{before[1:]}" if checks else ""
        return TestsVerdict("unknown", f"Cycle {number} is not checked.{before}")
    result = "failed" if failures else "passed"
    return TestsVerdict(result, " ".join(said), "\n".join(failures)) if checks else None


def _counts(run: RunRecord) -> str:
    """Spells the counts, if any: `216 ran before, 253 now (2 failed, 1 skipped)`."""
    before, now = _ran(run.before.tests), _ran(run.now.tests)
    if not (tests := run.now.tests) or not (before or now):
        return ""
    ran = f"{before:,} ran before, {now:,} now" if run.before.tests else f"{now:,} ran"
    rest = _spelt(failed=tests.failed, skipped=tests.skipped)
    return f"{ran} ({rest})" if rest else ran


def _ran(tests: Counts | None) -> int:
    return tests.passed + tests.failed if tests else 0


def _unchecked_cycle(run: RunRecord) -> int:
    """Returns the last cycle's number if it may have changed files and no check ran since."""
    for cycle in run.cycles[-1:]:
        may_differ = cycle.files or cycle.is_pending or not cycle.ended
        if may_differ and not (cycle.gate or cycle.validation):
            return cycle.number
    return 0


def of_session(standing: Standing | None) -> TestsVerdict:
    """The last test that the journal or the checkpoint saw counts only until the next edit."""
    if not standing:
        return _NONE_SEEN
    saved = description_of(standing.session).last_test
    event, was_edited = last_test(standing.recent, saved)
    if event:
        command, result, output = event.input, event.test_result, event.output
        tally = event.tally
    elif saved:
        command, result, output = saved["command"], saved["result"], saved["output"]
        edits = (e for e in standing.recent if e.has_edited and e.at > standing.saved.at)
        tally, was_edited = saved.get("tally"), saved["edited_since"] or any(edits)
    else:
        return _NONE_SEEN
    if result == "unknown":
        return TestsVerdict(result, f"{_quoted(command)} did not show whether it passed.")
    if was_edited:
        return TestsVerdict("unknown", f"{_quoted(command)} {result}, and files were edited since.")
    failure = output if result == "failed" else ""
    if tally and (tally.get("passed") or tally.get("failed")):
        counts = _spelt(**{key: tally.get(key, 0) for key in ("failed", "passed", "skipped")})
        return TestsVerdict(result, f"Tests {result}: {_quoted(command)} ({counts}).", failure)
    return TestsVerdict(result, f"{_quoted(command)} {result}{_last_line(failure)}.", failure)


def _spelt(**counts: int) -> str:
    return ", ".join(f"{number:,} {how}" for how, number in counts.items() if number)


def _quoted(command: str) -> str:
    return f"`{one_line(command, _COMMAND_CHARACTERS)}`"


def _last_line(output: str) -> str:
    """Test runners end with their count."""
    line = without_colour(output).strip().rpartition("\n")[2].strip("= ")
    return f" ({one_line(line, _LAST_LINE_CHARACTERS)})" if line else ""
