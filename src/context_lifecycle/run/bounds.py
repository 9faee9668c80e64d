"""What bounds a whole run: `--until`, `--total-tokens`, `--total-usd` and the daily caps."""

from __future__ import annotations

import contextlib
import time

from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.errors import CLError
from context_lifecycle.guard import budgets
from context_lifecycle.guard.budgets import BUDGETS
from context_lifecycle.models.loop import flag_of
from context_lifecycle.models.run import Amounts, RunRecord, Spending
from context_lifecycle.run.endings import RunEnding
from context_lifecycle.run.state import Run
from context_lifecycle.session.journal import Tail, Totals
from context_lifecycle.session.state import Session
from context_lifecycle.spend.days import spent_cap
from context_lifecycle.views.gauges import clock_time


def amounts_of(totals: Totals) -> Amounts:
    return Amounts(tokens=totals.tokens, usd=totals.usd, unpriced=totals.unpriced)


def spent_by(run: RunRecord) -> Amounts:
    """Asks the journal about a session that has not ended, since its `cl` may have been killed."""
    total = Amounts()
    for each in (*run.cycles, *run.reviews):
        is_open = each.session_id and not each.ended_at
        totals = is_open and Tail(SessionPaths(run.anchor, each.session_id).journal).totals
        total += amounts_of(totals) - each.counted_from if totals else each.used
    return total


class RunBounds:
    """Reads what is spent from the run's record, so that the totals span every resume."""

    def __init__(self, run: Run) -> None:
        self._run, self._options = run, run.plan.options

    @property
    def _spent(self) -> Amounts:
        return spent_by(self._run.record)

    def _limits(self) -> dict[str, float]:
        """Gives the totals that apply. Tokens may stand in for dollars that cannot be counted."""
        options = self._options
        stand_in = options.unpriced_tokens if self._spent.unpriced else 0
        tokens = min(filter(None, (options.total_tokens, stand_in)), default=0)
        return {"tokens": tokens, "usd": 0 if stand_in else options.total_usd}

    def charge(self, spending: Spending, session: Session, *, has_failed: bool = False) -> None:
        """Counts a session: one that never reached the API cost nothing; unread, unknown."""
        record, totals = self._run.record, session.totals
        spending.used = amounts_of(totals) - spending.counted_from
        is_untouched = not (totals.tool_calls or totals.tokens or totals.usage_problem)
        was_free = has_failed and is_untouched and bool(spending.runtime)
        for name in ("tokens", "usd"):
            is_known = was_free or budgets.measured(session.holder, name, session.now) is not None
            setattr(spending, name, round(getattr(spending.used, name), 6) if is_known else None)
            amounts = [getattr(each, name) for each in (*record.cycles, *record.reviews)]
            setattr(record, name, None if None in amounts else round(sum(amounts), 6))
        record.is_estimate |= totals.is_estimate
        limits = self._limits()
        record.max_tokens, record.max_usd = int(limits["tokens"]), limits["usd"]

    def ceilings(self, totals: Totals) -> dict[str, float]:
        """Gives how far a session's totals may go. The hook then holds its lease to that."""
        limits, elsewhere = self._limits(), self._spent - amounts_of(totals)
        in_place_of_usd = self._options.unpriced_tokens if limits["usd"] else 0
        return {
            "run_deadline": self._run.plan.deadline or 0.0,
            "run_tokens": limits["tokens"] and limits["tokens"] - elsewhere.tokens,
            "run_usd": limits["usd"] and limits["usd"] - elsewhere.usd,
            "run_unpriced_tokens": in_place_of_usd and max(1, in_place_of_usd - elsewhere.tokens),
        }

    def reached(self) -> RunEnding | None:
        plan, limits, spent = self._run.plan, self._limits(), self._spent
        if plan.command.runtime and (capped := spent_cap(self._run.session.policy.daily)):
            return RunEnding("budget", capped)
        if limits["usd"] and spent.unpriced:
            detail = (
                "The model has no price, so --total-usd cannot be kept. Add it under `prices:`."
            )
            return RunEnding("budget", detail)
        for name, most in limits.items():
            if most and (used := getattr(spent, name)) >= most:
                spell = BUDGETS[name].spell
                return RunEnding("budget", f"The run allows {spell(most)} and used {spell(used)}.")
        if plan.deadline and time.time() >= plan.deadline:
            return RunEnding("deadline", f"The run's time was up at {clock_time(plan.deadline)}.")
        return None

    def raising_flags(self) -> list[str]:
        """Gives the flags that a resume needs in order to spend as much again."""
        words = []
        for key, name in (("total_usd", "usd"), ("total_tokens", "tokens")):
            most, used = getattr(self._options, key), getattr(self._spent, name)
            if most and used >= most:
                words += [flag_of(key), str(round(used + most, 4))]
        if self._spent.unpriced and 0 < self._options.unpriced_tokens <= self._spent.tokens:
            words += ["--unpriced-tokens", str(self._spent.tokens + self._options.unpriced_tokens)]
        return words


def lift_ceilings(session: Session) -> None:
    """Ends the run's hold on a session, so that a renewal or another client is not bound by it."""
    with contextlib.suppress(CLError, OSError), session:
        lifted = session.totals.without_run_bounds()
        if session.state == "active" and lifted != session.totals:
            session.record("run_bounds_lifted", lifted)
