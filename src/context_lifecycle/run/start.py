"""From a plan to an exit code: the run's record, its working copy, its session, and its end."""

from __future__ import annotations

import contextlib
import os
import select
import shlex
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import IO

from context_lifecycle.config.manifests import use_default_preset
from context_lifecycle.config.paths import config_candidates, config_file
from context_lifecycle.errors import EXIT_RUN_REFUSED, CLError, Refused, explained
from context_lifecycle.io import git
from context_lifecycle.io.files import write_atomic
from context_lifecycle.io.signals import hold_signals
from context_lifecycle.lifecycle import completion
from context_lifecycle.lifecycle.opening import cautions
from context_lifecycle.models.run import CheckPlace
from context_lifecycle.presets import preset_text
from context_lifecycle.run import night, output, recording
from context_lifecycle.run.checks import Checker
from context_lifecycle.run.concerns import put_own_tests_back
from context_lifecycle.run.cycle import Agents
from context_lifecycle.run.endings import RunEnded, RunEnding, interrupted
from context_lifecycle.run.loop import Loop
from context_lifecycle.run.output import tell
from context_lifecycle.run.plan import Plan
from context_lifecycle.run.state import Run
from context_lifecycle.session import runs
from context_lifecycle.text import one_line
from context_lifecycle.views.status_text import closing_lines
from context_lifecycle.workspace.branch_state import branch_head
from context_lifecycle.workspace.clearing import clean_up
from context_lifecycle.workspace.copy import open_copy
from context_lifecycle.workspace.repository import Repo

_INPUT_WAIT_SECONDS = 3.0  # as long as the clients themselves wait for a piped prompt


def start(plan: Plan) -> int:
    """Runs the plan to its end, and gives the exit code. Raises if the run could not begin."""
    name = plan.continues.name if plan.continues else plan.options.worktree
    name, anchor = name or night.name_for(plan.target.terms.task_description), plan.target.anchor
    with contextlib.ExitStack() as stack:
        stdin = stack.enter_context(_replayable_input(plan))
        on_launch = _leave_terminal(plan, name)
        _give_a_config(plan)
        stack.enter_context(runs.holding(anchor, name))
        run = Run(plan, recording.open_record(plan, name), stdin, on_launch)
        run.save()
        if run.record.log:
            output.keep_log(run.record.log)
        stack.callback(os.chdir, os.getcwd())
        agents = Agents(run)
        ending = _work(run, agents, stack)
        recording.end(run, ending, agents.bounds.raising_flags())
    for line in closing_lines(run.record, getattr(run, "session", None)):
        tell(line)
    run.notify()
    return ending.code


def _leave_terminal(plan: Plan, name: str) -> Callable[[], None]:
    if not plan.request.is_night or plan.request.listed:
        return lambda: None
    farewell = f"It goes on by itself. To watch it: cl status --follow --run {shlex.quote(name)}"
    return output.leave_terminal(detach=plan.options.detach, farewell=farewell)


def _give_a_config(plan: Plan) -> None:
    """A night adds nothing to the person's checkout, so its config lies in the state folder."""
    anchor = plan.target.anchor
    if not (config_file(anchor) or plan.request.is_night or plan.options.worktree):
        write_atomic(path := config_candidates(anchor)[0], preset_text("default"))
        tell(f"Created {os.path.relpath(path, anchor)} from the default preset.")
    use_default_preset(anchor)


def _work(run: Run, agents: Agents, stack: contextlib.ExitStack) -> RunEnding:
    cycles_before = len(run.record.cycles)
    try:
        agents.account_for_a_kill()
        _drop_an_outdated_claim(run)
        _open_copy(run)
        hold_signals()
        if run.plan.is_loop:
            stack.enter_context(_machine_awake())
        _set_up_copy(run)
        _open_session(run)
        return Loop(run, agents, _checker(run)).run()
    except RunEnded as ended:
        return ended.ending
    except KeyboardInterrupt:  # signals are not held while the copy is made
        return interrupted(signal.SIGINT)
    except (CLError, OSError) as error:
        if len(run.record.cycles) == cycles_before:
            recording.take_back(run)
            raise
        return RunEnding("exited", one_line(explained(error), 500), EXIT_RUN_REFUSED)


