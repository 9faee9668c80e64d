"""What a person can do to an open session's lease: renew it, revoke it, or end it."""

from __future__ import annotations

import contextlib
import os
import shutil
from dataclasses import replace

from context_lifecycle.changes import triggers
from context_lifecycle.config import documents
from context_lifecycle.config.binding_documents import (
    discard_spares,
    read_binding_documents,
    save_spares,
)
from context_lifecycle.config.narrowing import held_bounds, start_from, within_held_terms
from context_lifecycle.config.paths import SessionPaths, new_id
from context_lifecycle.errors import CLError, InvalidFile, Refused
from context_lifecycle.guard import budgets
from context_lifecycle.guard.facts import Holder
from context_lifecycle.io.files import write_atomic
from context_lifecycle.lifecycle.automatic import save_unsaved_work
from context_lifecycle.lifecycle.requests import LeaseRequest, attenuate, overlaid, worker_terms
from context_lifecycle.lifecycle.writing import make_durable
from context_lifecycle.memory.learning import note_session_end
from context_lifecycle.models.base import parse_time
from context_lifecycle.models.handoff import Renewal, WorkerHandoff
from context_lifecycle.session import directory
from context_lifecycle.session.runs import is_under_way, run_of
from context_lifecycle.session.state import Session
from context_lifecycle.session.summary import refresh_summary
from context_lifecycle.spend.counting import count_last_usage
from context_lifecycle.text import timestamp


def renew(session: Session, request: LeaseRequest) -> None:
    """Grants that much more from now. With no amounts, it grants the original ones again.

    Bounds that the agent's commands would have widened stay, unless accepting the files is the
    only thing that the renewal can be for: it has no flags, and the lease has not run out.
    """
    _refuse_if_resumed(session.paths)
    if session.paths.is_archived:
        session.paths = _unarchive(session.paths)
    with session:
        _refuse_if_resumed(session.paths)  # again, now that no resume can be under way
        found = read_binding_documents(session.paths)
        if found.problem:
            raise InvalidFile(found.problem)
        if session.issuers and request:
            asked = overlaid(WorkerHandoff(), request, session.paths.anchor)
            attenuate(asked, session.holders[1:], session.now)
        base = worker_terms(found.config, request.worker) if request.worker else found.handoff
        held = {}
        if session.policy.is_held and (request or session.state != "active"):
            held = held_bounds(session.paths, with_terms=False)
            base = within_held_terms(base, session.paths, request.worker or "")
        grants = _grants(base, request, cap=found.config.loop.max_cycle_minutes)
        handoff = _renewed_handoff(session, found.handoff, base, request, grants)
        make_durable(session)
        documents.save(f"{session.paths.handoffs}/{handoff.handoff_id}.yaml", handoff)
        start_from(session.paths, held)
        read_binding_documents(session.paths)  # which keeps a copy of the new handoff
        save_spares(session.paths)
        totals = session.after("renew")
        if (run := run_of(session.paths)) and not is_under_way(run):  # its bounds ended with it
            totals = totals.without_run_bounds()
        used = {name: _used(session, name) for name in grants}
        told = tuple(key for key in totals.told if not key.startswith("low:"))
        renewed_at = {**(totals.renewed_at or {}), **used}
        session.record(
            "renewed", totals.replace(batch_refusals=0, told=told, renewed_at=renewed_at)
        )


def _refuse_if_resumed(paths: SessionPaths) -> None:
    if later := directory.successors(paths.anchor, paths.session_id):
        raise Refused(
            f"{paths.session_id} was resumed as {later[0]}, so it cannot be reopened.",
            f"run `cl lease renew --session {later[0]}`.",
        )


def _unarchive(paths: SessionPaths) -> SessionPaths:
    if os.path.isdir(paths.live):  # a part that Git left behind
        shutil.copytree(paths.live, paths.archive, dirs_exist_ok=True)
        shutil.rmtree(paths.live)
    os.renames(paths.archive, paths.live)
    return SessionPaths(paths.anchor, paths.session_id)


def _grants(base: WorkerHandoff, request: LeaseRequest, cap: float) -> dict[str, float]:
    """Returns how much more of each budget is granted, within the config's cap on minutes."""
    original = {**base.amounts, "minutes": base.granted_minutes or cap}
    grants = dict(request.budgets) or {name: n for name, n in original.items() if n}
    if cap and "minutes" in grants:
        grants["minutes"] = min(grants["minutes"], cap)
    return {name: amount for name, amount in grants.items() if budgets.BUDGETS[name].adds_up}


def _used(session: Session, budget: str) -> float:
    """Returns how much is used. Once renewed, minutes count from the session's start."""
    return budgets.used(Holder(usage=session.totals), budget, session.now)


def _renewed_handoff(
    session: Session,
    current: WorkerHandoff,
    base: WorkerHandoff,
    request: LeaseRequest,
    grants: dict[str, float],
) -> WorkerHandoff:
    """The original `max_*` stay, for a later resume; the raised ceilings go under `renewed_to`."""
    now = session.now
    lasting = {name: n for name, n in request.budgets.items() if name not in grants or n < 0}
    handoff = overlaid(base, replace(request, budgets=lasting), session.paths.anchor)
    handoff.task_description = handoff.task_description or current.task_description
    ceilings = (base.lease.renewed_to or Renewal()).model_dump()
    ceilings |= {name: _used(session, name) + n if n >= 0 else None for name, n in grants.items()}
    deadline = budgets.deadline(session.holder, now)
    if "minutes" in grants:
        deadline = now + grants["minutes"] * 60
    handoff.lease.renewed_to = Renewal.model_validate(ceilings)
    expires_at = timestamp(deadline - session.totals.paused_seconds) if deadline else ""
    handoff.lease.expires_at, handoff.expires_at = expires_at, ""
    handoff.handoff_id, handoff.session_id = new_id("handoff", now), session.paths.session_id
    handoff.created_at = timestamp(max(now, (parse_time(current.created_at) or 0) + 0.002))
    return handoff


def revoke(session: Session) -> None:
    """Workers read their issuers' totals on every call, so this revokes them too."""
    with session:
        session.record("revoked", session.after("revoke"))


def wind_down(session: Session, *, at_least_one: bool = False) -> None:
    """Counts the usage and saves the work of a session whose client has gone, however it went."""
    with contextlib.suppress(CLError, OSError):  # the checkpoint matters more
        count_last_usage(session)
    triggers.end_work(session)
    save_unsaved_work(session, at_least_one=at_least_one)
    if session.totals.tool_calls:
        refresh_summary(session)
        note_session_end(session)


def end(session: Session, *, archive: bool) -> None:
    """Closes a session, and keeps its work resumable."""
    wind_down(session)
    paths = session.paths
    with session:
        session.record("closed", session.after("end").replace(idle=True), cause="ended")
        discard_spares(paths)
        if archive and os.path.isdir(paths.root) and not os.path.exists(paths.archive):
            # Were `sessions/` left empty, Git would take the move for a rename of that folder, and
            # another clone's new sessions would conflict with it.
            write_atomic(f"{os.path.dirname(paths.root)}/.gitkeep", "")
            os.makedirs(os.path.dirname(paths.archive), exist_ok=True)
            os.rename(paths.root, paths.archive)
