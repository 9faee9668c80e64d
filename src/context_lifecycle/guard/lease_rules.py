"""The rules and the warnings that a lease's terms make. Scope and the guards are in `safety/`."""

from __future__ import annotations

from context_lifecycle.guard import budgets
from context_lifecycle.guard.transitions import CLOSINGS
from context_lifecycle.guard.verdict import Finding
from context_lifecycle.guard.wrap_up import CHECKPOINT
from context_lifecycle.text import count

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.guard.facts import Facts, Holder


_HAND_BACK = "Make no more calls: reply now with what you have found and what is left."
OVER_LIMIT = Finding(
    rule="subagents-spent",
    problem="This subagent was started past the lease's subagent limit.",
    fix=_HAND_BACK,
)
_LOADS_TOOLS = "ToolSearch"  # without it, a deferred tool in `allowed_tools` could not be called

NOTICE_SHARE = 0.8
_SAVE_SOON = f"Finish the step in hand, then run {CHECKPOINT}, which costs no call."


def way_out(facts: Facts) -> str:
    if facts.subagent:
        return _HAND_BACK
    return f"Run {CHECKPOINT} as a command of its own, with plain quoted text, then stop."


def lease_closed(facts: Facts) -> Finding | None:
    cause = facts.lease.usage.closed
    if not cause:
        return None
    reopen = "" if cause == "resumed" else " The user can reopen it with `cl lease renew`."
    problem = f"This session is closed: {CLOSINGS.get(cause, cause)}."
    return Finding(rule="lease-closed", problem=problem, fix="Stop now." + reopen)


def lease_ended(facts: Facts) -> Finding | None:
    if facts.already_charged:
        return None
    timed = facts.guard.enforce_lease
    worker = facts.subagent.worker if facts.subagent else None
    ending = budgets.first_ending(facts.lease, facts.issuers, facts.now, timed=timed)
    if worker and not ending:
        ending = budgets.first_ending(worker, (), facts.now, timed=timed)
    if not ending:
        return None
    holder, cause = ending
    own = holder is facts.lease or holder is worker
    subject = "This lease" if own else f"The lease of {holder.name}, which issued this one,"
    cap = budgets.describe_cap(facts.day) if facts.day else ""
    return Finding(
        rule=budgets.BUDGETS[cause].rule if cause in budgets.BUDGETS else f"lease-{cause}",
        problem=f"{subject} {budgets.describe_ending(holder, cause, facts.now)}. {cap}".strip(),
        fix=way_out(facts),
    )


def policy_broken(facts: Facts) -> Finding | None:
    if not facts.policy_problem:
        return None
    return Finding(
        rule="policy-broken",
        problem=f"No work can be judged until a policy file is mended. {facts.policy_problem}\n",
        fix=f"Tell the user that; `cl check` shows it too. {way_out(facts)}",
    )


def sandbox_missing(facts: Facts) -> Finding | None:
    if not facts.is_unfenced or not any(scope.sandbox for scope in facts.scopes):
        return None
    return Finding(
        rule="sandbox-missing",
        problem="This lease requires the sandbox, and this client was not started inside it.",
        fix="Stop, and ask the user to start it with `cl run --resume --sandbox -- COMMAND`.",
    )


def usage_unknown(facts: Facts) -> Finding | None:
    if not facts.usage_problem or not budgets.needs_transcript(facts.payers):
        return None
    problem = f"Tokens or dollars are limited, but they cannot be counted: {facts.usage_problem}."
    return Finding(rule="usage-unknown", problem=problem, fix=f"Tell the user. {way_out(facts)}")


def price_unknown(facts: Facts) -> Finding | None:
    if not facts.unpriced_model or not any(h.terms.limits.usd for h in facts.payers):
        return None
    return Finding(
        rule="price-unknown",
        problem=f"Dollars are limited, but the model {facts.unpriced_model} has no known price.",
        fix=f"Tell the user to add it under `prices:` in the config. {way_out(facts)}",
    )


def day_unknown(facts: Facts) -> Finding | None:
    if not facts.day_problem:
        return None
    problem = f"The daily cap cannot be checked. {facts.day_problem}\n"
    return Finding(rule="day-unknown", problem=problem, fix=f"Tell the user. {way_out(facts)}")


def capsule_required(facts: Facts) -> Finding | None:
    if not facts.guard.require_capsule or not facts.capsule_problem:
        return None
    return Finding(
        rule="capsule-required",
        problem=f"Work here needs a capsule, and {facts.capsule_problem}.",
        fix='Run `cl checkpoint --summary "what you are about to do"`, which writes one; '
        "then go on.",
    )


def tool_not_allowed(facts: Facts) -> Finding | None:
    action = facts.action
    for scope in facts.scopes:
        if not scope.allowed_tools or action.tool == _LOADS_TOOLS:
            continue
        from fnmatch import fnmatchcase

        names = [name.lower() for name in (action.tool, *action.aliases)]
        if not any(fnmatchcase(n, entry.lower()) for n in names for entry in scope.allowed_tools):
            return Finding(
                rule="tool-not-allowed",
                problem=f"This lease does not allow the {action.tool} tool.",
                fix=f"Use {', '.join(scope.allowed_tools)}, or tell the user what you need.",
            )
    return None


def subagents_spent(facts: Facts) -> Finding | None:
    if facts.subagent and not facts.subagent.admitted:
        return OVER_LIMIT
    if facts.action.kind not in ("spawn", "launcher") or facts.already_charged:
        return None
    fix = "Do the work yourself."
    if facts.subagent and facts.subagent.worker:
        problem = "A subagent that runs as a worker may not start others."
        return Finding(rule="worker-cannot-spawn", problem=problem, fix=fix)
    for holder in facts.holders:
        if budgets.left(holder, "subagents", facts.now) == 0:
            most = holder.terms.limits.subagents or 0
            spent = f"{count(most, 'subagent')} and has none left" if most else "no subagents"
            return Finding(rule="subagents-spent", problem=f"This lease allows {spent}.", fix=fix)
    return None


def subagent_checkpoint(facts: Facts) -> Finding | None:
    """Only the hook knows that a subagent is speaking, so the hook must be the one that saves."""
    runs = (program.argv for program in facts.action.programs)
    if not facts.subagent or not any(_is_checkpoint(argv) for argv in runs):
        return None
    problem = "A subagent's checkpoint must be a command of its own, with plain quoted text."
    return Finding(rule="subagent-checkpoint", problem=problem, fix=f"Run {CHECKPOINT} alone.")


def _is_checkpoint(argv: tuple[str, ...]) -> bool:
    before = argv[argv.index("checkpoint") - 1] if "checkpoint" in argv[1:4] else ""
    return before.rpartition("/")[2] in ("cl", "context_lifecycle")


# In the order in which their blocks are reported.
LEASE_RULES = (
    lease_closed,
    policy_broken,
    lease_ended,
    sandbox_missing,
    usage_unknown,
    price_unknown,
    day_unknown,
    subagents_spent,
    capsule_required,
    tool_not_allowed,
    subagent_checkpoint,
)


# The warnings. Each is given once.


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
    """Compares what is left with the last grant, and not with all that came before it."""
    most, before = (
        budgets.limit(holder, budget, now),
        (holder.usage.renewed_at or {}).get(budget, 0),
    )
    if not most:
        return False
    used = budgets.used(holder, budget, now)
    # With a small lease, 80% would be reached by the last call, when it is too late to wrap up.
    is_last_chance = budget == "tool_calls" and most - used <= 1
    return is_last_chance or used - before >= (most - before) * NOTICE_SHARE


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
