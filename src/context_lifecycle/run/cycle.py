"""One lease's worth of work: the program, launched again whenever the API has come back."""

from __future__ import annotations

import os
import time
from dataclasses import dataclass, field

from context_lifecycle.changes import account, snapshots
from context_lifecycle.errors import EXIT_LEASE_RAN_OUT
from context_lifecycle.hosts.api_failure import ApiFailure
from context_lifecycle.lifecycle import latest
from context_lifecycle.models.run import CycleEnding, CycleRecord, Wait
from context_lifecycle.run import live_lines, waiting
from context_lifecycle.run.attempt import Attempt, Starter
from context_lifecycle.run.bounds import RunBounds, clock_time
from context_lifecycle.run.endings import RunEnding, interrupted, taken_away
from context_lifecycle.run.notify import Notifier
from context_lifecycle.run.recorder import Recorder
from context_lifecycle.run.screen import tell
from context_lifecycle.secrets import redact
from context_lifecycle.session.events import JournalEvent, with_outcomes
from context_lifecycle.session.portable_session import portable_for
from context_lifecycle.session.state import Session
from context_lifecycle.text import clip, count, one_line, timestamp

_MAX_FILES = 200  # in the record; `cl diff --cycle` has them all


@dataclass
class Cycle:
    record: CycleRecord
    last: Attempt
    events: list[JournalEvent] = field(default_factory=list)  # of all its attempts
    ending: RunEnding | None = None  # what happened in it that the run cannot go on after
    claim_failed: bool = False  # its `--done` did not stand up

    @property
    def session(self) -> Session:
        return self.last.session

    @property
    def code(self) -> int:
        outcome = self.last.exit
        ran_out = outcome.cut_off or (outcome.lease_ending and not outcome.interrupt)
        return EXIT_LEASE_RAN_OUT if ran_out else outcome.code

    @property
    def request_was_refused(self) -> bool:
        """The API would not take this conversation, as when it is too long. A fresh one may do."""
        failure = self.last.failure
        is_final = failure and failure.kind == "api-error" and failure.is_final
        return bool(is_final and self.ending and self.ending.reason == "api-error")


