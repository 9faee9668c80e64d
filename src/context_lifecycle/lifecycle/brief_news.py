"""What a brief tells that no checkpoint knows: what the run found, and how the files differ."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field

from context_lifecycle.changes.unparsable import syntax_error
from context_lifecycle.changes.writes import is_own_state
from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.errors import CLError
from context_lifecycle.io import git
from context_lifecycle.lifecycle import observed
from context_lifecycle.models.checkpoint import LoopCheckpoint
from context_lifecycle.models.run import CycleRecord, RunRecord
from context_lifecycle.session.runs import run_of
from context_lifecycle.text import one_line

# What `cl run` found between cycles, which the agent of the last one never saw.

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
    runs = [run_of(paths)]
    if resumed_from and not (runs[0] and len(runs[0].cycles) > 1):
        with contextlib.suppress(CLError):
            runs.insert(0, run_of(SessionPaths(paths.anchor, resumed_from)))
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


# How the files differ from what a checkpoint saw, and which of them do not parse.

_PARSED_FILES = 100  # the latest: a session's start must not wait for thousands


def unparsable(checkout: str, checkpoint: LoopCheckpoint) -> list[str]:
    names = checkpoint.observed.files_changed[::-1][:_PARSED_FILES]
    errors = {name: syntax_error(os.path.join(checkout, name)) for name in names}
    return [f"{name} {error}" for name, error in errors.items() if error]


def changed_since(checkout: str, checkpoint: LoopCheckpoint) -> Iterator[str]:
    then = checkpoint.observed.git
    for name, digest in checkpoint.observed.evidence.items():
        if (now := observed.file_digest(checkout, name)) != digest:
            yield f"Evidence {name} {'is missing' if now == 'missing' else 'has changed'}."
    if not then.head:
        return
    branch = git.ask_git(checkout, "branch", "--show-current")
    if branch is not None and branch != then.branch:
        yield f"The branch is now {branch or '(detached)'}; it was {then.branch or '(detached)'}."
    committed = git.paths_committed_since(checkout, then.head)
    if names := [name for name in committed if not is_own_state(name)]:
        log = git.ask_git(
            checkout, "log", "-3", "--format=%s", "--end-of-options", f"{then.head}..HEAD"
        )
        yield f"New commits ({'; '.join((log or '').splitlines())}) touch {', '.join(names)}."
    dirty = [name for name in git.dirty_paths(checkout) or () if not is_own_state(name)]
    was_dirty, is_dirty = set(then.dirty), {*dirty, *committed}
    if len(was_dirty) < observed.MAX_FILES and (fresh := [n for n in dirty if n not in was_dirty]):
        yield f"Newly modified: {', '.join(fresh)}."
    if gone := [name for name in then.dirty if name not in is_dirty]:
        yield f"Uncommitted changes that are not here: {', '.join(gone)}."
