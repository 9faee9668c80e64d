"""Whether the tests pass: passed, failed or unknown, and how that is known."""

from __future__ import annotations

from typing import NamedTuple

from context_lifecycle.session.events import last_test
from context_lifecycle.session.standing import Standing
from context_lifecycle.text import one_line
from context_lifecycle.views.document_facts import Description, Run

_COMMAND_CHARACTERS = 100
_LAST_LINE_CHARACTERS = 160


class TestsVerdict(NamedTuple):
    result: str  # passed, failed or unknown
    how: str
    output: str = ""  # of a failure

    def __str__(self) -> str:
        return f"{self.result}: {self.how}"


def of_run(run: Run) -> TestsVerdict | None:
    """What the gate and the validation say of the files as the run left them, if it has either."""
    said, outputs = [], []
    results = {kind: run["now"][kind] for kind in ("gate", "validation") if run["now"][kind]}
    for kind, result in sorted(results.items(), key=lambda pair: pair[1]):
        command, output = _quoted(run[f"{kind}_command"]), run["now"][f"{kind}_output"]
        if result == "passed":
            said.append(f"the {kind} {command}{' passes' * ('failed' in results.values())}")
        else:
            too = ", as before the run" if kind == "gate" and run["before"][kind] == result else ""
            said.append(f"the {kind} {command}{too}{_last_line(output)}")
            outputs.append(output)
    if (run["gate_command"] or results) and (number := _unchecked_cycle(run)):
        before = ", ".join(f"the {kind} {result}" for kind, result in results.items())
        return TestsVerdict(
            "unknown", f"cycle {number} is not checked{before and f'; before it, {before}'}"
        )
    result = "failed" if outputs else "passed"
    return TestsVerdict(result, "; ".join(said), "\n".join(outputs)) if results else None


def _unchecked_cycle(run: Run) -> int:
    """The last one, if it may have changed files and no check has run since; else 0."""
    for cycle in run["cycles"][-1:]:
        if (cycle["files"] or not cycle["ended"]) and not (cycle["gate"] or cycle["validation"]):
            return int(cycle["number"])
    return 0


def of_session(standing: Standing, described: Description) -> TestsVerdict:
    """The last test that the journal or the checkpoint saw counts only until the next edit."""
    event, was_edited = last_test(standing.recent)
    if event:
        command, result, output = event.input, event.test_result, event.output
    elif saved := described.last_test:
        command, result, output = saved["command"], saved["result"], saved["output"]
        edits = (e for e in standing.recent if e.has_edited and e.at > standing.saved.at)
        was_edited = saved["edited_since"] or any(edits)
    else:
        return TestsVerdict("unknown", "no test result was seen")
    if result == "unknown":
        return TestsVerdict(result, f"{_quoted(command)} did not show whether it passed")
    if was_edited:
        return TestsVerdict("unknown", f"{_quoted(command)} {result}, and files were edited since")
    failure = output if result == "failed" else ""
    return TestsVerdict(result, _quoted(command) + _last_line(failure), failure)


def _quoted(command: str) -> str:
    return f"`{one_line(command, _COMMAND_CHARACTERS)}`"


def _last_line(output: str) -> str:
    """Test runners end with their count."""
    line = output.strip().rpartition("\n")[2].strip("= ")
    return f" ({one_line(line, _LAST_LINE_CHARACTERS)})" if line else ""
