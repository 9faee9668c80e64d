"""One cycle: boot, brief, work, checkpoint, exit."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO

from context_lifecycle.changes import account
from context_lifecycle.checkpoint import latest
from context_lifecycle.checkpoint.brief import build_brief
from context_lifecycle.errors import EXIT_LEASE_RAN_OUT, Refused
from context_lifecycle.guard import budgets
from context_lifecycle.hosts.command_line import Program
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.io.files import write_atomic
from context_lifecycle.io.process_tree import ProcessTree
from context_lifecycle.io.processes import identify
from context_lifecycle.journal.file import read_entries
from context_lifecycle.journal.session import Session
from context_lifecycle.lease import lifecycle
from context_lifecycle.models.checkpoint import LoopCheckpoint
from context_lifecycle.run.supervisor import Exit, supervise
from context_lifecycle.run.target import busy
from context_lifecycle.secrets import redact
from context_lifecycle.store.exports import session_variables
from context_lifecycle.store.paths import SessionPaths
from context_lifecycle.text import one_line

BRIEF_PLACEHOLDER = "{brief}"


@dataclass(frozen=True)
class Launch:
    """What is the same in every cycle."""

    program: Program
    argv: Callable[[SessionPaths], list[str]]
    grace: float
    tell: Callable[[str], None]

    @property
    def command(self) -> str:
        return one_line(redact(shlex.join([*self.program.head, *self.program.args])), 500)


@dataclass(frozen=True)
class Cycle:
    session: Session
    exit: Exit
    checkpoint: LoopCheckpoint | None

    @property
    def is_done(self) -> bool:
        return bool(self.checkpoint and self.checkpoint.done)

    @property
    def code(self) -> int:
        """A task that is finished with the lease's last call has not run out."""
        ran_out = self.exit.lease_ending and not self.is_done and not self.exit.interrupt
        return EXIT_LEASE_RAN_OUT if ran_out or self.exit.was_cut_off else self.exit.code


def run_cycle(launch: Launch, session: Session, stdin: IO[bytes] | None = None) -> Cycle:
    paths = session.paths
    _check_in(launch, session)
    offset, folder = session.tail.size, paths.run
    brief_file = f"{folder}/brief.md"

    def start() -> ProcessTree:
        brief = build_brief(session.read(), is_delivered=True)
        write_atomic(brief_file, brief + "\n", sync=False)
        argv = [word.replace(BRIEF_PLACEHOLDER, brief_file) for word in launch.argv(paths)]
        env = {**launch.program.env, **session_variables(paths), "CL_BRIEF_FILE": brief_file}
        try:
            return ProcessTree(argv, env, stdin)
        except OSError as error:
            problem = f"{argv[0]} could not be started: {error.strerror}."
            raise Refused(problem, "if it is a script, check its `#!` line.") from None

    outcome = None
    try:
        outcome = supervise(start, paths, launch.grace, launch.tell)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        session = Session(SessionPaths(paths.anchor, paths.session_id))  # it may be archived by now
        entries = read_entries(paths.journal, offset)
        had_hooks = any(entry and entry["event"] == "client_start" for entry in entries)
        _check_out(launch, session, outcome, had_hooks=had_hooks)
    cycle = Cycle(session, outcome, latest.latest_checkpoint(session.read()))
    _report(launch, cycle, had_hooks=had_hooks)
    return cycle


def _check_in(launch: Launch, session: Session) -> None:
    """Claim the session, and start its clock and its Git baseline."""
    here = checkout_of(os.getcwd())
    with session:
        if session.has_running_client:
            raise busy(session)
        totals = session.totals.replace(
            client=identify(os.getpid()),
            idle=False,
            started_at=session.totals.started_at or session.now,
            checkout=here if here and here != checkout_of(session.paths.anchor) else "",
        )
        if not launch.program.runtime:
            totals = totals.replace(runtime="process")
        session.record("run_start", totals, input=launch.command)
    account.take_baseline(session.paths, session.checkout)
    left = budgets.describe_left(session.holders, session.now)
    if not launch.program.runtime:
        minutes = budgets.least_left(session.holders, "minutes", session.now)
        left = "" if minutes is None else left.partition(", ")[0]
    launch.tell(f"Session {session.paths.session_id}: {left or 'no time limit'}.")
    if session.policy.guard.mode == "observe":
        launch.tell("`guard.mode` is observe, so nothing will be blocked or ended.")
    elif not session.policy.guard.enforce_lease:
        launch.tell("`guard.enforce_lease` is false, so time is not enforced.")


def _check_out(launch: Launch, session: Session, outcome: Exit | None, *, had_hooks: bool) -> None:
    with session:
        idle = session.totals.replace(idle=True, live_subagents=0)
        ending = _ending(outcome) if outcome else "It could not be run."
        if not had_hooks and outcome and (outcome.code or outcome.was_cut_off):
            session.record("failure", input=launch.command, output=ending)
        # Without hooks nothing has counted its work, so all of it is taken to be unsaved.
        unsaved = idle.unsaved + (not had_hooks)
        session.record("run_end", idle.replace(unsaved=unsaved), text=ending)
    lifecycle.wind_down(session, at_least_one=True)


def _ending(outcome: Exit) -> str:
    if outcome.was_cut_off:
        return f"{outcome.lease_ending} The process was ended."
    if outcome.interrupt:
        return f"Interrupted by {outcome.interrupt.name}."
    return f"{outcome.lease_ending} The process exited with code {outcome.code}.".lstrip()


def _report(launch: Launch, cycle: Cycle, *, had_hooks: bool) -> None:
    session, outcome, tell = cycle.session, cycle.exit, launch.tell
    if cycle.code == EXIT_LEASE_RAN_OUT or outcome.interrupt:
        tell(_ending(outcome))
    if launch.program.runtime and not had_hooks:
        tell(f"No hook fired in {launch.program.name}. If it did any work, run `cl doctor`.")
    changed = account.changed_in_git(session.paths) if session.is_scoped else []
    if strays := account.out_of_scope(session, changed):
        names = ", ".join(os.path.relpath(path, session.checkout) for path in strays)
        tell(f"Changed out of scope, and not reverted: {one_line(names, 1_000)}")
    if cycle.checkpoint:
        tell(f"Checkpoint {cycle.checkpoint.checkpoint_id} is saved.")
