"""What a brief tells that no checkpoint knows: the run's findings, changed files, and memory."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field

from context_lifecycle.changes.unparsable import syntax_error
from context_lifecycle.changes.writes import is_own_state
from context_lifecycle.config.binding_documents import BindingDocuments
from context_lifecycle.config.paths import RunPaths, SessionPaths
from context_lifecycle.errors import CLError
from context_lifecycle.io import git
from context_lifecycle.lifecycle import observed
from context_lifecycle.lifecycle.task import messages
from context_lifecycle.memory.learning import Delegate, learner_in
from context_lifecycle.models.checkpoint import LoopCheckpoint
from context_lifecycle.models.run import CycleRecord, RunRecord
from context_lifecycle.session.runs import load_run, run_of
from context_lifecycle.session.state import Session
from context_lifecycle.text import clip, ending, listed, one_line

_OUTPUT_CHARACTERS = 400
_SAME_CHARACTERS = 100  # the record may hold less of a summary than its checkpoint

_PARSED_FILES = 100  # the latest: a session's start must not wait for thousands


@dataclass(frozen=True)
class RunNews:
    """What the run's record says and the last agent never saw. Each list has the newest first."""

    rules: list[str] = field(default_factory=list)  # what `cl` does once the agent has stopped
    told: list[str] = field(default_factory=list)
    objections: list[str] = field(default_factory=list)
    way_on: str = ""  # what to do about the objections
    comes_after: list[str] = field(default_factory=list)
    rolled_back: list[str] = field(default_factory=list)
    gate: str = ""
    validation_command: str = ""
    validation: str = ""
    commit_refusal: str = ""
    undone_summaries: list[str] = field(default_factory=list)

    def undid(self, summary: str) -> bool:
        """Tells whether that is what a rolled-back cycle said of itself."""
        return one_line(summary, _SAME_CHARACTERS) in self.undone_summaries


def run_behind(paths: SessionPaths, resumed_from: str) -> RunRecord | None:
    """Finds the session's run, or else that of the session which it continues."""
    run = run_of(paths)
    with contextlib.suppress(CLError):
        return run or (run_of(SessionPaths(paths.anchor, resumed_from)) if resumed_from else None)
    return None


def news_of_run(run: RunRecord) -> RunNews:
    cycles, now = [cycle for cycle in run.cycles[::-1] if cycle.ended], run.now
    undone = [cycle for cycle in cycles if not cycle.kept]
    refusal = next((cycle.commit_refusal for cycle in cycles if cycle.kept), "")
    return RunNews(
        rules=[] if run.ended else list(_rules(run)),
        told=messages(RunPaths(run.anchor, run.name).told)[::-1] if run.name else [],
        objections=[shortened(objection.text) for objection in run.objections],
        way_on=" ".join(_way_on(run)),
        comes_after=list(_earlier_tasks(run)),
        rolled_back=[_rolled_back(run, cycle) for cycle in undone],
        validation_command=run.validation_command,
        gate=verdict(run.gate_command, now.gate, now.gate_output),
        validation=verdict(run.validation_command, now.validation, now.validation_output),
        commit_refusal=""
        if refusal in "".join(o.text for o in run.objections)
        else shortened(refusal),
        undone_summaries=[one_line(c.summary, _SAME_CHARACTERS) for c in undone if c.summary],
    )


def _way_on(run: RunRecord) -> Iterator[str]:
    kinds = {objection.kind for objection in run.objections}
    if kinds:
        yield "See to that, then claim --done again."
    if "tests" in kinds and run.base:
        command = (
            f"checkout {run.base[:12]} -- PATH" if run.branch else f"show {run.base[:12]}:PATH"
        )
        yield f"`git {command}` gives a file as it was before the run."
    if kinds - {"told"} and not any(objection.is_final for objection in run.objections):
        yield "If you have a good reason not to, claim --done and give it in --summary."
        yield "The run then ends as unverified, and the user decides."


def _rules(run: RunRecord) -> Iterator[str]:
    if run.gate_command:
        yield (
            f"When you stop, `cl` runs the gate, `{one_line(run.gate_command, 300)}`, and undoes "
            "your changes if they break it. It counts the tests, so do not delete or skip any."
        )
    if run.commits or run.branch:
        yield "`cl` commits your work, so you need not."
    if len(run.cycles) < run.max_cycles:
        yield "If you stop without --done, another cycle follows, from your checkpoint."
    elif run.max_cycles > 1:
        yield "This is the run's last cycle."


def _earlier_tasks(run: RunRecord) -> Iterator[str]:
    for name in run.after:
        with contextlib.suppress(CLError):
            if earlier := load_run(run.anchor, name):
                said = [cycle.summary for cycle in earlier.cycles if cycle.kept and cycle.summary]
                yield f"{one_line(earlier.task, 80)}: {one_line(''.join(said[-1:]), 400)}"


def verdict(command: str, result: str | None, output: str) -> str:
    """Says how a command came out. It is empty if the command has not run."""
    if not result:
        return ""
    outcome = "gave no clear result" if result == "unknown" else result
    if result == "failed" and output.startswith(("failed with", "timed out")):  # `cl`'s own words
        return f"`{one_line(command)}` {shortened(output)}"
    return f"`{one_line(command)}` {outcome}. {'' if result == 'passed' else shortened(output)}"


def shortened(output: str) -> str:
    """Keeps the first two lines, in which `cl` names the failing tests, and the end."""
    if len(output) <= 2 * _OUTPUT_CHARACTERS:
        return output
    *first, rest = output.split("\n", 2)
    start = clip("\n".join(first) or rest, _OUTPUT_CHARACTERS)
    return f"{start}\n{ending(rest, _OUTPUT_CHARACTERS)}"


def _rolled_back(run: RunRecord, cycle: CycleRecord) -> str:
    tried = f" It tried: {one_line(cycle.summary)}" if cycle.summary else ""
    failure = verdict(run.gate_command, "failed", cycle.gate_output)
    why = "The user undid them." if cycle.is_undone_by_user else f"The gate {failure}"
    return f"Cycle {cycle.number}'s changes to {listed(cycle.files)} are undone.{tried}\n  {why}"


# How the files differ from what a checkpoint saw, and which of them do not parse.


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


class Briefing:
    """What the project's memory adds to a brief. With no store, it loads and says nothing."""

    def __init__(
        self, session: Session, found: BindingDocuments, task: str, spawn: Delegate | None
    ) -> None:
        self._learner = learner_in(session, spawn.agent_id if spawn else "")
        self.lessons = self._lessons(found, task, spawn)
        self.notes = _notes(session.places().memory_store, task)

    def _lessons(self, found: BindingDocuments, task: str, spawn: Delegate | None) -> list[str]:
        if not self._learner:
            return []
        if spawn:
            return self._learner.choose(spawn.prompt or task, spawn.agent_type, is_delegate=True)
        handoff = found.handoff
        was_handed_off = bool(found.record.issuers or handoff.lease.starts_on_first_use)
        return self._learner.choose(task, handoff.target_worker_id, is_delegate=was_handed_off)

    def was_delivered(self, brief: str) -> None:
        if self._learner:
            self._learner.was_briefed(brief)


def _notes(store: str, task: str) -> list[str]:
    if not task or not os.path.isdir(store):
        return []
    import sqlite3

    from context_lifecycle.memory.recall import notes_for

    try:
        return notes_for(store, task)
    except (CLError, OSError, sqlite3.Error) as error:  # the work's own brief matters more
        return [f"The memory store could not be searched: {error}"]
