"""What `cl run` found between cycles, which the agent of the last one never saw."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field

from context_lifecycle.errors import CLError
from context_lifecycle.journal.runs import read_run
from context_lifecycle.models.run import CycleRecord, RunRecord
from context_lifecycle.store.paths import SessionPaths
from context_lifecycle.text import one_line

_OUTPUT_CHARACTERS = 500
_NAMED_FILES = 8
_SAME_CHARACTERS = 100  # the record may hold less of a summary than its checkpoint


@dataclass(frozen=True)
class RunNews:
    """Lines for the brief, the newest first."""

    rolled_back: list[str] = field(default_factory=list)
    gate_command: str = ""
    gate: str = ""
    validation_command: str = ""
    validation: str = ""
    commit_refusal: str = ""
    undone_summaries: list[str] = field(default_factory=list)

    def undid(self, summary: str) -> bool:
        """Whether that is what a rolled-back cycle said of itself."""
        return one_line(summary, _SAME_CHARACTERS) in self.undone_summaries


def news_of_run(paths: SessionPaths, resumed_from: str) -> RunNews:
    """A run that resumes another's work has that one's cycles behind it."""
    runs = [read_run(paths)]
    if resumed_from and not (runs[0] and len(runs[0].cycles) > 1):
        with contextlib.suppress(CLError):
            runs.insert(0, read_run(SessionPaths(paths.anchor, resumed_from)))
    known = list({run.run_id: run for run in runs if run}.values())
    if not known:
        return RunNews()
    cycles = [(run, cycle) for run in known for cycle in run.cycles if cycle.ended]
    undone = [(run, cycle) for run, cycle in cycles[::-1] if not cycle.kept]
    kept = [cycle for _, cycle in cycles if cycle.kept]
    run, now = known[-1], known[-1].now
    return RunNews(
        rolled_back=[_rolled_back(*each) for each in undone],
        gate_command=run.gate_command,
        validation_command=run.validation_command,
        gate=verdict(run.gate_command, now.gate, now.gate_output),
        validation=verdict(run.validation_command, now.validation, now.validation_output),
        commit_refusal=ending(kept[-1].commit_refusal) if kept else "",
        undone_summaries=[one_line(c.summary, _SAME_CHARACTERS) for _, c in undone if c.summary],
    )


def verdict(command: str, result: str | None, output: str) -> str:
    """How a command came out. Empty if it has not run."""
    if not result:
        return ""
    outcome = "gave no clear result" if result == "unknown" else result
    return f"`{one_line(command)}` {outcome}. {'' if result == 'passed' else ending(output)}"


def ending(output: str) -> str:
    """A runner says last what failed."""
    return output if len(output) <= _OUTPUT_CHARACTERS else "…" + output[-_OUTPUT_CHARACTERS:]


def _rolled_back(run: RunRecord, cycle: CycleRecord) -> str:
    unnamed = len(cycle.files) - _NAMED_FILES
    files = ", ".join(cycle.files[:_NAMED_FILES]) + (f" and {unnamed} more" if unnamed > 0 else "")
    tried = f" It tried: {one_line(cycle.summary, 300)}" if cycle.summary else ""
    failure = verdict(run.gate_command, "failed", cycle.gate_output)
    return f"Cycle {cycle.number}'s changes to {files} are undone.{tried}\n  The gate {failure}"