def _drop_an_outdated_claim(run: Run) -> None:
    """A `--done` that was cut off says nothing about another task, or a copy that is gone."""
    earlier, record = run.plan.continues, run.record
    is_outdated = earlier and (earlier.task != record.task or not os.path.isdir(record.root))
    for cycle in record.cycles[-1:]:
        if cycle.is_pending and is_outdated:
            cycle.claims_done = False


def _open_copy(run: Run) -> None:
    """Makes or reopens the working copy, and goes to the same folder in it."""
    plan, record, baseline = run.plan, run.record, run.record.baseline
    if not record.branch:
        if plan.options.commit and baseline.dirty_before is None:
            baseline.dirty_before = git.dirty_paths(record.repo) or []
        return
    if not plan.request.listed:  # a list does it once for all its tasks
        clear_old_copies(record.anchor)
    head = record.tip and not baseline.unpublished and branch_head(record)
    if head and head != record.tip and Repo(record.repo).is_ancestor(record.tip, head):
        tell(f"The run goes on from your commits on {record.branch}.")
        record.tip, baseline.tree = head, ""
    run.copy = copy = open_copy(
        record.repo,
        record.name,
        base=record.base,
        tip=record.tip,
        task=record.task,
        tell=tell,
        branch=record.branch,
        folder=record.worktree or "",
        not_sensitive=plan.target.config.guard.not_sensitive,
    )
    record.worktree, record.branch, record.tip = copy.folder, copy.branch, record.tip or copy.tip
    run.save()
    put_own_tests_back(copy.folder)
    run.publish()
    tell(f"Working in {copy.folder}, on the branch {copy.branch}.")
    os.makedirs(folder := os.path.join(copy.folder, record.folder), exist_ok=True)
    os.chdir(folder)


def clear_old_copies(anchor: str) -> None:
    for other in runs.list_runs(anchor, read_only=True):
        for line in clean_up(other) if os.path.isdir(other.worktree or "") else ():
            tell(line)


def _set_up_copy(run: Run) -> None:
    copy, options = run.copy, run.plan.options
    if not (copy and copy.is_new):
        return
    if command := options.worktree_setup.strip():
        checker = Checker(run.record, {}, copy, run.screen)
        checker.set_up(command, options.validation_timeout_seconds)
    copy.mark_set_up()


def _open_session(run: Run) -> None:
    target, record = run.plan.target, run.record
    if target.session and target.resumes:
        task = one_line(record.task, 80)
        tell(f"Resuming {record.name}{task and ': '}{task}")
    is_first = run.plan.continues and not record.cycles
    run.work_in(session := target.open(1 if is_first else record.next_cycle))
    if run.copy and session.checkout != run.copy.folder:  # it was opened before the run
        with session:
            session.record("moved", session.totals.replace(checkout=run.copy.folder))
    for caution in cautions(session.read()):
        tell(caution)


def _checker(run: Run) -> Checker:
    """Gives the run's checks. Its own `--validate` takes the place of one among the terms."""
    record, options, session = run.record, run.plan.options, run.session
    commands = {"gate": options.gate.strip(), "validation": options.validation_command.strip()}
    if not commands["validation"]:
        record.validation_command = ""
        with contextlib.suppress(Refused):  # the person heard of it when the session opened
            own = completion.validation_of(session)
            if own and completion.require_approval(session, own):
                commands["validation"] = own.command
                folder = os.path.relpath(own.folder, record.root)
                place = CheckPlace(folder=folder, seconds=own.seconds)
                recording.note_check(record, "validation", own.command, place)
    return Checker(record, commands, run.copy, run.screen)


@contextlib.contextmanager
def _machine_awake() -> Iterator[None]:
    """Where that cannot be done, as on a server, nothing is lost."""
    from wakepy import keep

    with keep.running(on_fail="pass"):
        yield


@contextlib.contextmanager
def _replayable_input(plan: Plan) -> Iterator[IO[bytes] | None]:
    """A prompt that is piped in has to reach every launch, not the first alone."""
    may_relaunch = plan.options.cycles > 1 or (plan.may_wait and plan.command.runtime)
    if plan.request.is_night or not may_relaunch:
        yield None
        return
    is_piped = sys.stdin and not os.isatty(0) and select.select([0], [], [], _INPUT_WAIT_SECONDS)[0]
    with tempfile.TemporaryFile() as copy:
        if is_piped:
            shutil.copyfileobj(sys.stdin.buffer, copy)
            copy.flush()
        yield copy if is_piped else None
