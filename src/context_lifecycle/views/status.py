"""A session's standing as plain data, for `cl status`, `cl session list` and the report."""

from __future__ import annotations

from typing import Any

from context_lifecycle.guard import transitions
from context_lifecycle.guard.pre_tool_use import measured_flags
from context_lifecycle.session.lineage import SessionIndex
from context_lifecycle.session.standing import Standing
from context_lifecycle.session.state import Session
from context_lifecycle.text import timestamp
from context_lifecycle.views.document_facts import description_of
from context_lifecycle.views.gauges import standing_gauges


def _rounded(amount: float | None) -> float | None:
    return None if amount is None else round(amount, 6)


def status_of(session: Session, index: SessionIndex | None = None) -> dict[str, Any]:
    """The session must have been read. An amount that is unknown is None, never zero."""
    paths, standing, described = session.paths, Standing.of(session), description_of(session)
    index = index or SessionIndex(paths.anchor)
    if not standing.has_journal and index.successors(paths.session_id):
        session.totals = transitions.after(session.totals, "resume")  # in another clone
    totals, gauges = session.totals, standing_gauges(standing)
    closing = transitions.CLOSINGS.get(totals.closed, totals.closed)
    ending = session.ending if standing.has_journal or not closing else ""
    until = totals.at if totals.closed else session.now
    flags = [
        *session.policy.risk_flags,
        *measured_flags(session.holder, session.policy.risk, until),
    ]
    problems = (
        session.policy.problem,
        totals.usage_problem and f"Tokens cannot be counted: {totals.usage_problem}.",
        *session.policy.cautions,
    )
    has_had_client = "idle" if totals.idle or totals.client else "none"
    return {
        "session_id": paths.session_id,
        "anchor": paths.anchor,
        "state": session.state,
        "reason": " ".join(filter(None, [ending, closing and f"Closed: {closing}."])),
        "usage": {name: _rounded(gauge.used) for name, gauge in gauges.items()},
        "limits": {name: _rounded(gauge.limit) for name, gauge in gauges.items()},
        "cache_read_tokens": totals.cache_read_tokens if standing.has_journal else None,
        "task": described.task,
        "worker": described.worker,
        "mode": session.policy.guard.mode,
        "runtime": totals.runtime,
        "client": "running" if standing.has_running_client else has_had_client,
        "archived": paths.is_archived,
        "resumed_from": described.resumed_from,
        "issuers": described.issuers,
        "last_active": timestamp(standing.last_active) if standing.last_active else "",
        "unsaved_calls": totals.unsaved,
        "context_risk": list(dict.fromkeys(flags)),
        "checkpoint_id": described.checkpoint_id,
        "summary": described.summary,
        "done": standing.is_done,
        "problems": [problem for problem in problems if problem],
    }
