"""Where a session's work stands: its latest checkpoint."""

from __future__ import annotations

import contextlib

from context_lifecycle.config import documents
from context_lifecycle.config.binding_documents import BindingDocuments, read_binding_documents
from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.errors import CLError, InvalidFile
from context_lifecycle.models.checkpoint import LoopCheckpoint
from context_lifecycle.session.state import Session


def checkpoint_file(paths: SessionPaths, checkpoint_id: str) -> str:
    return f"{paths.checkpoints}/{checkpoint_id}.yaml"


def written_checkpoint(session: Session, found: BindingDocuments) -> LoopCheckpoint | None:
    """The latest durable checkpoint that can be read: this session's, else the one it resumed."""
    paths, record = session.paths, found.record
    if latest := session.policy.latest_checkpoint:
        with contextlib.suppress(InvalidFile):
            return documents.load(latest, LoopCheckpoint, paths.anchor)
        links = documents.checkpoint_links(paths)
        for link in sorted(links, key=lambda x: documents.age_order(x.path, x.created_at))[::-1]:
            with contextlib.suppress(InvalidFile):
                return documents.load(link.path, LoopCheckpoint, paths.anchor)
    with contextlib.suppress(CLError):
        earlier = SessionPaths(paths.anchor, record.resumed_from)
        if path := documents.find_checkpoint(earlier, record.resumed_checkpoint_id):
            return documents.load(path, LoopCheckpoint, paths.anchor).model_copy(
                update={"done": False, "checkpoint_id": record.resumed_checkpoint_id}
            )
    return None


def latest_checkpoint(
    session: Session, found: BindingDocuments | None = None
) -> LoopCheckpoint | None:
    """The written checkpoint, or the automatic one in `tmp/` that adds to it."""
    found = found or read_binding_documents(session.paths)
    return with_draft(session, written_checkpoint(session, found))


def with_draft(session: Session, written: LoopCheckpoint | None) -> LoopCheckpoint | None:
    with contextlib.suppress(InvalidFile):
        draft = documents.load(session.paths.draft, LoopCheckpoint, session.paths.anchor)
        if draft.parent_checkpoint_id == parent_id(session, written):
            return draft
    return written


def parent_id(session: Session, earlier: LoopCheckpoint | None) -> str:
    """Even a broken or nameless checkpoint is named as the parent, which is what supersedes it."""
    if latest := session.policy.latest_checkpoint:
        return documents.checkpoint_link(latest).checkpoint_id
    return earlier.checkpoint_id if earlier else ""
