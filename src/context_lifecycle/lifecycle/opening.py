"""Opening a session: by starting one, resuming one, or handing work down to a worker."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Mapping

from context_lifecycle.changes import sharing, triggers
from context_lifecycle.changes.writes import is_own_state
from context_lifecycle.config import documents, trust
from context_lifecycle.config.anchor import nearest_anchor
from context_lifecycle.config.binding_documents import (
    BindingDocuments,
    discard_spares,
    read_binding_documents,
    save_spares,
)
from context_lifecycle.config.governing import governed
from context_lifecycle.config.narrowing import held_bounds, start_from, within_held_terms
from context_lifecycle.config.paths import (
    DOCUMENT_FOLDERS,
    AnchorPaths,
    SessionPaths,
    make_tmp_dir,
    new_id,
)
from context_lifecycle.errors import DirtyAnchor, InvalidFile, Refused, SessionNotStarted
from context_lifecycle.guard.safety.entries import is_glob
from context_lifecycle.io import git
from context_lifecycle.io.checkouts import checkout_of, main_checkout
from context_lifecycle.io.files import read_bytes, write_atomic
from context_lifecycle.lifecycle import capsules, writing
from context_lifecycle.lifecycle.automatic import save_unsaved_work
from context_lifecycle.lifecycle.requests import LeaseRequest, attenuate, overlaid, worker_terms
from context_lifecycle.lifecycle.writing import make_durable
from context_lifecycle.models.capsule import InvestigationCapsule
from context_lifecycle.models.checkpoint import SessionRecord, Trigger
from context_lifecycle.models.handoff import WorkerHandoff
from context_lifecycle.secrets import redact
from context_lifecycle.session import directory
from context_lifecycle.session.standing import Standing
from context_lifecycle.session.state import Session, open_journal
from context_lifecycle.text import timestamp


def require_clean(anchor: str) -> None:
    dirty = git.dirty_paths(anchor)
    if dirty is None:
        if checkout_of(anchor):
            git.git_bytes(anchor, "status")  # raises Git's reason, such as `safe.directory`
        raise DirtyAnchor(f"{anchor} is not in a Git repository.", "drop --require-clean.")
    if names := [name for name in dirty if not is_own_state(name)]:
        raise DirtyAnchor(
            f"{anchor} has uncommitted changes: {', '.join(names[:5])}.", "commit or stash them."
        )


def dated(handoff: WorkerHandoff, session_id: str, now: float) -> WorkerHandoff:
    """Returns the same terms under a new id, for that session, with their time from `now`."""
    runs = handoff.lease.max_minutes and not handoff.lease.starts_on_first_use
    expiry = timestamp(now + handoff.lease.max_minutes * 60) if runs else ""
    identity = {"handoff_id": new_id("handoff", now), "created_at": timestamp(now)}
    lease = handoff.lease.model_copy(update={"expires_at": expiry, "renewed_to": None})
    return handoff.model_copy(
        update={**identity, "session_id": session_id, "lease": lease, "expires_at": ""}
    )


def _create(
    anchor: str,
    record: SessionRecord,
    handoff: WorkerHandoff | None,
    inherited: Mapping[str, InvestigationCapsule],
    predecessor: Session | None = None,
) -> Session:
    """Builds the folder aside and renames it, so that a crash leaves a whole session or none.

    The session inherits the bounds that its `predecessor` holds against the agent's own changes.
    """
    now = time.time()
    session_id = new_id("s", now)
    make_tmp_dir(anchor)
    aside = f"{AnchorPaths(anchor).opening}/{session_id}"
    for folder in DOCUMENT_FOLDERS:
        os.makedirs(f"{aside}/{folder}")
    identity = {"session_id": session_id, "created_at": timestamp(now)}
    documents.save(f"{aside}/session.yaml", record.model_copy(update=identity))
    if handoff:
        handoff = dated(handoff, session_id, now)
        documents.save(f"{aside}/handoffs/{handoff.handoff_id}.yaml", handoff)
    for name, capsule in inherited.items():
        documents.save(f"{aside}/active/{name}", capsule)
    paths = SessionPaths(anchor, session_id)
    os.makedirs(os.path.dirname(paths.root), exist_ok=True)
    # The journal comes first: a session that is found without one allows no work.
    open_journal(paths, now, clock_runs=not (handoff and handoff.lease.starts_on_first_use))
    if predecessor and (config := read_bytes(predecessor.paths.kept("config"))):
        write_atomic(paths.kept("config"), config, sync=False)  # Git may have emptied the config
    if predecessor and predecessor.policy.is_held:
        start_from(paths, held_bounds(predecessor.paths, with_terms=not handoff))
    os.rename(aside, paths.root)
    write_atomic(paths.was_durable, "", sync=False)
    for issuer in record.issuers:
        write_atomic(f"{SessionPaths(anchor, issuer).descendants}/{session_id}", "", sync=False)
    session = Session(paths).read()
    save_spares(paths)
    here, home = checkout_of(os.getcwd()), session.checkout
    if here and here != home and main_checkout(here) == main_checkout(home):
        with session:  # or the first snapshot would take in the person's own checkout
            session.record("moved", session.totals.replace(checkout=here), input=here)
    if not (handoff and handoff.lease.starts_on_first_use):
        triggers.begin(session)
    return session


def start(anchor: str, request: LeaseRequest, cycle: int = 1) -> Session:
    """Opens a session. With no flags it has no handoff, and the default worker binds it."""
    config = documents.load_config(anchor)
    governed(anchor, config)  # a cycle or an unknown manifest would block the first call
    base = worker_terms(config, request.worker or config.default_worker)
    return _create(
        anchor, SessionRecord(cycle=cycle), overlaid(base, request, anchor) if request else None, {}
    )


def session_to_resume(anchor: str, session_id: str | None = None) -> Session:
    paths = directory.named_session(anchor, os.environ, session_id) or directory.resumable(anchor)
    if paths is None:
        raise SessionNotStarted(
            f"{anchor} has no unfinished session that is free to resume.",
            "start a new one, or name one from `cl session list`: `cl session resume ID`.",
        )
    return Session(paths)


def resume(old: Session, request: LeaseRequest, cycle: int | None = None) -> Session:
    """Opens a fresh lease on the same terms. The old session closes first, so only one holds it."""
    anchor, old_id = old.paths.anchor, old.paths.session_id
    found = read_binding_documents(old.paths)
    if found.problem:
        raise InvalidFile(found.problem)
    handoff = _terms_to_resume(old.read(), found, request)
    with old:
        if later := directory.successors(anchor, old_id):
            problem = f"{old_id} was already resumed as {later[0]}."
            raise Refused(problem, f"run `cl session resume {later[0]}`.")
        old.record("closed", old.after("resume"), cause="resumed")
    checkpoint = save_unsaved_work(old, at_least_one=True)
    with old:
        if directory.successors(anchor, old_id):
            raise Refused(f"{old_id} has just been resumed by another command.")
        if old.totals.closed != "resumed":  # it was renewed while its work was being saved
            old.record("closed", old.after("resume"), cause="resumed")
        link = documents.checkpoint_link(old.policy.latest_checkpoint)
        checkpoint_id = checkpoint.checkpoint_id if checkpoint else link.checkpoint_id
        record = SessionRecord(
            resumed_from=old_id,
            resumed_checkpoint_id=checkpoint_id,
            cycle=cycle or found.record.cycle + 1,
            issuers=[issuer.paths.session_id for issuer in old.issuers if _still_binds(issuer)],
        )
        writing.share_with_git(old.paths)  # its successor links to it
        if handoff:
            handoff.source_checkpoint_id = checkpoint_id
        discard_spares(old.paths)
        return _create(anchor, record, handoff, capsules.successors(old, every=True), old)


def _still_binds(issuer: Session) -> bool:
    """A worker can be resumed after its issuer has run out or gone, but not past a revocation."""
    return issuer.state == "active" or issuer.totals.halted == "revoked"


def _terms_to_resume(
    old: Session, found: BindingDocuments, request: LeaseRequest
) -> WorkerHandoff | None:
    if not found.handoff_path and not request:
        return None
    base = found.handoff.model_copy(deep=True)
    base.lease.starts_on_first_use = False
    base.lease.max_minutes = base.granted_minutes
    if request.worker:
        task, base = base.task_description, worker_terms(found.config, request.worker)
        request = request.with_sandbox_of(found.handoff.worker_scope)
        base.task_description = task or base.task_description
    if old.policy.is_held:
        base = within_held_terms(base, old.paths, request.worker or "")
    return overlaid(WorkerHandoff.model_validate(documents.plain(base)), request, old.paths.anchor)


def issue_handoff(
    anchor: str,
    issuer: Session | None,
    handoff: WorkerHandoff,
    capsule: InvestigationCapsule | None = None,
    trigger: Trigger | None = None,
) -> Session:
    """Opens a worker's session, inside its issuer's terms if it has one.

    The worker starts from `capsule`, or else from a copy of the issuer's.
    """
    inherited = {f"{capsule.capsule_id}.yaml": capsule} if capsule else {}
    if issuer is None:
        record = SessionRecord(trigger=trigger)
        cited = _citing(handoff, capsule.related_checkpoint_id if capsule else "", inherited)
        return _create(anchor, record, cited, inherited)
    with issuer:
        if issuer.policy.problem:
            raise InvalidFile(issuer.policy.problem)
        if issuer.state != "active":
            reason = issuer.ending or "It is closed."
            raise Refused(
                f"{issuer.paths.session_id} has nothing left to hand down. {reason}",
                "the user can reopen it with `cl lease renew`.",
            )
        found = read_binding_documents(issuer.paths)
        granted = attenuate(handoff, issuer.holders, issuer.now)
        granted.worker_scope.repo = found.handoff.worker_scope.repo or granted.worker_scope.repo
        inherited = inherited or capsules.successors(issuer, every=False)
        source = writing.written_checkpoint(issuer, found)
        granted = _citing(granted, source.checkpoint_id if source else "", inherited)
        make_durable(issuer)
        issuers = [issuer.paths.session_id, *found.record.issuers]
        record = SessionRecord(issuers=issuers, trigger=trigger)
        worker = _create(anchor, record, granted, inherited, issuer)
        issuer.record(
            "handoff", worker=worker.paths.session_id, text=redact(granted.task_description)[:500]
        )
    return worker


def has_handed_back(session: Session) -> bool:
    """Tells whether a worker has stopped. The next starts from its finding, not its terms."""
    was_handed_work = read_binding_documents(session.paths).handoff.lease.starts_on_first_use
    return was_handed_work and not Standing(session.paths).is_live


def finding_of(worker: Session) -> InvestigationCapsule | None:
    """Returns a copy of a worker's capsule, with the summary of its last checkpoint."""
    capsule = next(iter(capsules.successors(worker, every=False).values()), None)
    checkpoint = writing.written_checkpoint(worker, read_binding_documents(worker.paths))
    if capsule and checkpoint:
        summary = checkpoint.operator_summary or checkpoint.observed.last_words
        capsule.handoff_notes = f"{summary}\n{capsule.handoff_notes}".strip()
        capsule.related_checkpoint_id = checkpoint.checkpoint_id
    return capsule