class CycleRunner:
    def __init__(
        self, starter: Starter, recorder: Recorder, bounds: RunBounds, notifier: Notifier
    ) -> None:
        self._starter, self._plan = starter, starter.plan
        self._recorder, self._bounds, self._notifier = recorder, bounds, notifier
        self._patience = waiting.Patience(starter.plan)
        self._heading = ""

    def run(self, session: Session) -> Cycle:
        before = session.read().totals
        self._bounds.begin(before)
        record = self._recorder.begin_cycle(session)
        self._announce(record)
        self._starter.claim(session, self._bounds.ceilings())
        record.start_point = _snapshot(session, f"cycle {record.number} began")
        self._recorder.save(session)
        cycle = Cycle(record, self._attempt(session))
        while self._should_retry(cycle):
            self._starter.claim(cycle.session, self._bounds.ceilings())
            cycle.last = self._attempt(cycle.session)
        record.end_point = _snapshot(cycle.session, f"cycle {record.number} ended")
        self._describe(cycle)
        self._recorder.count(cycle.session, before)
        return cycle

    def _announce(self, record: CycleRecord) -> None:
        nth, most = len(self._recorder.run.cycles), self._plan.options.cycles
        self._heading = f"Cycle {record.number} of {record.number - nth + most}"
        if self._plan.is_loop:
            tell(f"{self._heading}.")

    def _attempt(self, session: Session) -> Attempt:
        def lines() -> list[str]:
            return live_lines.at_work(self._heading, session.paths, self._bounds)

        attempt = self._starter.run(session, lines)
        self._bounds.charge(attempt.session.totals)
        if any(event.event == "call" for event in attempt.events):
            self._patience.start_over()
        return attempt

    def _should_retry(self, cycle: Cycle) -> bool:
        """Waits out a failure of the API, if that can help."""
        attempt, failure = cycle.last, cycle.last.failure
        cycle.events += attempt.events
        if failure is None or cycle.session.totals.done:
            return False
        code = 1 if attempt.exit.cut_off else attempt.exit.code
        retry_at = self._patience.retry_at(failure, code, time.time())
        if isinstance(retry_at, RunEnding):
            cycle.ending = retry_at
        else:
            cycle.ending = self._bounds.reached(cycle.session) or self._wait(
                cycle, failure, retry_at
            )
        return not cycle.ending and cycle.session.read().state == "active"

    def _wait(self, cycle: Cycle, failure: ApiFailure, until: float) -> RunEnding | None:
        run, session, now = self._recorder.run, cycle.session, time.time()
        wait = Wait(
            reason=failure.kind,
            detail=failure.message,
            started_at=timestamp(now),
            until=timestamp(until),
        )
        cycle.record.waits.append(wait)
        length = f"{live_lines.duration(until - now)}, until {clock_time(until)}"
        run.waiting, run.detail = wait, f"Waiting {length}: {failure.message}"
        tell(run.detail)

        def lines() -> list[str]:
            return live_lines.waiting(self._heading, failure.message, until)

        with waiting.clock_stopped(session.paths, run.detail, until - now):
            self._recorder.save(session)
            if until - now >= waiting.LONG_WAIT_SECONDS:
                self._notifier.send(run)
            with self._starter.screen.showing(lines) as tick:
                cut_short = waiting.wait_until(until, session.paths, tick)
        wait.until, run.waiting, run.detail = timestamp(time.time()), None, ""
        self._recorder.save(session)
        return cut_short

    def _describe(self, cycle: Cycle) -> None:
        record, session = cycle.record, cycle.session.read()
        if number := cycle.last.exit.interrupt:
            cycle.ending = interrupted(number)
        record.ended, record.detail = _cause(cycle), cycle.last.detail
        record.ended_at = timestamp(time.time())
        changed = account.changed_files(session, since=record.start_point, own_only=True)
        record.unlisted_files = len(changed[_MAX_FILES:])
        record.files = [_shown(change.path, session) for change in changed[:_MAX_FILES]]
        if saved := latest.latest_checkpoint(session):
            spoke = any(e.event == "checkpoint" and e.saved_by != "automatic" for e in cycle.events)
            said = saved.operator_summary if spoke else _last_words(cycle)
            record.summary = clip(said, 2_000)
            tell(f"Checkpoint {saved.checkpoint_id} is saved.")
        if strays := account.out_of_scope(session):
            names = ", ".join(_shown(path, session) for path in strays)
            tell(f"Changed out of scope, and not reverted: {one_line(names, 1_000)}")
        refused = [call.tool for call in with_outcomes(cycle.events) if call.was_refused]
        record.refused_calls = len(refused)
        if refused and self._plan.is_headless_client:
            self._name_the_lacking_flag(refused)

    def _name_the_lacking_flag(self, tools: list[str]) -> None:
        command = self._plan.command
        flag = self._starter.launcher.lacking_flag()
        names = ", ".join(sorted(set(tools)))
        tell(f"{command.name} itself refused {count(len(tools), 'call')}: {names}.")
        advice = f"{command.name} refused calls that nobody was there to approve. " + (
            f"To let them run, give it `{flag}`." if flag else "`cl log` shows which."
        )
        if advice not in self._recorder.run.advice:
            self._recorder.run.advice.append(advice)


def _snapshot(session: Session, cause: str) -> str:
    point = snapshots.take(session, cause)
    while session.notices:
        tell(session.notices.pop(0))
    return point


def _cause(cycle: Cycle) -> CycleEnding:
    attempt = cycle.last
    if ending := cycle.ending or taken_away(cycle.session):
        return ending.reason
    if attempt.failure:
        return attempt.failure.kind
    if attempt.exit.cut_off == "idle":
        return "idle"
    return "lease" if attempt.exit.lease_ending else "exited"


def _last_words(cycle: Cycle) -> str:
    said = (event.text for event in reversed(cycle.events) if event.event == "stop")
    return portable_for(cycle.session).text(next(said, ""))


def _shown(path: str, session: Session) -> str:
    return redact(os.path.relpath(path, session.checkout))
