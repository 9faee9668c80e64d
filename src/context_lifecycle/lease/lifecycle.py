"""What a person can do to an open session's lease: renew it, revoke it, or end it."""

from __future__ import annotations

import os
import shutil
from dataclasses import replace

from context_lifecycle.checkpoint import saving
from context_lifecycle.errors import InvalidFile, Refused
from context_lifecycle.guard import budgets
from context_lifecycle.io.files import write_atomic
from context_lifecycle.journal import directory
from context_lifecycle.journal.session import Session
from context_lifecycle.journal.summary import refresh_summary
from context_lifecycle.lease.attenuation import attenuate
from context_lifecycle.lease.requests import LEASE_FIELDS, LeaseRequest, overlaid, worker_terms
from context_lifecycle.memory.distill.queue import enqueue
from context_lifecycle.models.handoff import Renewal, WorkerHandoff
from context_lifecycle.models.times import parse_time
from context_lifecycle.store import documents
from context_lifecycle.store.binding_documents import BindingDocuments, read_binding_documents
from context_lifecycle.store.paths import SessionPaths, context_dir, new_id
from context_lifecycle.text import timestamp


def renew(session: Session, request: LeaseRequest) -> None:
    """Grant that much more from now. With no amounts given, the original ones are granted again."""
    paths = session.paths
    if later := directory.successors(paths.anchor, paths.session_id):
        raise Refused(
            f"{paths.session_id} was resumed as {later[0]}, so it cannot be reopened.",
            f"run `cl lease renew --session {later[0]}`.",
        )
    if paths.is_archived:
        live = f"{context_dir(paths.anchor)}/sessions/{paths.session_id}"
        if os.path.isdir(live):  # a part that Git left behind
            shutil.copytree(live, paths.archive, dirs_exist_ok=True)
            shutil.rmtree(live)
        os.renames(paths.archive, live)
        session.paths = paths = SessionPaths(paths.anchor, paths.session_id)
    with session:
        found = read_binding_documents(paths)
        if found.problem:
            raise InvalidFile(found.problem)
        handoff = _renewed_handoff(session, found, request)
        saving.make_durable(session)
        documents.save(f"{paths.handoffs}/{handoff.handoff_id}.yaml", handoff)
        reopened = session.totals.replace(
            halted="",
            closed="",
            denials=0,
            uncharged=0,
            refusals=0,
            batch_refusals=0,
            wrap_up_calls=0,
            told=tuple(key for key in session.totals.told if not key.startswith("low:")),
        )
        session.record("renewed", reopened)


def _renewed_handoff(
    session: Session, found: BindingDocuments, request: LeaseRequest
) -> WorkerHandoff:
    """The original `max_*` stay, for a later resume; the raised ceilings go under `renewed_to`."""
    now, anchor, current = session.now, session.paths.anchor, found.handoff
    base = worker_terms(found.config, request.worker) if request.worker else current
    lasting = replace(request, minutes=None, tool_calls=None, subagents=None, tokens=None)
    handoff = overlaid(base, lasting, anchor)
    handoff.task_description = handoff.task_description or current.task_description
    grants = request.budgets or original_amounts(base, found.config.loop.max_cycle_minutes)
    grants.pop("context_tokens", None)
    if session.issuers and request:
        asked = overlaid(WorkerHandoff(), request, anchor)
        attenuate(asked, session.holders[1:], now)
    ceilings = (base.lease.renewed_to or Renewal()).model_dump()
    for budget, amount in grants.items():
        since_start = (now - (session.totals.started_at or now)) / 60
        used = since_start if budget == "minutes" else budgets.used(session.holder, budget, now)
        ceilings[budget] = used + amount if amount >= 0 else None
    if request.subagents == -1:
        handoff.lease.max_subagents = handoff.worker_scope.allowed_subagents = -1
    deadline = budgets.deadline(session.holder, now)
    if "minutes" in grants:
        deadline = now + grants["minutes"] * 60
    handoff.lease.renewed_to = Renewal.model_validate(ceilings)
    handoff.lease.expires_at, handoff.expires_at = timestamp(deadline) if deadline else "", ""
    handoff.handoff_id, handoff.session_id = new_id("handoff", now), session.paths.session_id
    handoff.created_at = timestamp(max(now, (parse_time(current.created_at) or 0) + 0.002))
    return handoff


def original_amounts(handoff: WorkerHandoff, cap: float = 0) -> dict[str, float]:
    """How much of each limited budget a handoff first granted."""
    amounts = {budget: getattr(handoff.lease, field) for budget, field in LEASE_FIELDS.items()}
    counts = (handoff.lease.max_subagents, handoff.worker_scope.allowed_subagents)
    amounts["subagents"] = min((n for n in counts if n >= 0), default=0)
    amounts["minutes"] = min((m for m in (handoff.granted_minutes, cap) if m), default=0)
    return {budget: amount for budget, amount in amounts.items() if amount}


def revoke(session: Session) -> None:
    """Workers read their issuers' totals on every call, so this revokes them too."""
    with session:
        session.record("revoked", session.totals.replace(halted="revoked"))


def wind_down(session: Session, *, at_least_one: bool = False) -> None:
    """What is owed when a session's client has gone, however it went."""
    saving.settle(session, at_least_one=at_least_one)
    if session.totals.tool_calls:
        refresh_summary(session)
        enqueue(session)


def end(session: Session, *, archive: bool) -> None:
    """Close a session, keeping its work resumable."""
    wind_down(session)
    paths = session.paths
    with session:
        cause = "resumed" if session.totals.closed == "resumed" else "ended"
        session.record("closed", session.totals.replace(closed=cause, idle=True), cause="ended")
        if archive and os.path.isdir(paths.root) and not os.path.exists(paths.archive):
            # Were `sessions/` left empty, Git would take the move for a rename of that folder, and
            # another clone's new sessions would conflict with it.
            write_atomic(f"{os.path.dirname(paths.root)}/.gitkeep", "")
            os.makedirs(os.path.dirname(paths.archive), exist_ok=True)
            os.rename(paths.root, paths.archive)
