"""A budget as people read it. The status line uses this, so it imports almost nothing."""

from __future__ import annotations

from context_lifecycle.guard import budgets
from context_lifecycle.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.journal.session import Session

LABELS = {
    "minutes": "time",
    "tool_calls": "calls",
    "subagents": "subagents",
    "tokens": "tokens",
    "context_tokens": "context",
}
_LOW_SHARE = 0.8


class Gauge(Record):
    budget: str
    used: float | None  # None: unknown
    limit: float | None  # None: no limit

    @property
    def label(self) -> str:
        return LABELS[self.budget]

    @property
    def share(self) -> float | None:
        if self.used is None or self.limit is None:
            return None
        return min(1.0, self.used / self.limit) if self.limit else 0.0

    @property
    def level(self) -> str:
        share = self.share or 0
        return "spent" if share >= 1 else "low" if share >= _LOW_SHARE else "fine"

    def spell(self, amount: float | None, *, short: bool = False) -> str:
        if amount is None:
            return "unknown"
        if self.budget == "minutes":
            return duration(amount * 60)
        return abbreviated(amount) if short else f"{amount:,.0f}"


def gauges_of(session: Session) -> list[Gauge]:
    """What was not measured is unknown, never zero: no model makes a call without tokens."""
    totals, holder = session.totals, session.holder
    until = totals.at if totals.closed else session.now
    unknown: tuple[str, ...] = ()
    if totals.halted == "journal-lost":
        unknown = tuple(LABELS)
    elif totals.usage_problem or (totals.tool_calls and not totals.tokens):
        unknown = ("tokens", "context_tokens")
    return [
        Gauge(
            budget=budget,
            used=None if budget in unknown else budgets.used(holder, budget, until),
            limit=budgets.limit(holder, budget, session.now),
        )
        for budget in LABELS
    ]


def duration(seconds: float) -> str:
    """The two largest units: `45s`, `12m 5s`, `7h 20m`, `3d 4h`."""
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    day, hour = divmod(hours, 24)
    parts = [(day, "d"), (hour, "h"), (minute, "m"), (second, "s")]
    first = next((at for at, (number, _) in enumerate(parts) if number), 0)
    return " ".join(f"{n}{unit}" for n, unit in parts[first : first + 2] if n) or "0s"


def abbreviated(number: float) -> str:
    """`950`, `2,000`, `12.5k`, `1.2M`."""
    if number < 10_000:
        return f"{number:,.0f}"
    rounded = float(f"{number:.3g}")
    size, suffix = next(unit for unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if rounded >= unit[0])
    return f"{rounded / size:g}{suffix}"
