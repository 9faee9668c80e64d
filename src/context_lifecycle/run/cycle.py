"""One lease's worth of work: the program, launched again whenever the API has come back."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from context_lifecycle.changes import account, snapshots
from context_lifecycle.config.binding_documents import read_binding_documents
from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.errors import EXIT_LEASE_RAN_OUT
from context_lifecycle.hosts.launching import Launcher
from context_lifecycle.lifecycle import completion, leases, writing
from context_lifecycle.lifecycle.completion import Check
from context_lifecycle.models.run import CycleEnding, CycleRecord, Spending
from context_lifecycle.run.bounds import RunBounds, amounts_of
from context_lifecycle.run.clients import Clients
from context_lifecycle.run.endings import RunEnded, RunEnding, interrupted, revoked
from context_lifecycle.run.launch import Launch, Launched
from context_lifecycle.run.output import tell
from context_lifecycle.run.state import Run, reread
from context_lifecycle.secrets import redact
from context_lifecycle.session.events import JournalEvent, read_events, with_outcomes
from context_lifecycle.session.state import Session
from context_lifecycle.text import clip, count, one_line, timestamp


@dataclass
class Work:
    """What came of one session's launches."""

    launcher: Launcher
    last: Launched | None = None
    events: list[JournalEvent] = field(default_factory=list)
    ending: RunEnding | None = None  # what happened that the run cannot go on after
    is_handed_over: bool = False  # its client can go no further for now, so it counts as no cycle

    @property
    def code(self) -> int:
        if not self.last:
            return EXIT_LEASE_RAN_OUT
        outcome = self.last.exit
        ran_out = outcome.cut_off or (outcome.lease_ending and not outcome.interrupt)
        return EXIT_LEASE_RAN_OUT if ran_out else outcome.code

    @property
    def request_was_refused(self) -> bool:
        """The API would not take this conversation, as when it is too long. A fresh one may do."""
        failure = self.last and self.last.failure
        return bool(failure and failure.kind == "api-error" and failure.is_final)


