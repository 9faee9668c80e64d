"""Which client works next: waiting for the API, going on in another client, keeping a reserve."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from context_lifecycle.config.paths import list_paths
from context_lifecycle.errors import EXIT_LEASE_RAN_OUT
from context_lifecycle.hosts.allowance import ApiFailure, Window
from context_lifecycle.hosts.launching import Launcher
from context_lifecycle.io.files import read_state, write_state
from context_lifecycle.models.loop import seconds_in
from context_lifecycle.models.run import Spending, Wait, WindowUse
from context_lifecycle.run.endings import STOPPED, RunEnded, RunEnding, end_if_signalled, revoked
from context_lifecycle.run.output import tell
from context_lifecycle.run.state import Run, clock_stopped, reread
from context_lifecycle.session.state import Session
from context_lifecycle.text import timestamp
from context_lifecycle.views.gauges import clock_time, duration

FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 5.0, 900.0
PAST_THE_RESET_SECONDS = 3.0  # our clock and the server's differ a little
LONG_WAIT_SECONDS = 60.0  # worth a notification
_POLL_SECONDS = 0.2


class _Pause(NamedTuple):
    failure: ApiFailure
    until: float  # infinite where no wait can help
    code: int  # the run's exit code, if it ends on this


class Clients:
    """Knows until when each client cannot work, and how much longer the run may wait."""

    def __init__(self, run: Run) -> None:
        self._run, self._options = run, run.plan.options
        self._pauses: dict[str, _Pause] = {}
        self._seconds_left = seconds_in(self._options.max_wait) or 0.0
        self._next_retry = FIRST_RETRY_SECONDS
        listed = run.plan.request.listed  # a usage limit that one of its tasks meets pauses all
        self._list_pauses = listed and list_paths(run.record.anchor, listed.file).pauses

    def note_answer(self) -> None:
        """Records that the API has answered since its last failure."""
        self._next_retry = FIRST_RETRY_SECONDS

    def note_failure(self, launcher: Launcher, failure: ApiFailure, code: int) -> None:
        now, until = time.time(), (failure.resets_at or 0) + PAST_THE_RESET_SECONDS
        if not failure.may_pass:
            until = math.inf
        elif until <= now:
            until = now + self._next_retry
            self._next_retry = min(self._next_retry * 2, LONGEST_RETRY_SECONDS)
        self._pauses[launcher.command.runtime] = _Pause(failure, until, code or 1)
        if self._list_pauses and failure.kind == "usage-limit" and until < math.inf:
            shared = read_state(self._list_pauses)
            write_state(
                self._list_pauses, shared | {launcher.command.runtime: [failure.message, until]}
            )

    def note_windows(self, launcher: Launcher, windows: Iterable[Window]) -> str:
        """Keeps the latest readings. Returns why the client has to stop for the reserve, if so."""
        record, runtime = self._run.record, launcher.command.runtime
        known = {(use.runtime, use.name): use for use in record.windows}
        for window in windows:
            known[runtime, window.name] = WindowUse(
                runtime=runtime,
                name=window.name,
                percent=round(window.used * 100, 1),
                resets_at=timestamp(window.resets_at) if window.resets_at else "",
                is_overage=window.is_overage,
            )
        if list(known.values()) != record.windows:
            record.windows = list(known.values())
            self._run.save()
        reasons = [
            (_reset_of(use), self._past_reserve(use))
            for use in known.values()
            if use.runtime == runtime
        ]
        resets_at, why = max((each for each in reasons if each[1]), default=(0, ""))
        own = self._pauses.get(runtime)  # another task's pause has not stopped this agent
        if why and not (own and own.until > time.time()):
            why = f"{launcher.host.title}'s {why}"
            self.note_failure(
                launcher, ApiFailure("usage-limit", why, resets_at), EXIT_LEASE_RAN_OUT
            )
            # With no time for its reset, only the next launch can tell whether it still holds.
            record.windows = [use for use in record.windows if use.resets_at]
            return why
        return ""

    def _past_reserve(self, use: WindowUse) -> str:
        reserve = self._options.reserve
        if reserve is None or 0 < _reset_of(use) <= time.time():
            return ""
        if use.is_overage:
            return f"{use.name} window is used up, and further use would be paid for."
        if use.percent >= 100 - reserve:
            return f"{use.name} window is at {use.percent:g}%, and --reserve keeps {reserve:g}%."
        return ""

    def _pause_of(self, launcher: Launcher) -> _Pause | None:
        runtime = launcher.command.runtime
        pauses = [self._pauses.get(runtime)]
        if self._list_pauses and (shared := read_state(self._list_pauses).get(runtime)):
            pauses.append(
                _Pause(ApiFailure("usage-limit", shared[0]), shared[1], EXIT_LEASE_RAN_OUT)
            )
        return next((pause for pause in pauses if pause and pause.until > time.time()), None)

    def choose(self, launchers: Sequence[Launcher]) -> Launcher:
        """Picks the first that can work, else the one that can soonest. Raises if none will.

        An outage is waited out in the same client, since it says nothing about the account.
        """
        paused = []
        for launcher in launchers:
            if self._options.reserve is not None and not self._pause_of(launcher):
                self.note_windows(launcher, launcher.ask_windows())
            if not (pause := self._pause_of(launcher)):
                return launcher
            paused.append((pause, launcher))
            if pause.failure.kind == "api-error":
                break
        pause, launcher = min(paused, key=lambda each: each[0].until)
        self._require_bearable(pause)
        return launcher

    def _require_bearable(self, pause: _Pause) -> None:
        """A wait that could not be sat out is not begun."""
        (failure, until, code), plan = pause, self._run.plan
        if until == math.inf or not plan.may_wait:
            raise RunEnded(RunEnding(failure.kind, failure.message, code))
        then = f"{failure.message} (The next try would be at {clock_time(until)}, past"
        if until - time.time() > self._seconds_left:
            detail = f"{then} --max-wait {self._options.max_wait}.)"
            raise RunEnded(RunEnding(failure.kind, detail, code))
        if plan.deadline and until >= plan.deadline:
            raise RunEnded(RunEnding("deadline", f"{then} --until.)"))

    def wait_for(self, launcher: Launcher, session: Session, spending: Spending) -> None:
        """Returns once that client can work. The session spends no minutes meanwhile."""
        if not (pause := self._pause_of(launcher)):
            return
        run, record, now = self._run, self._run.record, time.time()
        failure, seconds = pause.failure, pause.until - now
        wait = Wait(
            reason=failure.kind,
            detail=failure.message,
            started_at=timestamp(now),
            until=timestamp(pause.until),
        )
        spending.waits.append(wait)
        self._seconds_left -= seconds
        length = f"{duration(seconds)}, until {clock_time(pause.until)}"
        record.waiting, record.detail = wait, f"Waiting {length}: {failure.message}"
        tell(record.detail)
        try:
            with clock_stopped(session, record.detail, seconds):
                run.save()
                run.on_launch()
                if seconds >= LONG_WAIT_SECONDS:
                    run.notify()
                self._sleep_until(pause.until, session)
        finally:
            wait.until, record.waiting, record.detail = timestamp(time.time()), None, ""

    def _sleep_until(self, moment: float, session: Session) -> None:
        """Goes by the wall clock, which runs on while the machine sleeps."""
        with self._run.showing() as tick:
            while time.time() < moment:
                end_if_signalled()
                is_stopped = self._run.stop_request is not None
                if ending := STOPPED if is_stopped else revoked(reread(session)):
                    raise RunEnded(ending)
                tick()
                time.sleep(_POLL_SECONDS)


def _reset_of(use: WindowUse) -> float:
    return datetime.fromisoformat(use.resets_at).timestamp() if use.resets_at else 0.0
