"""What a lease can and cannot mean for a program that has no hooks."""

from __future__ import annotations

import os

from context_lifecycle.errors import Refused
from context_lifecycle.guard import budgets
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.journal.session import Session
from context_lifecycle.lease.requests import LEASE_FIELDS, flag, worker_terms
from context_lifecycle.models.config import CLConfig
from context_lifecycle.models.granted import terms_of
from context_lifecycle.models.handoff import WorkerHandoff
from context_lifecycle.run.target import Target, default_config
from context_lifecycle.store.binding_documents import read_binding_documents
from context_lifecycle.store.paths import SessionPaths
from context_lifecycle.text import count

_COUNTED = ("tool_calls", "subagents", "tokens", "context_tokens")


def check_hookless(name: str, target: Target) -> str:
    """Refuse terms that only hooks can enforce. Returns a remark on any backstop that lapses."""
    terms, asked = target.terms, target.request.budgets
    limits = {b: n for b in _COUNTED if (n := _limit(terms, b)) is not None}
    session = None if target.request.worker else target.session
    lapsed = [
        b for b in limits if b not in asked and _is_backstop(b, terms, session, target.config)
    ]
    refused = [flag(b) if b in asked else LEASE_FIELDS[b] for b in limits if b not in lapsed]
    scope = terms.worker_scope
    refused += [field for field in ("allowed_tools", "restrict_reads") if getattr(scope, field)]
    if refused:
        raise Refused(
            f"{name} has no hooks, so `cl` cannot enforce {', '.join(refused)} on it.",
            "bound it with --minutes and paths alone, or name `claude` or `codex` as the program.",
        )
    is_scoped = scope.allowed_paths or scope.forbidden_paths or scope.mutation_policy == "read_only"
    if is_scoped and not checkout_of(os.getcwd()):
        raise Refused(
            f"{name} has no hooks, so its scope is checked from Git, and this is no repository.",
            "run `git init`, or drop the scope.",
        )
    backstops = " and ".join(count(limits[b], budgets.UNITS[b]) for b in lapsed)
    return backstops and f"{name} has no hooks, so the default limits of {backstops} do not apply."


def _limit(terms: WorkerHandoff, budget: str) -> float | None:
    limit: float | None = terms_of(terms)["limits"].get(budget)
    return limit


def _default_limit(config: CLConfig, budget: str) -> float | None:
    return _limit(worker_terms(config, config.default_worker), budget)


def _is_backstop(
    budget: str, terms: WorkerHandoff, session: Session | None, config: CLConfig
) -> bool:
    """Whether a limit is only the default worker's guard against runaways, or what is left of it.

    One that is tighter than the default preset's was chosen by somebody.
    """
    limit, shipped = _limit(terms, budget) or 0, _default_limit(default_config(), budget)
    if shipped is None:
        return False
    if session and session.issuers:
        issuer = session.issuers[0]
        left = budgets.least_left(session.holders[1:], budget, session.now)
        above = Session(issuer.paths).read()
        is_inherited = left is not None and limit >= left
        return is_inherited and _is_backstop(budget, _terms(above), above, config)
    if session and (earlier := read_binding_documents(session.paths).record.resumed_from):
        before = Session(SessionPaths(session.paths.anchor, earlier)).read()
        if before.issuers and _limit(_terms(before), budget) == limit:
            return _is_backstop(budget, terms, before, config)
    return limit == _default_limit(config, budget) and limit >= shipped


def _terms(session: Session) -> WorkerHandoff:
    return read_binding_documents(session.paths).handoff