class Agents:
    """Has the run's clients work in its sessions, within the run's bounds."""

    def __init__(self, run: Run) -> None:
        self._run, self.bounds, self.clients = run, RunBounds(run), Clients(run)

    def cycle(self, validation: Check | None) -> tuple[CycleRecord, Work]:
        run, record, session = self._run, self._run.record, self._run.session
        number = record.next_cycle or read_binding_documents(session.paths).record.cycle
        cycle = CycleRecord(number=number, is_pending=True, start_commit=record.tip)
        if not record.cycles:
            record.max_cycles = number - 1 + run.plan.options.cycles
        record.cycles.append(cycle)
        if run.plan.is_loop:
            tell(f"Cycle {number} of {record.max_cycles}.")
        cycle.start_point = _snapshot(session, f"cycle {number} began")
        work = self.work(session, cycle, run.plan.launchers, validation)
        run.session = session = reread(session)
        _close(cycle, session, work.events)
        cycle.ended = _cause(work, session, is_stopped=run.stop_request is not None)
        cycle.detail = work.last.detail if work.last else work.ending.detail if work.ending else ""
        run.save()
        self._report(cycle, work)
        return cycle, work

    def work(
        self,
        session: Session,
        spending: Spending,
        launchers: Sequence[Launcher],
        validation: Check | None = None,
    ) -> Work:
        """Launches one client, and again or another for as long as the API is all that stops it."""
        work = Work(launchers[0])
        spending.session_id, spending.started_at = session.paths.session_id, timestamp(time.time())
        spending.counted_from = amounts_of(session.read().totals)
        try:
            work.launcher = self.clients.choose(launchers)
            while self._launch(session, spending, work, validation):
                if ending := self.bounds.reached():
                    raise RunEnded(ending)
                chosen = self.clients.choose(launchers)
                is_active = reread(session).state == "active"
                has_worked = any(event.event == "call" for event in work.events)
                if not is_active or (chosen is not work.launcher and has_worked):
                    work.is_handed_over = True
                    break
                work.launcher = chosen
        except RunEnded as ended:
            work.ending = ended.ending
        spending.ended_at = timestamp(time.time())
        return work

    def _launch(
        self, session: Session, spending: Spending, work: Work, validation: Check | None
    ) -> bool:
        """Returns whether the API or the reserve stopped the client before it was done."""
        run, launcher = self._run, work.launcher
        earlier = spending.runtime or next((c.runtime for c in run.record.cycles[-2:-1]), "")
        spending.runtime = launcher.command.runtime
        if launcher in run.plan.launchers and earlier not in ("", spending.runtime):
            tell(f"Going on in {launcher.host.title}.")
        self.bounds.charge(spending, session.read(), has_failed=True)
        run.save()
        self.clients.wait_for(launcher, session, spending)
        ceilings = self.bounds.ceilings(session.read().totals)
        work.last = last = Launch(run, self.clients, launcher, session, validation).run(ceilings)
        work.events += last.events
        session = reread(session)
        has_failed = bool(last.failure or last.exit.cut_off or last.exit.interrupt)
        self.bounds.charge(spending, session, has_failed=has_failed)
        if any(event.event == "call" for event in last.events):
            self.clients.note_answer()
        if last.exit.interrupt:
            raise RunEnded(interrupted(last.exit.interrupt))
        if session.totals.done or run.stop_request is not None:
            return False
        if failure := last.failure:
            code = 1 if last.exit.cut_off else last.exit.code or 1
            if work.request_was_refused:
                raise RunEnded(RunEnding(failure.kind, failure.message, code))
            self.clients.note_failure(launcher, failure, code)
        return bool(failure or last.met_reserve)

    def account_for_a_kill(self) -> None:
        """Completes the record of a cycle or a review whose `cl` was killed."""
        record = self._run.record
        for spending in (*record.cycles[-1:], *record.reviews[-1:]):
            if spending.ended_at:
                continue
            spending.ended_at = timestamp(time.time())
            paths = SessionPaths(record.anchor, spending.session_id or record.session_id)
            if isinstance(spending, CycleRecord):
                spending.ended, spending.detail = "signal", "`cl` was killed."
            if os.path.exists(paths.journal):
                leases.wind_down(session := Session(paths).read())
                self.bounds.charge(spending, session.read(), has_failed=True)
                if isinstance(spending, CycleRecord):
                    _close(spending, session, read_events(paths.journal))

    def _report(self, cycle: CycleRecord, work: Work) -> None:
        session = self._run.session
        if saved := writing.latest_checkpoint(session):
            tell(f"Checkpoint {saved.checkpoint_id} is saved.")
        if strays := account.out_of_scope(session):
            names = ", ".join(redact(os.path.relpath(path, session.checkout)) for path in strays)
            tell(f"Changed out of scope, and not reverted: {one_line(names, 1_000)}")
        refused = [call.tool for call in with_outcomes(work.events) if call.was_refused]
        cycle.refused_calls, launcher = len(refused), work.launcher
        if refused and (launcher.is_headless or not os.isatty(0)):
            name, tools = launcher.command.name, sorted(set(refused))
            flag = launcher.lacking_flag(tools)
            tell(f"{name} itself refused {count(len(refused), 'call')}: {', '.join(tools)}.")
            fix = f"To let them run, give it `{flag}`." if flag else "`cl log` shows which."
            self._run.advise(f"{name} refused calls that nobody was there to approve. {fix}")


def _close(cycle: CycleRecord, session: Session, events: Sequence[JournalEvent]) -> None:
    """Records what the agent left: its files, its summary, and whether it claims to be done."""
    cycle.end_point = _snapshot(session, f"cycle {cycle.number} ended")
    saved = writing.latest_checkpoint(session.read())
    spoke = any(e.event == "checkpoint" and e.saved_by != "automatic" for e in events)
    last_words = next((event.text for event in reversed(events) if event.event == "stop"), "")
    said = saved.operator_summary if saved and spoke else session.portable().text(last_words)
    cycle.summary = clip(said, 2_000)
    cycle.claims_done = bool(saved and saved.done) or completion.awaits_validation(events)


def _snapshot(session: Session, cause: str) -> str:
    point = snapshots.take(session, cause)
    while session.notices:
        tell(session.notices.pop(0))
    return point


def _cause(work: Work, session: Session, *, is_stopped: bool) -> CycleEnding:
    if ending := work.ending or revoked(session):
        return ending.reason
    if is_stopped or not (last := work.last):
        return "stopped"
    if last.failure or last.met_reserve:
        return last.failure.kind if last.failure else "usage-limit"
    if last.exit.cut_off == "idle":
        return "idle"
    return "lease" if last.exit.lease_ending else "exited"
