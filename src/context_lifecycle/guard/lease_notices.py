"""The warnings that a lease's terms make. Each is given once."""

from __future__ import annotations

from context_lifecycle.guard import budgets
from context_lifecycle.guard.lease_rules import way_out
from context_lifecycle.guard.verdict import Finding
from context_lifecycle.guard.wrap_up import CHECKPOINT
from context_lifecycle.text import count

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.guard.facts import Facts, Holder

NOTICE_SHARE = 0.8
_SAVE_SOON = f"Finish the step in hand, and save your progress with {CHECKPOINT}."


def budget_low(facts: Facts) -> Finding | None:
    """Counts the call being judged, so the call that reaches 80% brings the notice."""
    usage = facts.lease.usage
    if facts.subagent or facts.already_charged:
        return None
    spawns = facts.action.kind == "spawn"
    holders = tuple(
        holder.replace(
            usage=holder.usage.replace(
                tool_calls=holder.usage.tool_calls + 1, subagents=holder.usage.subagents + spawns
            )
        )
        for holder in facts.holders
    )
    low = [
        key
        for budget in budgets.BUDGETS
        for holder in budgets.payers(holders, budget)
        if (key := f"low:{budget}") not in usage.told
        and (budget != "minutes" or facts.guard.enforce_lease)
        and _is_low(holder, budget, facts.now)
    ]
    if not low:
        return None
    return Finding(
        rule="budget-low",
        problem=f"This lease is running low. Left: {budgets.describe_left(holders, facts.now)}.",
        fix=_SAVE_SOON,
        blocks=False,
        once=" ".join(low),
    )


def day_low(facts: Facts) -> Finding | None:
    day = facts.day
    if not day or facts.subagent or (key := f"low:{day.name}") in facts.lease.usage.told:
        return None
    if not any(_is_low(day, budget, facts.now) for budget in budgets.BUDGETS):
        return None
    return Finding(
        rule="day-low",
        problem=f"The daily cap is near. Left: {budgets.describe_left((day,), facts.now)}.",
        fix=_SAVE_SOON,
        blocks=False,
        once=key,
    )


def _is_low(holder: Holder, budget: str, now: float) -> bool:
    """Measured against the last grant, and not against all that came before it."""
    most, before = (
        budgets.limit(holder, budget, now),
        (holder.usage.renewed_at or {}).get(budget, 0),
    )
    if not most:
        return False
    return budgets.used(holder, budget, now) - before >= (most - before) * NOTICE_SHARE


def escalation_due(facts: Facts) -> Finding | None:
    holder = facts.holders[0]
    if "escalate" in holder.usage.told or (facts.subagent and not facts.subagent.worker):
        return None
    limits = holder.terms.limits
    measures = (
        (limits.escalate_after_minutes, budgets.used(holder, "minutes", facts.now), "minute"),
        (limits.escalate_after_failures, holder.usage.failures, "failure"),
    )
    for threshold, reached, unit in measures:
        if threshold and reached >= threshold:
            return Finding(
                rule="escalate",
                problem=f"Your terms say to escalate and hand back after {count(threshold, unit)}.",
                fix=way_out(facts),
                blocks=False,
                once="escalate",
            )
    return None


LEASE_NOTICES = (budget_low, day_low, escalation_due)
