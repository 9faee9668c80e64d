"""One launch of the program: claim the session, brief, work, checkpoint, let go."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import IO

from context_lifecycle.config.exports import session_variables
from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.errors import Refused
from context_lifecycle.guard import budgets
from context_lifecycle.hosts.api_failure import ApiFailure
from context_lifecycle.hosts.launching import Invocation, Launcher
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.io.files import read_state, write_atomic
from context_lifecycle.io.process_tree import OutputTap, ProcessTree, Streams
from context_lifecycle.io.processes import identify
from context_lifecycle.lifecycle import completion, leases
from context_lifecycle.lifecycle.brief import build_brief
from context_lifecycle.run import sandbox
from context_lifecycle.run.lease_watch import LeaseWatch
from context_lifecycle.run.plan import Plan
from context_lifecycle.run.screen import Screen, tell
from context_lifecycle.run.supervisor import Exit, Supervision, supervise
from context_lifecycle.run.target import busy
from context_lifecycle.secrets import redact
from context_lifecycle.session.events import JournalEvent, read_events
from context_lifecycle.session.state import Session
from context_lifecycle.text import count, one_line

BRIEF_PLACEHOLDER = "{brief}"
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


@dataclass(frozen=True)
class Attempt:
    session: Session
    exit: Exit
    detail: str  # how it ended, in a sentence
    failure: ApiFailure | None
    events: Sequence[JournalEvent]


@dataclass(frozen=True)
class Starter:
    """Starts the plan's program, as often as asked."""

    plan: Plan
    launcher: Launcher
    screen: Screen
    stdin: IO[bytes] | None  # a copy of what was piped in

    def claim(self, session: Session, ceilings: Mapping[str, float]) -> None:
        """Start the session's clock, and keep other runs out of it."""
        here = checkout_of(os.getcwd())
        with session:
            if session.has_running_client:
                raise busy(session)
            totals = session.totals.replace(
                client=identify(os.getpid()),
                idle=False,
                started_at=session.totals.started_at or session.now,
                checkout=here if here and here != checkout_of(session.paths.anchor) else "",
                **ceilings,
            )
            if not self.plan.command.runtime:
                totals = totals.replace(runtime="process")
            session.record("run_start", totals, input=self.plan.shown_command)
        self._announce(session)

    def _announce(self, session: Session) -> None:
        left = budgets.describe_left(session.holders, session.now)
        if not self.plan.command.runtime:
            minutes = budgets.least_left(session.holders, "minutes", session.now)
            left = "" if minutes is None else budgets.BUDGETS["minutes"].spell(minutes)
        where = ", in the sandbox" if session.is_sandboxed else ""
        tell(f"Session {session.paths.session_id}{where}: {left or 'no time limit'}.")
        if session.policy.guard.mode == "observe":
            tell("`guard.mode` is observe, so nothing will be blocked or ended.")
        elif not session.policy.guard.enforce_lease:
            tell("`guard.enforce_lease` is false, so time is not enforced.")

    def run(self, session: Session, live_lines: Callable[[], list[str]]) -> Attempt:
        """The session has been claimed. However this ends, its work is checkpointed."""
        paths, offset, plan = session.paths, session.tail.size, self.plan
        earlier_transcripts = set(read_state(paths.meters))
        outcome, failure, detail = None, None, "It could not be run."
        try:
            outcome, output = self._supervise(session, live_lines)
            # A client that retries the API by itself is silent, and so may be taken for idle.
            if (
                outcome.cut_off in ("", "idle")
                and not outcome.interrupt
                and plan.is_headless_client
            ):
                transcript = _main_transcript(paths, earlier_transcripts)
                failure = self.launcher.failure(outcome.code, transcript, output)
            detail = failure.message if failure else _in_words(outcome, plan, output)
        finally:
            shutil.rmtree(paths.run, ignore_errors=True)
            session = Session(SessionPaths(paths.anchor, paths.session_id))  # it may be archived
            events = read_events(paths.journal, offset)
            had_hooks = any(event.event == "client_start" for event in events)
            has_failed = bool(outcome and (outcome.code or outcome.cut_off in ("lease", "idle")))
            self._let_go(session, detail, had_hooks=had_hooks, has_failed=has_failed)
        if plan.command.runtime and not had_hooks and not outcome.interrupt:
            tell(f"No hook fired in {plan.command.name}. If it did any work, run `cl doctor`.")
        return Attempt(session.read(), outcome, detail, failure, events)

    def _supervise(self, session: Session, lines: Callable[[], list[str]]) -> tuple[Exit, str]:
        plan, idle_seconds = self.plan, self.plan.options.idle_minutes * 60
        with contextlib.ExitStack() as stack:
            tick = (
                stack.enter_context(self.screen.showing(lines)) if plan.is_headless_client else None
            )
            is_tapped = plan.is_headless_client or idle_seconds
            tap = stack.enter_context(OutputTap(self.screen.write)) if is_tapped else None
            streams = Streams(self.stdin, tap.stdout, tap.stderr) if tap else Streams(self.stdin)
            how = Supervision(
                LeaseWatch(session, plan.deadline),
                plan.grace,
                idle_seconds,
                printed_at=lambda: tap.printed_at if tap else 0.0,
                has_person=plan.has_person,
                stays_open=plan.has_person and bool(plan.command.runtime),
                tick=tick or (lambda: None),
            )
            call = stack.enter_context(self._invocation(session))
            outcome = supervise(lambda: self._start(call, streams, session.paths), how)
        return outcome, tap.end if tap else ""

    @contextlib.contextmanager
    def _invocation(self, session: Session) -> Iterator[Invocation]:
        paths = session.paths
        brief_file = f"{paths.run}/brief.md"
        completion.hand_over(paths, self.plan.validation)
        write_atomic(brief_file, build_brief(session.read(), is_delivered=True) + "\n", sync=False)
        call = self.launcher.invocation(paths.tmp, session_variables(paths))
        argv = [word.replace(BRIEF_PLACEHOLDER, brief_file) for word in call.argv]
        env = {**call.env, "CL_BRIEF_FILE": brief_file, "PWD": os.getcwd()}
        with sandbox.fenced(self.plan.command, session, Invocation(argv, env), tell) as fenced:
            yield fenced

    def _start(self, call: Invocation, streams: Streams, paths: SessionPaths) -> ProcessTree:
        if self.stdin:
            os.lseek(self.stdin.fileno(), 0, os.SEEK_SET)
        try:
            return ProcessTree(call.argv, call.env, streams, pulse=paths.run)
        except OSError as error:
            problem = f"{call.argv[0]} could not be started: {error.strerror}."
            raise Refused(problem, "if it is a script, check its `#!` line.") from None

    def _let_go(self, session: Session, detail: str, *, had_hooks: bool, has_failed: bool) -> None:
        with session:
            idle = session.totals.replace(idle=True, live_subagents=0)
            if has_failed and not had_hooks:
                session.record("failure", input=self.plan.shown_command, output=detail)
            # Without hooks nothing has counted its work, so all of it is taken to be unsaved.
            unsaved = idle.unsaved + (not had_hooks)
            session.record("run_end", idle.replace(unsaved=unsaved), text=detail)
        leases.wind_down(session, at_least_one=True)


def _in_words(outcome: Exit, plan: Plan, output: str) -> str:
    if outcome.cut_off:
        why = {
            "lease": outcome.lease_ending,
            "done": "The process was still running after `--done`.",
            "idle": f"No call and no output for {count(plan.options.idle_minutes, 'minute')}.",
        }
        return f"{why[outcome.cut_off]} The process was ended."
    if outcome.interrupt:
        return f"Interrupted by {outcome.interrupt.name}."
    last_line = output.strip().rpartition("\n")[2] if outcome.code else ""
    said = last_line and f" Its last line: {one_line(redact(_COLOURS.sub('', last_line)))}"
    return f"{outcome.lease_ending} The process exited with code {outcome.code}.{said}".lstrip()


def _main_transcript(paths: SessionPaths, earlier: set[str]) -> str:
    """A new one, unless the client has resumed an old one."""
    meters = read_state(paths.meters)
    main = [name for name, meter in meters.items() if meter.get("conversation") == name]
    names = [name for name in main if name not in earlier] or main
    return str(meters[names[-1]]["path"]) if names else ""
