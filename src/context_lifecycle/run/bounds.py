"""What bounds a whole run: `--until`, `--total-tokens`, `--total-usd` and the daily caps."""

from __future__ import annotations

import contextlib
import operator
import time
from typing import NamedTuple

from context_lifecycle.errors import CLError
from context_lifecycle.guard.budgets import BUDGETS
from context_lifecycle.run.endings import RunEnding
from context_lifecycle.run.plan import Plan
from context_lifecycle.session.journal import Totals
from context_lifecycle.session.state import Session
from context_lifecycle.spend.days import spent_cap


def clock_time(moment: float) -> str:
    is_near = abs(moment - time.time()) < 20 * 3600
    return time.strftime("%H:%M:%S" if is_near else "%a %d %b %H:%M", time.localtime(moment))


class RunUsage(NamedTuple):
    tokens: int = 0
    usd: float = 0.0
    unpriced: int = 0  # the tokens that `usd` leaves out

    def plus(self, before: Totals, after: Totals) -> RunUsage:
        growth = (getattr(after, name) - getattr(before, name) for name in self._fields)
        return RunUsage(*map(operator.add, self, growth))


class RunBounds:
    def __init__(self, plan: Plan, totals: Totals) -> None:
        self._plan, self.deadline = plan, plan.deadline
        self.spent = RunUsage()
        self._charged_up_to = totals

    def begin(self, totals: Totals) -> None:
        """A new session's totals."""
        self._charged_up_to = totals

    def spent_with(self, totals: Totals) -> RunUsage:
        return self.spent.plus(self._charged_up_to, totals)

    def charge(self, totals: Totals) -> None:
        self.spent, self._charged_up_to = self.spent_with(totals), totals

    @property
    def _counts_dollars(self) -> bool:
        return not (self.spent.unpriced and self._plan.options.unpriced_tokens)

    @property
    def most_tokens(self) -> int:
        options = self._plan.options
        limits = (options.total_tokens, 0 if self._counts_dollars else options.unpriced_tokens)
        return min(filter(None, limits), default=0)

    @property
    def most_usd(self) -> float:
        return self._plan.options.total_usd if self._counts_dollars else 0.0

    def ceilings(self) -> dict[str, float]:
        """How far the session's totals may go. The hook then holds its lease to that."""
        totals = self._charged_up_to
        tokens, usd = totals.tokens - self.spent.tokens, totals.usd - self.spent.usd
        in_place_of_usd = self._plan.options.unpriced_tokens if self.most_usd else 0
        return {
            "run_deadline": self.deadline or 0.0,
            "run_tokens": self.most_tokens and tokens + self.most_tokens,
            "run_usd": self.most_usd and usd + self.most_usd,
            "run_unpriced_tokens": in_place_of_usd and max(1, tokens + in_place_of_usd),
        }

    def reached(self, session: Session) -> RunEnding | None:
        deadline = self.deadline
        if self._plan.command.runtime and (capped := spent_cap(session.policy.daily)):
            return RunEnding("budget", capped)
        if self.most_usd and self.spent.unpriced:
            return RunEnding(
                "budget",
                "The model has no price, so --total-usd cannot be kept. Add it under `prices:`.",
            )
        for name, most, used in (
            ("tokens", self.most_tokens, self.spent.tokens),
            ("usd", self.most_usd, self.spent.usd),
        ):
            if most and used >= most:
                spell = BUDGETS[name].spell
                return RunEnding("budget", f"The run allows {spell(most)} and used {spell(used)}.")
        if deadline and time.time() >= deadline:
            return RunEnding("deadline", f"The run's time was up at {clock_time(deadline)}.")
        return None


def lift_ceilings(session: Session) -> None:
    """The run's bounds end with it, so that a renewal or another client is not held by them."""
    with contextlib.suppress(CLError, OSError), session:
        lifted = session.totals.without_run_bounds()
        if session.state == "active" and lifted != session.totals:
            session.record("run_bounds_lifted", lifted)
