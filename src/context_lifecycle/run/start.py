"""From a plan to an exit code: setting a run's parts up, and its closing lines."""

from __future__ import annotations

import contextlib
import os
import select
import shutil
import sys
import tempfile
from collections.abc import Iterator
from typing import IO

from context_lifecycle.hosts.launching import launcher_for
from context_lifecycle.io.signals import hold_signals
from context_lifecycle.lifecycle.opening import cautions
from context_lifecycle.run import workspace
from context_lifecycle.run.attempt import Starter
from context_lifecycle.run.bounds import RunBounds
from context_lifecycle.run.checks import Checker
from context_lifecycle.run.commits import Committer
from context_lifecycle.run.cycle import CycleRunner
from context_lifecycle.run.loop import Loop
from context_lifecycle.run.notify import Notifier
from context_lifecycle.run.options import approve_checks
from context_lifecycle.run.plan import Plan
from context_lifecycle.run.recorder import Recorder
from context_lifecycle.run.review import Reviewer
from context_lifecycle.run.screen import Screen, tell
from context_lifecycle.run.worktree import Worktree, open_worktree
from context_lifecycle.views.status_text import closing_lines

_INPUT_WAIT_SECONDS = 3.0  # as long as the clients themselves wait for a piped prompt


def start(plan: Plan) -> int:
    for remark in plan.remarks:
        tell(remark)
    notifier, name = Notifier(plan.options.notify, os.getcwd(), tell), plan.options.worktree
    loop = None
    with contextlib.ExitStack() as stack:
        stdin = stack.enter_context(_replayable_input(plan)) if plan.may_relaunch else None
        hold_signals()
        if plan.is_loop:
            stack.enter_context(_machine_awake())
        worktree = open_worktree(os.getcwd(), name) if name else None
        try:
            if worktree:
                workspace.enter(worktree, plan.options)
            loop = _assemble(plan, stdin, notifier, worktree)
            ending = loop.run()
        finally:
            with contextlib.suppress(OSError):
                os.chdir(notifier.folder)
            last_words = worktree.close(loop.session if loop else None) if worktree else []
    loop.recorder.end(loop.session, ending)
    for line in (*closing_lines(loop.recorder.run, loop.session.read()), *last_words):
        tell(line)
    notifier.send(loop.recorder.run)
    return ending.code


def _assemble(
    plan: Plan, stdin: IO[bytes] | None, notifier: Notifier, worktree: Worktree | None
) -> Loop:
    """Whatever may refuse the run comes before its session is opened."""
    here, options = os.getcwd(), plan.options
    launcher = launcher_for(plan.command, plan.target.anchor, here, loops=options.cycles > 1)
    committer = Committer(here) if options.commit or worktree else None
    session = plan.target.open(tell)
    approve_checks(plan.request.flags, plan.target.anchor)
    for caution in cautions(session.read()):
        tell(caution)
    screen = Screen(is_live=plan.is_loop)
    recorder, bounds = Recorder(plan, worktree), RunBounds(plan, session.totals)
    reviewer = Reviewer(recorder.run, Checker(plan, screen), committer)
    cycles = CycleRunner(Starter(plan, launcher, screen, stdin), recorder, bounds, notifier)
    return Loop(plan, session, cycles, reviewer, recorder, bounds)


@contextlib.contextmanager
def _machine_awake() -> Iterator[None]:
    """Where that cannot be done, as on a server, nothing is lost."""
    from wakepy import keep

    with keep.running(on_fail="pass"):
        yield


@contextlib.contextmanager
def _replayable_input(plan: Plan) -> Iterator[IO[bytes] | None]:
    """A prompt that is piped in has to reach every launch, not the first alone."""
    is_piped = sys.stdin and not os.isatty(0) and select.select([0], [], [], _INPUT_WAIT_SECONDS)[0]
    with tempfile.TemporaryFile() as copy:
        if is_piped:
            shutil.copyfileobj(sys.stdin.buffer, copy)
            copy.flush()
        # A night's client has its prompt, and could wait for ever on a pipe that is left open.
        yield copy if is_piped or plan.request.shorthand else None
