"""A session's standing as plain data, for `cl status`, `cl session list` and the report."""

from __future__ import annotations

from typing import Any

from context_lifecycle.checkpoint import latest
from context_lifecycle.guard import budgets
from context_lifecycle.guard.lease_rules import CLOSINGS
from context_lifecycle.guard.risk import measured_flags
from context_lifecycle.journal.directory import successors
from context_lifecycle.journal.session import Session
from context_lifecycle.store.binding_documents import read_binding_documents
from context_lifecycle.text import timestamp


def _rounded(amount: float | None) -> float | None:
    return None if amount is None else round(amount, 3)


def status_of(session: Session) -> dict[str, Any]:
    """The session must have been read. A token count that cannot be read is None, never zero."""
    paths = session.paths
    if session.totals.halted == "journal-lost" and successors(paths.anchor, paths.session_id):
        session.totals = session.totals.replace(halted="", closed="resumed")  # in another clone
    totals, holder = session.totals, session.holder
    found = read_binding_documents(session.paths)
    checkpoint = latest.latest_checkpoint(session, found)
    until = totals.at if totals.closed else session.now
    usage = {budget: _rounded(budgets.used(holder, budget, until)) for budget in budgets.UNITS}
    if totals.usage_problem:
        usage |= {"tokens": None, "context_tokens": None}
    closing = f"Closed: {CLOSINGS.get(totals.closed, totals.closed)}." if totals.closed else ""
    client = (
        "running"
        if session.has_running_client
        else "idle"
        if totals.idle or totals.client
        else "none"
    )
    flags = [*session.policy.risk_flags, *measured_flags(holder, session.policy.risk, until)]
    problems = (
        session.policy.problem,
        totals.usage_problem and f"Tokens cannot be counted: {totals.usage_problem}.",
        session.policy.config_is_gone and "The config is gone; the session keeps its terms.",
    )
    return {
        "session_id": session.paths.session_id,
        "anchor": session.paths.anchor,
        "state": session.state,
        "reason": " ".join(filter(None, [session.ending, closing])),
        "usage": usage,
        "limits": {b: _rounded(budgets.limit(holder, b, session.now)) for b in budgets.UNITS},
        "cache_read_tokens": totals.cache_read_tokens,
        "task": latest.task_of(session, found, checkpoint)
        or (checkpoint.task if checkpoint else ""),
        "worker": found.handoff.target_worker_id,
        "mode": session.policy.guard.mode,
        "runtime": totals.runtime,
        "client": client,
        "archived": session.paths.is_archived,
        "resumed_from": found.record.resumed_from,
        "issuers": found.record.issuers,
        "last_active": timestamp(totals.at) if totals.at else found.record.created_at,
        "unsaved_calls": totals.unsaved,
        "context_risk": list(dict.fromkeys(flags)),
        "checkpoint_id": checkpoint.checkpoint_id if checkpoint else None,
        "summary": checkpoint.operator_summary if checkpoint else "",
        "done": bool(checkpoint and checkpoint.done),
        "problems": [problem for problem in problems if problem],
    }
