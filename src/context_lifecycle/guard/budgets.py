"""The budgets of a lease: how much of each is left, and what state that puts it in."""

from __future__ import annotations

from context_lifecycle.guard.transitions import HALTS
from context_lifecycle.record import Record
from context_lifecycle.text import count, dollars

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    from context_lifecycle.guard.facts import Holder

    State = Literal["active", "wrap_up", "closed"]


class Budget(Record):
    """Its name is its key in `Limits`, `Usage` and `cl status --json`."""

    name: str
    label: str  # beside its gauge
    unit: str
    help: str
    rule: str = ""  # blocks work once it is spent; a budget without one does not end the lease
    is_whole: bool = True
    no_limit: int = 0  # how a file says so
    adds_up: bool = True  # a worker's use counts for its issuer, and a renewal grants more
    from_transcript: bool = False  # only the host's own account of its usage shows it

    @property
    def field(self) -> str:
        """Its key in a handoff's lease and in a worker."""
        return f"max_{self.name}"

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    def spell(self, amount: float) -> str:
        return dollars(amount) if self.unit == "dollar" else count(amount, self.unit)


_ROWS = (
    Budget(
        name="minutes",
        label="time",
        unit="minute",
        help="Wall-clock time; may be fractional.",
        rule="lease-expired",
        is_whole=False,
    ),
    Budget(
        name="tool_calls",
        label="calls",
        unit="tool call",
        help="Tool calls, subagents' included.",
        rule="calls-spent",
    ),
    Budget(
        name="subagents",
        label="subagents",
        unit="subagent",
        help="Subagents in the whole tree; 0 is none.",
        no_limit=-1,
    ),
    Budget(
        name="tokens",
        label="tokens",
        unit="token",
        help="Tokens in all, subagents' and cache reads included.",
        rule="tokens-spent",
        from_transcript=True,
    ),
    Budget(
        name="context_tokens",
        label="context",
        unit="context token",
        help="The size that the context may reach.",
        rule="context-full",
        adds_up=False,
        from_transcript=True,
    ),
    Budget(
        name="usd",
        label="cost",
        unit="dollar",
        help="Dollars at the API's prices, subagents' included.",
        rule="usd-spent",
        is_whole=False,
        from_transcript=True,
    ),
)
BUDGETS = {budget.name: budget for budget in _ROWS}


def started_at(holder: Holder, now: float) -> float:
    """Tells when the clock would have started, had it never been paused."""
    usage = holder.usage
    return max(usage.started_at or now, holder.terms.limits.counted_from) + usage.paused_seconds


def deadline(holder: Holder, now: float) -> float | None:
    limits = holder.terms.limits
    by_minutes = None if limits.minutes is None else started_at(holder, now) + limits.minutes * 60
    by_date = None if limits.expires_at is None else limits.expires_at + holder.usage.paused_seconds
    return min((d for d in (by_minutes, by_date) if d is not None), default=None)


def used(holder: Holder, budget: str, now: float) -> float:
    if budget == "minutes":
        return max(0.0, now - started_at(holder, now)) / 60
    amount: float = getattr(holder.usage, budget)
    return amount


def limit(holder: Holder, budget: str, now: float) -> float | None:
    if budget == "minutes":
        end = deadline(holder, now)
        return None if end is None else max(0.0, end - started_at(holder, now)) / 60
    amount: float | None = getattr(holder.terms.limits, budget)
    return amount


def left(holder: Holder, budget: str, now: float) -> float | None:
    most = limit(holder, budget, now)
    return None if most is None else max(0, most - used(holder, budget, now))


def measured(holder: Holder, budget: str, now: float) -> float | None:
    """Returns what was used, or None when that is unknown."""
    is_unread = BUDGETS[budget].from_transcript and not holder.usage.tokens
    is_unpriced = budget == "usd" and holder.usage.unpriced
    return None if is_unread or is_unpriced else used(holder, budget, now)


def payers(holders: tuple[Holder, ...], budget: str) -> tuple[Holder, ...]:
    """Picks those of a lease and its issuers (the later holders) that its use is charged to."""
    return holders if BUDGETS[budget].adds_up else holders[:1]


def least_left(holders: tuple[Holder, ...], budget: str, now: float) -> float | None:
    amounts = (left(holder, budget, now) for holder in payers(holders, budget))
    return min((amount for amount in amounts if amount is not None), default=None)


def describe_left(holders: tuple[Holder, ...], now: float) -> str:
    """Says what is left, such as `12 minutes, 3 tool calls`; empty when nothing is limited."""
    amounts = ((budget, least_left(holders, budget.name, now)) for budget in _ROWS)
    return ", ".join(budget.spell(amount) for budget, amount in amounts if amount is not None)


def needs_transcript(holders: tuple[Holder, ...]) -> bool:
    names = [budget.name for budget in _ROWS if budget.from_transcript]
    return any(getattr(holder.terms.limits, name) for holder in holders for name in names)


def endings(holder: Holder, now: float, *, timed: bool = True, issuer: bool = False) -> list[str]:
    """Tells why this lease allows no more work: keys of HALTS and of BUDGETS.

    An issuer's context and troubles are its own, and do not end its workers' leases.
    """
    halted = holder.usage.halted
    return [halted] * bool(halted == "revoked" if issuer else halted) + [
        budget.name
        for budget in _ROWS
        if budget.rule
        and (budget.adds_up or not issuer)
        and (timed or budget.name != "minutes")
        and left(holder, budget.name, now) == 0
    ]


def first_ending(
    lease: Holder, issuers: tuple[Holder, ...], now: float, *, timed: bool = True
) -> tuple[Holder, str] | None:
    for holder in (lease, *issuers):
        for cause in endings(holder, now, timed=timed, issuer=holder is not lease):
            return holder, cause
    return None


def describe_ending(holder: Holder, cause: str, now: float) -> str:
    """Returns the rest of a sentence that begins `This lease`."""
    if cause in HALTS:
        return HALTS[cause]
    most = limit(holder, cause, now) or 0
    if cause == "minutes":
        return f"expired after {count(most, 'minute')}" if most else "has expired"
    budget, spent = BUDGETS[cause], used(holder, cause, now)
    amount = f"{spent:,}" if budget.is_whole else budget.spell(spent)
    return f"allows {budget.spell(most)} and has used {amount}"


def describe_cap(day: Holder) -> str:
    """Tells which of a day's caps is reached, as a sentence; empty while none is."""
    for cause in endings(day, 0):
        return f"The daily cap for all sessions together {describe_ending(day, cause, 0)}."
    return ""


def lease_state(
    lease: Holder, issuers: tuple[Holder, ...], now: float, *, timed: bool = True
) -> State:
    if lease.usage.closed:
        return "closed"
    return "wrap_up" if first_ending(lease, issuers, now, timed=timed) else "active"
