"""A run: the same command again and again, each time with a fresh context and lease."""

from __future__ import annotations

from dataclasses import dataclass

from context_lifecycle.errors import EXIT_LEASE_RAN_OUT, EXIT_RUN_REFUSED, CLError
from context_lifecycle.lifecycle import opening
from context_lifecycle.lifecycle.requests import LeaseRequest
from context_lifecycle.run.bounds import RunBounds, lift_ceilings
from context_lifecycle.run.cycle import Cycle, CycleRunner
from context_lifecycle.run.endings import RunEnding, done, signalled, taken_away
from context_lifecycle.run.plan import Plan
from context_lifecycle.run.progress import StallDetector
from context_lifecycle.run.recorder import Recorder
from context_lifecycle.run.review import Reviewer
from context_lifecycle.session.state import Session
from context_lifecycle.text import one_line


@dataclass
class Loop:
    plan: Plan
    session: Session  # of the latest cycle
    cycles: CycleRunner
    reviewer: Reviewer
    recorder: Recorder
    bounds: RunBounds

    def run(self) -> RunEnding:
        try:
            return self._until_it_ends()
        except (CLError, OSError) as error:
            detail = one_line(str(error), 500)
            return RunEnding("exited", detail, EXIT_RUN_REFUSED)
        finally:
            lift_ceilings(self.session)

    def _until_it_ends(self) -> RunEnding:
        self.reviewer.before_the_first(self.session)
        if ending := signalled() or self.bounds.reached(self.session.read()):
            return ending
        if not self.plan.is_loop:
            cycle = self._work()
            self.reviewer.review(cycle)
            return _ending_of_a_single_cycle(cycle, self.bounds)
        stalls = StallDetector(self.session)
        while True:
            cycle = self._work()
            stalls.observe(cycle.session, cycle.record)
            self.reviewer.review(cycle)
            if ending := self._ending_after(cycle, stalls):
                return ending
            self.recorder.save(self.session)
            self.session = opening.resume(cycle.session, LeaseRequest())

    def _work(self) -> Cycle:
        cycle = self.cycles.run(self.session)
        self.session = cycle.session
        return cycle

    def _ending_after(self, cycle: Cycle, stalls: StallDetector) -> RunEnding | None:
        """The first of these that holds."""
        if cycle.record.ended == "done":
            return done(cycle.record)
        is_last = len(self.recorder.run.cycles) >= self.plan.options.cycles
        may_go_on = cycle.request_was_refused and stalls.is_moving and not is_last
        return (
            (None if may_go_on else cycle.ending)
            or signalled()
            or taken_away(cycle.session.read())
            or self.bounds.reached(cycle.session)
            or _policy_widened(cycle.session)
            or stalls.ending(cycle.record, cycle.code or EXIT_LEASE_RAN_OUT)
            or (_out_of_cycles(cycle) if is_last else None)
        )


def _policy_widened(session: Session) -> RunEnding | None:
    """The agent's own Git command has put back a wider config, which a new cycle would get."""
    return RunEnding("blocked", session.policy.cautions[-1]) if session.policy.is_held else None


def _out_of_cycles(cycle: Cycle) -> RunEnding:
    detail = "The cycle limit is reached, with the task unfinished."
    return RunEnding("cycles", detail, cycle.code or EXIT_LEASE_RAN_OUT)


def _ending_of_a_single_cycle(cycle: Cycle, bounds: RunBounds) -> RunEnding:
    """The program's own exit code stands unless a bound or a check ended the work."""
    record, outcome = cycle.record, cycle.last.exit
    if record.ended == "done":
        return done(record, 0 if outcome.cut_off else outcome.code)
    if outcome.interrupt:
        return RunEnding("signal", record.detail, cycle.code)
    if ending := cycle.ending or signalled() or taken_away(cycle.session.read()):
        return ending
    if outcome.lease_ending:
        return bounds.reached(cycle.session) or RunEnding("lease", record.detail)
    if outcome.cut_off == "idle":
        return RunEnding("no-progress", record.detail)
    if not record.kept or cycle.claim_failed:
        why = "Its `--done` failed the validation" if record.kept else "It broke the gate"
        return RunEnding("cycles", f"{why}, and there is no further cycle.")
    return RunEnding("exited", record.detail, cycle.code)
