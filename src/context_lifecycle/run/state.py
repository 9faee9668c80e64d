"""A run under way: its plan, its record and its session, which all its parts share."""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from typing import IO

from context_lifecycle.config.paths import RunPaths, SessionPaths
from context_lifecycle.io.commands import run_limited
from context_lifecycle.io.files import read_bytes, write_state
from context_lifecycle.io.processes import identify
from context_lifecycle.models.run import RunRecord
from context_lifecycle.run.output import Output, tell
from context_lifecycle.run.plan import Plan
from context_lifecycle.session.runs import save_run
from context_lifecycle.session.state import Session
from context_lifecycle.text import one_line
from context_lifecycle.views.live import live_lines
from context_lifecycle.views.summary import run_json
from context_lifecycle.workspace.copy import WorkingCopy

_NOTIFY_SECONDS = 30.0


class Run:
    session: Session  # of the cycle at work, or else of the last one; unset until one is opened

    def __init__(
        self, plan: Plan, record: RunRecord, stdin: IO[bytes] | None, on_launch: Callable[[], None]
    ) -> None:
        self.plan, self.record = plan, record
        self.copy: WorkingCopy | None = None
        self.paths = RunPaths(record.anchor, record.name)
        self.stdin = stdin  # a copy of what was piped in
        self.screen = Output(is_live=plan.is_loop, outlives_readers=plan.request.is_night)
        self.on_launch = on_launch
        # Not the working copy, whose scripts the agent may have edited.
        self._notify_in = os.getcwd()

    def save(self) -> None:
        save_run(self.record)

    def work_in(self, session: Session) -> None:
        self.session, self.record.session_id = session, session.paths.session_id
        self.link(session)
        self.save()

    def link(self, session: Session) -> None:
        """Lets the session's hooks and briefs find this run."""
        record = self.record
        write_state(session.paths.run_link, {"name": record.name, "run_id": record.run_id})

    def showing(self) -> contextlib.AbstractContextManager[Callable[[], None]]:
        """Keeps the live view on a terminal. Gives a function to call often, which renews it."""
        return self.screen.showing(lambda: live_lines(self.record))

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        """Gives a program's variables, with the working copy in the place of the checkout."""
        return self.copy.environment(env) if self.copy else dict(env)

    def publish(self) -> None:
        """Moves the person's branch to the commit that was kept last. A resume finishes this."""
        record, commit = self.record, self.record.baseline.unpublished
        if self.copy and commit:
            record.branch = self.copy.publish(commit, record.tip)
            record.tip, record.baseline.unpublished = commit, ""
            self.save()

    def advise(self, sentence: str) -> None:
        if sentence not in self.record.advice:
            self.record.advice.append(sentence)

    @property
    def stop_request(self) -> str | None:
        """Gives what `cl stop` asked for, `now` or an empty text, or None if it has not run."""
        asked = read_bytes(self.paths.stop)
        return None if asked is None else asked.decode()

    def notify(self) -> None:
        record, command = self.record, self.plan.options.notify
        if command:
            notify(
                command, self._notify_in, record.ended or "waiting", record.detail, run_json(record)
            )


def notify(command: str, folder: str, state: str, detail: str, given: object) -> None:
    """Runs the `--notify` command. Whatever goes wrong is told, and harms nothing."""
    if not command.strip():
        return
    variables = {"CL_RUN_STATE": state, "CL_RUN_MESSAGE": one_line(f"{state}: {detail}")}
    try:
        outcome = run_limited(command, folder, _NOTIFY_SECONDS, json.dumps(given) + "\n", variables)
    except OSError as error:
        tell(f"The --notify command could not be started: {error.strerror}.")
    else:
        if not outcome.passed:
            tell(f"The --notify command {outcome.describe(300)}")


def reread(session: Session) -> Session:
    """Reads a session afresh, from wherever it lies now: it may have been archived."""
    return Session(SessionPaths(session.paths.anchor, session.paths.session_id)).read()


@contextlib.contextmanager
def clock_stopped(session: Session, why: str, expected_seconds: float = 0) -> Iterator[None]:
    """Holds the session and spends none of its minutes. What is expected is credited at once."""
    began = time.time()
    with session:
        paused = session.totals.paused_seconds
        held = session.totals.replace(
            paused_seconds=paused + expected_seconds, client=identify(os.getpid()), idle=False
        )
        session.record("wait", held, text=why)
    try:
        yield
    finally:
        with reread(session) as session:
            totals = session.totals
            paused += max(0.0, time.time() - began) if totals.started_at else 0.0
            session.record("wait_end", totals.replace(paused_seconds=paused, idle=True))
