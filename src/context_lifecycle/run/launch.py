"""One launch of the program: take the session, write the brief, supervise, checkpoint."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from context_lifecycle.config.exports import session_variables
from context_lifecycle.errors import Refused
from context_lifecycle.guard import budgets
from context_lifecycle.hosts.allowance import ApiFailure
from context_lifecycle.hosts.launching import Invocation, Launcher
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.io.files import read_state, write_atomic
from context_lifecycle.io.process_tree import OutputTap, ProcessTree, Streams
from context_lifecycle.io.processes import identify
from context_lifecycle.lifecycle import completion, leases
from context_lifecycle.lifecycle.brief import build_brief
from context_lifecycle.lifecycle.completion import Check
from context_lifecycle.run import sandbox
from context_lifecycle.run.clients import Clients
from context_lifecycle.run.output import tell
from context_lifecycle.run.state import Run, reread
from context_lifecycle.run.supervisor import Exit, LeaseWatch, Supervision, supervise
from context_lifecycle.run.target import busy, shown_command
from context_lifecycle.secrets import redact
from context_lifecycle.session.events import JournalEvent, read_events
from context_lifecycle.session.state import Session
from context_lifecycle.testing.counts import without_colour
from context_lifecycle.text import count, one_line

BRIEF_PLACEHOLDER = "{brief}"


@dataclass(frozen=True)
class Launched:
    """How one launch went."""

    exit: Exit
    detail: str  # how it ended, in a sentence
    failure: ApiFailure | None
    events: Sequence[JournalEvent]
    met_reserve: bool


class Launch:
    def __init__(
        self, run: Run, clients: Clients, launcher: Launcher, session: Session, check: Check | None
    ) -> None:
        """`check` is the validation that the agent's own `cl checkpoint --done` runs."""
        self._run, self._clients, self._launcher = run, clients, launcher
        self._session, self._paths, self._check = session, session.paths, check
        command = launcher.command
        self._shown = shown_command([*command.head, *command.args])
        self._is_headless = bool(command.runtime) and (launcher.is_headless or not os.isatty(0))
        self._monitor = launcher.monitor()
        self._earlier_transcripts = set(read_state(self._paths.meters))
        self._reserve, self._was_wound_down = "", False

    def run(self, ceilings: Mapping[str, float]) -> Launched:
        """However the launch ends, its work is checkpointed."""
        self._take_session(ceilings)
        paths, offset, command = self._paths, self._session.tail.size, self._launcher.command
        outcome, failure, detail = None, None, "It could not be run."
        try:
            outcome, output = self._supervise()
            # A client that retries the API by itself is silent, and so may be taken for idle.
            if self._is_headless and outcome.cut_off in ("", "idle") and not outcome.interrupt:
                failure = self._launcher.failure(outcome.code, self._transcript(), output)
            detail = failure.message if failure else self._reserve or self._words(outcome, output)
        finally:
            shutil.rmtree(paths.run, ignore_errors=True)
            events = read_events(paths.journal, offset)
            had_hooks = any(event.event == "client_start" for event in events)
            has_failed = bool(outcome and (outcome.code or outcome.cut_off in ("lease", "idle")))
            self._release_session(detail, had_hooks=had_hooks, has_failed=has_failed)
        if command.runtime and not (had_hooks or outcome.interrupt or outcome.cut_off == "stop"):
            tell(f"No hook fired in {command.name}. If it did any work, run `cl doctor`.")
        return Launched(outcome, detail, failure, events, bool(self._reserve))

    def _take_session(self, ceilings: Mapping[str, float]) -> None:
        """Starts the session's clock, and keeps other runs out of it."""
        here, runtime = checkout_of(os.getcwd()), self._launcher.command.runtime
        with self._session as session:
            if session.has_running_client:
                raise busy(session)
            totals = session.totals.replace(
                client=identify(os.getpid()),
                idle=False,
                started_at=session.totals.started_at or session.now,
                checkout=here if here and here != checkout_of(session.paths.anchor) else "",
                runtime=session.totals.runtime if runtime else "process",
                **ceilings,
            )
            session.record("run_start", totals, input=self._shown)
        left = budgets.describe_left(session.holders, session.now)
        if not runtime:
            minutes = budgets.least_left(session.holders, "minutes", session.now)
            left = "" if minutes is None else budgets.BUDGETS["minutes"].spell(minutes)
        where = ", in the sandbox" if session.is_sandboxed else ""
        tell(f"Session {session.paths.session_id}{where}: {left or 'no time limit'}.")
        if session.policy.guard.mode == "observe":
            tell("`guard.mode` is observe, so nothing will be blocked or ended.")
        elif not session.policy.guard.enforce_lease:
            tell("`guard.enforce_lease` is false, so time is not enforced.")

    def _supervise(self) -> tuple[Exit, str]:
        run, plan, is_client = self._run, self._run.plan, bool(self._launcher.command.runtime)
        idle_seconds = plan.options.idle_minutes * 60
        has_person = os.isatty(0) and not (plan.is_loop or self._is_headless)
        with contextlib.ExitStack() as stack:
            redraw = stack.enter_context(run.showing()) if self._is_headless else lambda: None
            tap = None
            if self._is_headless or idle_seconds:
                tap = stack.enter_context(
                    OutputTap(run.screen.write, self._monitor.show, is_client=is_client)
                )
            streams = Streams(run.stdin, tap.stdout, tap.stderr) if tap else Streams(run.stdin)
            how = Supervision(
                LeaseWatch(self._session, plan.deadline),
                plan.grace,
                idle_seconds,
                printed_at=lambda: tap.printed_at if tap else 0.0,
                has_person=has_person,
                stays_open=has_person and is_client,
                tick=lambda: self._look(redraw),
                stop_request=lambda: run.stop_request,
            )
            call = stack.enter_context(self._invocation())
            outcome = supervise(lambda: self._start(call, streams), how)
        self._read_windows()
        return outcome, tap.end if tap else ""

    @contextlib.contextmanager
    def _invocation(self) -> Iterator[Invocation]:
        session, paths = self._session.read(), self._paths
        brief_file = f"{paths.run}/brief.md"
        completion.hand_over(paths, self._check)
        write_atomic(brief_file, build_brief(session, is_delivered=True) + "\n", sync=False)
        call = self._launcher.invocation(paths.tmp, session_variables(paths))
        argv = [word.replace(BRIEF_PLACEHOLDER, brief_file) for word in call.argv]
        env = {**self._run.environment(call.env), "CL_BRIEF_FILE": brief_file, "PWD": os.getcwd()}
        with sandbox.fenced(self._launcher.command, session, Invocation(argv, env), tell) as fenced:
            yield fenced

    def _start(self, call: Invocation, streams: Streams) -> ProcessTree:
        if stdin := self._run.stdin:
            os.lseek(stdin.fileno(), 0, os.SEEK_SET)
        try:
            tree = ProcessTree(call.argv, call.env, streams, pulse=self._paths.run)
        except OSError as error:
            problem = f"{call.argv[0]} could not be started: {error.strerror}."
            raise Refused(problem, "if it is a script, check its `#!` line.") from None
        self._run.on_launch()
        return tree

    def _look(self, redraw: Callable[[], None]) -> None:
        """At the reserve or a `cl stop`, the lease's time ends, so the agent saves and stops."""
        redraw()
        self._read_windows()
        why = self._reserve or ("" if self._run.stop_request is None else "`cl stop` was run.")
        if why and not self._was_wound_down:
            self._was_wound_down = True
            tell(f"{why} The agent is told to checkpoint.")
            with reread(self._session) as session:
                session.record("notice", session.totals.replace(run_deadline=session.now), text=why)

    def _read_windows(self) -> None:
        if self._launcher.keeps_reserve:
            windows = self._monitor.windows(self._transcript())
            self._reserve = self._clients.note_windows(self._launcher, windows) or self._reserve

    def _transcript(self) -> str:
        """Finds the main agent's transcript: a new one, unless the client resumed an old one."""
        meters = read_state(self._paths.meters)
        main = [name for name, meter in meters.items() if meter.get("conversation") == name]
        names = [name for name in main if name not in self._earlier_transcripts] or main
        return str(meters[names[-1]]["path"]) if names else ""

    def _release_session(self, detail: str, *, had_hooks: bool, has_failed: bool) -> None:
        with reread(self._session) as session:
            idle = session.totals.replace(idle=True, live_subagents=0)
            if has_failed and not had_hooks:
                session.record("failure", input=self._shown, output=detail)
            # Without hooks nothing has counted its work, so all of it is taken to be unsaved.
            unsaved = idle.unsaved + (not had_hooks)
            session.record("run_end", idle.replace(unsaved=unsaved), text=detail)
        leases.wind_down(session, at_least_one=True)

    def _words(self, outcome: Exit, output: str) -> str:
        if outcome.cut_off:
            idle_minutes = count(self._run.plan.options.idle_minutes, "minute")
            why = {
                "lease": outcome.lease_ending,
                "done": "The process was still running after `--done`.",
                "idle": f"No call and no output for {idle_minutes}.",
                "stop": "`cl stop` was run.",
            }
            return f"{why[outcome.cut_off]} The process was ended."
        if outcome.interrupt:
            return f"Interrupted by {outcome.interrupt.name}."
        last_line = output.strip().rpartition("\n")[2] if outcome.code else ""
        said = last_line and f" Its last line: {one_line(redact(without_colour(last_line)))}"
        return f"{outcome.lease_ending} The process exited with code {outcome.code}.{said}".lstrip()