def _citing(
    handoff: WorkerHandoff, checkpoint_id: str, inherited: Mapping[str, InvestigationCapsule]
) -> WorkerHandoff:
    ids = (capsule.parent_capsule_id or capsule.capsule_id for capsule in inherited.values())
    capsule_id = next(ids, "")
    sources = {"source_capsule_id": capsule_id, "input_capsule_id": capsule_id}
    return handoff.model_copy(update={"source_checkpoint_id": checkpoint_id, **sources})


def cautions(session: Session) -> Iterator[str]:
    """Yields what a person should hear as a session opens: valid terms that may not be meant."""
    anchor, here = session.paths.anchor, os.getcwd()
    if os.environ.get("CL_ANCHOR") and (own := nearest_anchor(here)) not in (None, anchor):
        yield f"This session is in {anchor}, not in {own}. Is CL_ANCHOR left from earlier work?"
    yield from session.notices
    if warning := sharing.warning(session):
        yield warning
    yield from session.policy.cautions
    found = read_binding_documents(session.paths)
    command = found.handoff.validation_command.strip()
    if command and not trust.approver(anchor, command):
        yield "The task cannot be marked done until you approve its validation with `cl trust`."
    scope = session.policy.terms.scope
    root = scope.root or session.places(here).checkout
    configured = {path for worker in found.config.workers for path in worker.forbidden_paths}
    for entry in (*scope.allowed_paths, *scope.forbidden_paths):
        meant, taken = (os.path.join(base, os.path.expanduser(entry)) for base in (here, root))
        if is_glob(entry) or "{" in entry or entry in configured:
            continue
        is_missing = not os.path.exists(taken)
        if os.path.realpath(meant) != os.path.realpath(taken) and os.path.exists(meant):
            yield f"The path {entry} is taken from {root}, not from this directory."
        elif is_missing and entry in scope.forbidden_paths:
            yield f"The forbidden path {entry} names nothing in {root}. Is it spelt right?"
