"""How much of a lease is left, and what state that puts it in."""

from __future__ import annotations

from context_lifecycle.text import count

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    from context_lifecycle.guard.facts import Holder

    State = Literal["active", "wrap_up", "closed"]

# Each budget's key, as `cl status --json` gives it, and its unit.
UNITS = {
    "minutes": "minute",
    "tool_calls": "tool call",
    "subagents": "subagent",
    "tokens": "token",
    "context_tokens": "context token",
}
# The budgets whose end is the lease's end. Spent subagents only stop spawns.
ENDING_RULES = {
    "minutes": "lease-expired",
    "tool_calls": "calls-spent",
    "tokens": "tokens-spent",
    "context_tokens": "context-full",
}
# The other ways into wrap-up, as `Usage.halted` names them.
HALTS = {
    "revoked": "was revoked",
    "denials": "ended after too many calls in a row that did no work",
    "journal-lost": "has lost its journal, so what it used is unknown",
}
# What a worker shares with its issuer: the issuer's own context and troubles are its own.
_INHERITED_ENDINGS = ("revoked", "minutes", "tool_calls", "tokens")


def started_at(holder: Holder, now: float) -> float:
    return max(holder.usage.started_at or now, holder.terms.limits.counted_from)


def deadline(holder: Holder, now: float) -> float | None:
    limits = holder.terms.limits
    by_minutes = None if limits.minutes is None else started_at(holder, now) + limits.minutes * 60
    return min((d for d in (by_minutes, limits.expires_at) if d is not None), default=None)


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


def least_left(holders: tuple[Holder, ...], budget: str, now: float) -> float | None:
    """What a lease can still use, given that its issuers (the later holders) pay too."""
    bound = holders[:1] if budget == "context_tokens" else holders
    return min((n for h in bound if (n := left(h, budget, now)) is not None), default=None)


def describe_left(holders: tuple[Holder, ...], now: float) -> str:
    """Such as `12 minutes, 3 tool calls`; empty when nothing is limited."""
    amounts = {budget: least_left(holders, budget, now) for budget in UNITS}
    return ", ".join(count(n, UNITS[budget]) for budget, n in amounts.items() if n is not None)


def endings(holder: Holder, now: float, *, timed: bool = True, issuer: bool = False) -> list[str]:
    """Why this lease allows no more work: keys of HALTS and of ENDING_RULES."""
    causes = [holder.usage.halted] if holder.usage.halted else []
    causes += [b for b in ENDING_RULES if left(holder, b, now) == 0 and (timed or b != "minutes")]
    return [cause for cause in causes if not issuer or cause in _INHERITED_ENDINGS]


def first_ending(
    lease: Holder, issuers: tuple[Holder, ...], now: float, *, timed: bool = True
) -> tuple[Holder, str] | None:
    for holder in (lease, *issuers):
        for cause in endings(holder, now, timed=timed, issuer=holder is not lease):
            return holder, cause
    return None


def describe_ending(holder: Holder, cause: str, now: float) -> str:
    """The rest of a sentence that begins `This lease`."""
    if cause in HALTS:
        return HALTS[cause]
    most = limit(holder, cause, now) or 0
    if cause == "minutes":
        return f"expired after {count(most, 'minute')}" if most else "has expired"
    return f"allows {count(most, UNITS[cause])} and has used {used(holder, cause, now):,}"


def lease_state(
    lease: Holder, issuers: tuple[Holder, ...], now: float, *, timed: bool = True
) -> State:
    if lease.usage.closed:
        return "closed"
    return "wrap_up" if first_ending(lease, issuers, now, timed=timed) else "active"
