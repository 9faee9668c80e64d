"""From a handoff as it is written to the terms that the rules read."""

from __future__ import annotations

from typing import Any

from context_lifecycle.guard.budgets import BUDGETS
from context_lifecycle.guard.terms import Limits, Scope
from context_lifecycle.models.handoff import WorkerHandoff
from context_lifecycle.models.times import parse_failures, parse_minutes, parse_time


def terms_of(
    handoff: WorkerHandoff, *, cap: float = 0, written_at: float = 0.0, root: str = ""
) -> dict[str, Any]:
    """Plain data, for the policy cache. `cap` is the config's most minutes for any lease."""
    scope = Scope(
        **handoff.worker_scope.model_dump(exclude={"allowed_subagents", "repo"}),
        readable_paths=handoff.input_artifacts,
        root=root,
    )
    return {"scope": scope.given(), "limits": _limits(handoff, cap, written_at).given()}


def _limits(handoff: WorkerHandoff, cap: float, written_at: float) -> Limits:
    lease = handoff.lease
    amounts: dict[str, Any] = handoff.amounts
    if cap:
        amounts["minutes"] = min(cap, amounts.get("minutes", cap))
    ceilings = lease.renewed_to or ()
    renewed = {name: n for name, n in ceilings if n not in (None, BUDGETS[name].no_limit)}
    created_at = parse_time(handoff.created_at)
    counts_from_creation = not lease.starts_on_first_use and "minutes" not in renewed
    expires_at = parse_time(handoff.effective_expires_at)
    if expires_at is None and created_at and lease.max_minutes and counts_from_creation:
        expires_at = created_at + lease.max_minutes * 60
    return Limits(
        **amounts | renewed,
        counted_from=min(created_at or written_at, written_at) if counts_from_creation else 0.0,
        expires_at=expires_at,
        escalate_after_minutes=parse_minutes(lease.escalation_required_after),
        escalate_after_failures=parse_failures(lease.escalation_required_after),
    )
