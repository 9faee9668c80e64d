"""Waiting for the API to come back."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterator

from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.hosts.api_failure import ApiFailure
from context_lifecycle.io.processes import identify
from context_lifecycle.models.loop import seconds_in
from context_lifecycle.run.bounds import clock_time
from context_lifecycle.run.endings import RunEnding, signalled, taken_away
from context_lifecycle.run.plan import Plan
from context_lifecycle.session.state import Session

FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 5.0, 900.0
PAST_THE_RESET_SECONDS = 3.0  # our clock and the server's differ a little
LONG_WAIT_SECONDS = 60.0  # worth a notification
_POLL_SECONDS = 0.2


class Patience:
    """How long to wait after each failure, and when to give up."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._seconds_left = seconds_in(plan.options.max_wait) or 0.0
        self._next_retry = FIRST_RETRY_SECONDS

    def start_over(self) -> None:
        """The API has answered since the last failure."""
        self._next_retry = FIRST_RETRY_SECONDS

    def retry_at(self, failure: ApiFailure, code: int, now: float) -> float | RunEnding:
        """A wait that could not be sat out is not begun."""
        ending = RunEnding(failure.kind, failure.message, code or 1)
        if not (failure.may_pass and self._plan.may_wait):
            return ending
        seconds = self._next_retry
        if failure.resets_at and failure.resets_at + PAST_THE_RESET_SECONDS > now:
            seconds = failure.resets_at - now + PAST_THE_RESET_SECONDS
        then = f"The next try would be at {clock_time(now + seconds)}"
        if seconds > self._seconds_left:
            most = self._plan.options.max_wait
            return ending._replace(detail=f"{failure.message} ({then}, past --max-wait {most}.)")
        if self._plan.deadline and now + seconds >= self._plan.deadline:
            return RunEnding("deadline", f"{failure.message} ({then}, past --until.)")
        self._seconds_left -= seconds
        self._next_retry = min(self._next_retry * 2, LONGEST_RETRY_SECONDS)
        return now + seconds


@contextlib.contextmanager
def clock_stopped(paths: SessionPaths, why: str, expected_seconds: float = 0) -> Iterator[None]:
    """Hold the session and spend none of its minutes. What is expected is credited at once."""
    began = time.time()
    with Session(paths) as session:
        paused = session.totals.paused_seconds
        held = session.totals.replace(
            paused_seconds=paused + expected_seconds, client=identify(os.getpid()), idle=False
        )
        session.record("wait", held, text=why)
    try:
        yield
    finally:
        with Session(SessionPaths(paths.anchor, paths.session_id)) as session:
            totals = session.totals
            paused += max(0.0, time.time() - began) if totals.started_at else 0.0
            session.record("wait_end", totals.replace(paused_seconds=paused, idle=True))


def wait_until(moment: float, paths: SessionPaths, tick: Callable[[], None]) -> RunEnding | None:
    """By the wall clock, which runs on while the machine sleeps. Returns what cut it short."""
    while True:
        session = Session(SessionPaths(paths.anchor, paths.session_id)).read()
        if ending := signalled() or taken_away(session):
            return ending
        if time.time() >= moment:
            return None
        tick()
        time.sleep(_POLL_SECONDS)
