"""What sessions and runs cost, when an amount may be unknown or an estimate, and their disk use."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from context_lifecycle.config.paths import RunPaths, SessionPaths
from context_lifecycle.guard import budgets
from context_lifecycle.guard.facts import Holder
from context_lifecycle.io.files import read_state, write_state
from context_lifecycle.record import Record
from context_lifecycle.session.standing import Standing
from context_lifecycle.text import dollars
from context_lifecycle.views.gauges import abbreviated, known_amount

if TYPE_CHECKING:
    from context_lifecycle.models.run import RunRecord, Spending

_QUICK_SECONDS = 0.01
_SIZE_KEPT_SECONDS = 3_600


class Cost(Record):
    """An amount that is None is unknown."""

    usd: float | None = None
    tokens: float | None = None
    is_estimate: bool = False
    lacks_usd: bool = False  # some of the work is not in `usd`
    lacks_tokens: bool = False

    @property
    def in_dollars(self) -> str:
        if self.usd is None:
            return "unknown"
        return "~" * self.is_estimate + dollars(self.usd) + "+" * self.lacks_usd

    @property
    def in_tokens(self) -> str:
        return (
            "unknown" if self.tokens is None else abbreviated(self.tokens) + "+" * self.lacks_tokens
        )

    def __str__(self) -> str:
        if not self.tokens:
            return "unknown" if self.tokens is None else "nothing"
        tokens = f"{'at least ' * self.lacks_tokens}{abbreviated(self.tokens)} tokens"
        if self.usd is None:
            return f"{tokens}, at an unknown price"
        amount = (
            "at least " * self.lacks_usd + dollars(self.usd) + " (an estimate)" * self.is_estimate
        )
        return f"{amount} at the API's prices, {tokens}"


def amount_used(standing: Standing, budget: str) -> float | None:
    """Reads the amount from the journal, else from the last checkpoint. It loads no policy."""
    if standing.totals and standing.has_journal:
        return budgets.measured(Holder(usage=standing.totals), budget, standing.last_active)
    return known_amount(budgets.BUDGETS[budget], standing.saved.usage or {})


def cost_of(standing: Standing) -> Cost:
    totals = standing.totals
    has_run = standing.saved.at if not (totals and standing.has_journal) else totals.runtime
    if not has_run and not (totals and totals.tool_calls):
        return Cost(usd=0, tokens=0)
    return Cost(
        usd=amount_used(standing, "usd"),
        tokens=amount_used(standing, "tokens"),
        is_estimate=totals.is_estimate
        if totals and standing.has_journal
        else standing.saved.is_estimate,
    )


def part_cost(run: RunRecord, part: Spending) -> Cost:
    """Returns what a cycle or a review cost. Until it has ended, only its session knows."""
    if part.session_id and not part.ended_at:
        return cost_of(Standing(SessionPaths(run.anchor, part.session_id)))
    return Cost(usd=part.usd, tokens=part.tokens, is_estimate=run.is_estimate)


def run_cost(run: RunRecord) -> Cost:
    return total([part_cost(run, part) for part in (*run.cycles, *run.reviews)])


def copy_bytes(run: RunRecord) -> int:
    """Returns the room that removing the run's working copy would free.

    A copy that is slow to measure is measured once an hour, and again after each cycle.
    """
    if not (run.worktree and os.path.isdir(run.worktree)):
        return 0
    file, began = RunPaths(run.anchor, run.name).copy_size, time.time()
    key = [run.ended_at, len(run.cycles), began // _SIZE_KEPT_SECONDS]
    if (known := read_state(file)).get("key") == key:
        return int(known["bytes"])
    taken = 0
    for folder, _, names in os.walk(run.worktree):
        for name in names:
            with contextlib.suppress(OSError):
                found = os.lstat(f"{folder}/{name}")
                taken += found.st_blocks * 512 if found.st_nlink == 1 else 0
    if time.time() - began > _QUICK_SECONDS:
        with contextlib.suppress(OSError):
            write_state(file, {"key": key, "bytes": taken})
    return taken


def total(costs: Sequence[Cost]) -> Cost:
    usd, lacks_usd = known_sum(cost.usd for cost in costs)
    tokens, lacks_tokens = known_sum(cost.tokens for cost in costs)
    is_estimate = any(cost.is_estimate for cost in costs)
    lacks_usd |= any(cost.lacks_usd for cost in costs)
    lacks_tokens |= any(cost.lacks_tokens for cost in costs)
    return Cost(
        usd=usd,
        tokens=tokens,
        is_estimate=is_estimate,
        lacks_usd=lacks_usd,
        lacks_tokens=lacks_tokens,
    )


def known_sum(amounts: Iterable[float | None]) -> tuple[float | None, bool]:
    """Adds up the known amounts, and says whether any is unknown. Zero plus unknown is unknown."""
    listed = list(amounts)
    known, is_partial = sum(filter(None, listed)), None in listed
    return (None, False) if is_partial and not known else (known, is_partial)
