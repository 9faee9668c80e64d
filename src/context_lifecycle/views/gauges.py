"""A budget as people read it. The status line uses this, so it imports almost nothing."""

from __future__ import annotations

import time

from context_lifecycle.guard import budgets
from context_lifecycle.record import Record
from context_lifecycle.text import dollars

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from context_lifecycle.guard.budgets import Budget
    from context_lifecycle.models.run import RunRecord
    from context_lifecycle.session.standing import Standing
    from context_lifecycle.session.state import Session

_LOW_SHARE = 0.8


class Gauge(Record):
    budget: Budget
    used: float | None  # None: unknown
    limit: float | None  # None: no limit
    is_estimate: bool = False

    @property
    def label(self) -> str:
        return self.budget.label

    @property
    def share(self) -> float | None:
        if self.used is None or self.limit is None:
            return None
        return min(1.0, self.used / self.limit) if self.limit else 0.0

    @property
    def level(self) -> str:
        share = self.share or 0
        return "spent" if share >= 1 else "low" if share >= _LOW_SHARE else "fine"

    def spell(self, amount: float, *, short: bool = False) -> str:
        return figure(self.budget, amount, short=short)

    def spell_used(self, *, short: bool = False, unknown: str = "unknown") -> str:
        if self.used is None:
            return unknown
        return "~" * self.is_estimate + self.spell(self.used, short=short)


def figure(budget: Budget, amount: float, *, short: bool = False) -> str:
    """Returns an amount to stand beside its budget's label."""
    if budget.unit == "minute":
        return duration(amount * 60)
    if budget.unit == "dollar":
        return dollars(amount)
    return abbreviated(amount) if short else f"{amount:,.0f}"


def gauges_of(
    session: Session, until: float, recorded: Mapping[str, float] | None = None
) -> dict[str, Gauge]:
    """`recorded` is a checkpoint's usage, which stands in for a journal that is not here."""
    return {
        name: Gauge(
            budget=budget,
            used=_used(session, budget, until, recorded or {}),
            limit=budgets.limit(session.holder, name, session.now),
            is_estimate=budget.unit == "dollar" and session.totals.is_estimate,
        )
        for name, budget in budgets.BUDGETS.items()
    }


def _used(
    session: Session, budget: Budget, until: float, recorded: Mapping[str, float]
) -> float | None:
    totals = session.totals
    if totals.halted == "journal-lost":
        return known_amount(budget, recorded)
    if budget.from_transcript and totals.usage_problem:
        return None
    has_begun = totals.tool_calls or totals.idle or totals.tokens or totals.runtime == "process"
    return (budgets.measured if has_begun else budgets.used)(session.holder, budget.name, until)


def known_amount(budget: Budget, recorded: Mapping[str, float]) -> float | None:
    """The first release's checkpoints hold 0 for tokens that could not be read."""
    return (
        None if budget.from_transcript and not recorded.get("tokens") else recorded.get(budget.name)
    )


def standing_gauges(standing: Standing) -> dict[str, Gauge]:
    """The clock runs while the lease can still be used; after that it shows how long work took."""
    session = standing.session
    until = session.now if session.state == "active" else standing.judged_at
    return gauges_of(session, until, None if standing.has_journal else standing.saved.usage)


def duration(seconds: float) -> str:
    """Returns the two largest units: `45s`, `12m 5s`, `7h 20m`, `3d 4h`."""
    minutes, second = divmod(max(0, round(seconds)), 60)
    hours, minute = divmod(minutes, 60)
    day, hour = divmod(hours, 24)
    parts = [(day, "d"), (hour, "h"), (minute, "m"), (second, "s")]
    first = next((at for at, (number, _) in enumerate(parts) if number), 0)
    return " ".join(f"{n}{unit}" for n, unit in parts[first : first + 2] if n) or "0s"


def moment(stamp: str) -> float:
    """Returns a record's time in seconds since the epoch, or 0 if it has none."""
    from datetime import datetime

    try:
        return datetime.fromisoformat(stamp).timestamp()
    except ValueError:
        return 0.0


def clock_time(at: float) -> str:
    is_near = abs(at - time.time()) < 20 * 3600
    return time.strftime("%H:%M:%S" if is_near else "%a %d %b %H:%M", time.localtime(at))


def windows_use(run: RunRecord) -> str:
    """Describes the windows, as in `claude 5-hour: 82% used, resets 05:00:00`."""
    return "; ".join(
        f"{window.runtime} {window.name}: {window.percent:.0f}% used"
        + (f", resets {clock_time(moment(window.resets_at))}" if window.resets_at else "")
        for window in run.windows
    )


def size(taken: int) -> str:
    """Spells bytes as `12 kB`, `4.5 MB` or `1.2 GB`."""
    unit, name = next(u for u in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1, "B")) if taken >= u[0])
    return f"{float(f'{taken / unit:.3g}'):g} {name}"


def abbreviated(number: float) -> str:
    """Spells a number as `950`, `2,000`, `12.5k` or `1.2M`."""
    if number < 10_000:
        return f"{number:,.0f}"
    rounded = float(f"{number:.3g}")
    size, suffix = next(unit for unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if rounded >= unit[0])
    return f"{rounded / size:g}{suffix}"
