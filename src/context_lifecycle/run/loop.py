"""A run's main flow: a first gate, then cycle after cycle, until something ends it."""

from __future__ import annotations

import re

from context_lifecycle.errors import EXIT_LEASE_RAN_OUT
from context_lifecycle.lifecycle import opening, writing
from context_lifecycle.lifecycle.requests import LeaseRequest
from context_lifecycle.models.run import Checked, CycleRecord
from context_lifecycle.run.checks import Checker, CheckResult
from context_lifecycle.run.claims import Claims
from context_lifecycle.run.cycle import Agents, Work
from context_lifecycle.run.endings import STOPPED, RunEnding, end_if_signalled, revoked
from context_lifecycle.run.first_gate import FirstGate
from context_lifecycle.run.judge import Judge
from context_lifecycle.run.review import Reviewer
from context_lifecycle.run.state import Run, clock_stopped, reread
from context_lifecycle.run.workplace import Workplace, workplace_of
from context_lifecycle.session.state import Session
from context_lifecycle.text import count, one_line

MAX_CYCLES_WITHOUT_PROGRESS = 2
_NO_MORE_CHECKS = ("done", "signal", "stopped", "revoked")  # all have run, or the person waits


class Loop:
    def __init__(self, run: Run, agents: Agents, checker: Checker) -> None:
        self._run, self._plan, self._agents, self._checker = run, run.plan, agents, checker
        self._place = workplace_of(run, checker)
        self._reviewer = Reviewer(run, agents, self._place)
        self._claims = Claims(run, checker, self._reviewer)
        self._judge = Judge(run, checker, self._place, self._claims)

    def run(self) -> RunEnding:
        """A check or a wait may also end the run, by raising RunEnded."""
        run = self._run
        if ending := self._begin() or self._bars_a_cycle():
            return ending
        stalls = StallDetector(self._place, run.session)
        while True:
            cycle, work = self._agents.cycle(self._checker.checks.get("validation"))
            run.record.max_cycles += work.is_handed_over
            self._judge.note_files(cycle)
            stalls.observe(run.session, cycle)
            self._settle(cycle, work)
            if ending := self._ending_after(cycle, work, stalls):
                is_tried = cycle.claims_done and run.record.reviews
                if not (is_tried or cycle.is_pending or ending.reason in _NO_MORE_CHECKS):
                    self._claims.try_base_tests()
                return ending
            run.work_in(opening.resume(run.session, LeaseRequest(), cycle.number + 1))

    def _begin(self) -> RunEnding | None:
        """Settles a cycle that was cut off, or else measures what the first cycle starts from."""
        run, cycles = self._run, self._run.record.cycles
        is_cut_off = bool(cycles) and cycles[-1].is_pending
        if not (is_cut_off or self._checker.checks):
            return None
        with clock_stopped(run.session, "Running the checks before the first cycle."):
            if is_cut_off:
                self._reviewer.clear_up_after_a_kill()
                self._judge.note_files(cycles[-1])
            self._measure_new_checks()
            if is_cut_off:
                self._judge.judge(cycles[-1], may_undo=False)
            else:
                self._judge.measure_start(self._first_gate())
        run.save()
        return _verdict(cycles[-1], 0) if is_cut_off else None

    def _measure_new_checks(self) -> None:
        """A check that the resume has changed is tried on the kept work, before it judges more."""
        copy, record = self._run.copy, self._run.record
        if copy and self._judge.has_new_checks:
            self._judge.measure_base(copy)
            if record.cycles[-1].is_pending:
                with copy.only(record.baseline.tree or record.tip):
                    self._judge.measure_start(self._first_gate())

    def _first_gate(self) -> CheckResult | None:
        run, checker, baseline = self._run, self._checker, self._run.record.baseline
        gate = checker.run("gate", run.session)
        if not gate:
            return gate
        if not (gate.passed or gate.timed_out):  # by chance, it would excuse a cycle that breaks it
            was_instrumented = baseline.is_instrumented
            # What `cl` adds in order to count tests may be why, unless it has worked before.
            baseline.is_instrumented &= bool(run.record.before.gate)
            if (again := checker.run("gate", run.session)) and again.passed:
                gate = again
            else:
                baseline.is_instrumented = was_instrumented
        if run.copy or run.plan.request.is_night:
            FirstGate(run, checker, gate.outcome).check()
        return gate

    def _settle(self, cycle: CycleRecord, work: Work) -> None:
        record = self._run.record
        is_first_pending = sum(each.is_pending for each in record.cycles) == 1
        if work.ending and is_first_pending and not (cycle.files or cycle.claims_done):
            cycle.is_pending = False  # nothing is new, and the person is waiting for the ending
        elif cycle.ended == "signal" and (self._checker.checks or self._plan.options.review):
            record.now = Checked()  # the resume checks it
        else:
            self._judge.judge(cycle)

    def _bars_a_cycle(self) -> RunEnding | None:
        run = self._run
        end_if_signalled()
        if run.stop_request is not None:
            return STOPPED
        if ending := revoked(reread(run.session)) or self._agents.bounds.reached():
            return ending
        self._agents.clients.choose(self._plan.launchers)
        return None

    def _ending_after(
        self, cycle: CycleRecord, work: Work, stalls: StallDetector
    ) -> RunEnding | None:
        """Gives the first reason to end that holds."""
        is_loop, policy = self._plan.is_loop, self._run.session.policy
        exited = work.last.exit if work.last else None
        own_code = exited.code if exited and not (is_loop or exited.cut_off) else 0
        if ending := _verdict(cycle, own_code):
            return ending
        is_last = cycle.number >= self._run.record.max_cycles
        if work.ending and not (work.request_was_refused and stalls.is_moving and not is_last):
            is_own = exited and exited.interrupt and not is_loop
            return RunEnding("signal", cycle.detail, work.code) if is_own else work.ending
        if not is_last:
            # The agent's own Git command has put back a wider config, which a new cycle would get.
            widened = RunEnding("blocked", policy.cautions[-1]) if policy.is_held else None
            ending = self._bars_a_cycle() or widened or stalls.ending(cycle, work.code)
        else:
            ending = self._last_ending(cycle, work, stalls)
        is_doubted = cycle.objections and not any(o.is_final for o in cycle.objections)
        if ending and is_doubted and ending.reason not in ("stopped", "revoked"):
            return RunEnding("unverified", "No cycle was left in which to answer the doubt.")
        return ending

    def _last_ending(self, cycle: CycleRecord, work: Work, stalls: StallDetector) -> RunEnding:
        """Without `--cycles`, the program's exit code stands unless a bound or a check ended it."""
        run, bounds = self._run, self._agents.bounds
        if ending := STOPPED if run.stop_request is not None else revoked(reread(run.session)):
            return ending
        if self._plan.is_loop:
            allowed = f"--cycles allows {self._plan.options.cycles}."
            out_of_cycles = RunEnding("cycles", allowed, work.code or EXIT_LEASE_RAN_OUT)
            return bounds.reached() or stalls.ending(cycle, work.code) or out_of_cycles
        if work.last and work.last.exit.lease_ending:
            return bounds.reached() or RunEnding("lease", cycle.detail)
        if cycle.ended == "idle":
            return RunEnding("no-progress", cycle.detail)
        if not cycle.kept or cycle.objections:
            why = "Its `--done` failed the validation" if cycle.kept else "It broke the gate"
            return RunEnding("cycles", f"{why}, and there is no further cycle.")
        return RunEnding("exited", cycle.detail, work.code)


def _verdict(cycle: CycleRecord, code: int) -> RunEnding | None:
    if cycle.ended == "unverified":
        return RunEnding("unverified", "The agent says that it is done, and the doubt stands.")
    took = f"It took {count(cycle.number, 'cycle')}."
    return RunEnding("done", took, code) if cycle.ended == "done" else None


class StallDetector:
    """A cycle made progress if it left the files, or the agent's account, as never before."""

    def __init__(self, place: Workplace, session: Session) -> None:
        self._place, self._idle_cycles = place, 0
        self._seen = self._states(session)
        self._blockers: set[str] = set()
        self._repeated = ""

    def observe(self, session: Session, cycle: CycleRecord) -> None:
        """Looks before any undo: an attempt that failed in a new way was progress too."""
        states = self._states(session)
        is_new, self._seen = not states <= self._seen, self._seen | states
        if is_new or cycle.ended not in ("usage-limit", "auth", "billing"):
            self._idle_cycles = 0 if is_new else self._idle_cycles + 1
        stated = _blockers_stated(session, cycle.started_at)
        again = [] if cycle.files else [stated[key] for key in stated if key in self._blockers]
        self._blockers, self._repeated = set(stated), "; ".join(again)

    @property
    def is_moving(self) -> bool:
        return not self._idle_cycles

    def ending(self, last: CycleRecord, code: int) -> RunEnding | None:
        if self._repeated:
            blocker = one_line(self._repeated, 500)
            return RunEnding("blocked", f"The same blocker twice, with no file changed: {blocker}")
        if self._idle_cycles >= MAX_CYCLES_WITHOUT_PROGRESS:
            detail = f"Nothing changed in {MAX_CYCLES_WITHOUT_PROGRESS} cycles in a row."
            return RunEnding("no-progress", f"{detail} {last.detail}", code or EXIT_LEASE_RAN_OUT)
        return None

    def _states(self, session: Session) -> set[object]:
        saved = writing.latest_checkpoint(session.read())
        said = (saved.operator_summary, *saved.next_actions) if saved else ("",)
        return {self._place.fingerprint(), said}


def _blockers_stated(session: Session, since: str) -> dict[str, str]:
    """Keys them by their words alone. A checkpoint also carries older ones, which may be gone."""
    saved = writing.latest_checkpoint(session)
    stated = (b for b in saved.unresolved_blockers if b.since >= since) if saved else ()
    return {" ".join(re.findall(r"\w+", b.description.casefold())): b.description for b in stated}
