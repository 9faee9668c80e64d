"""Stores a session's checkpoints, and finds the latest.

A checkpoint is stored in two parts. Git may get its file, so a person's prompts and the agent's
command lines lie apart from it, in `tmp/`.
"""

from __future__ import annotations

import contextlib
import os

from context_lifecycle.config import documents
from context_lifecycle.config.binding_documents import BindingDocuments, read_binding_documents
from context_lifecycle.config.paths import SessionPaths, file_name
from context_lifecycle.errors import CLError, InvalidFile
from context_lifecycle.io.files import read_state, remove, write_state
from context_lifecycle.models.checkpoint import LoopCheckpoint, Observed
from context_lifecycle.session.state import Session

_UNSHARED = ("prompts", "commands", "failures", "last_test")  # of `observed`


def checkpoint_file(paths: SessionPaths, checkpoint_id: str) -> str:
    return f"{paths.checkpoints}/{checkpoint_id}.yaml"


def save_checkpoint(paths: SessionPaths, checkpoint: LoopCheckpoint) -> None:
    fields = documents.plain(checkpoint)
    unshared = {name: fields["observed"].pop(name, None) for name in _UNSHARED}
    if test := unshared["last_test"]:
        fields["observed"]["last_test"] = test | {"command": "a test command"}
    if checkpoint.task_is_prompt:
        fields["task"] = ""
    with contextlib.suppress(OSError):  # a full `tmp/` must not cost the checkpoint
        write_state(_unshared_file(paths, checkpoint), {"task": checkpoint.task, **unshared})
    path = checkpoint_file(paths, checkpoint.checkpoint_id)
    documents.save(path, LoopCheckpoint.model_validate(fields))


def load_checkpoint(paths: SessionPaths, path: str) -> LoopCheckpoint:
    """Reads a checkpoint, with the part that Git does not get if it was saved on this machine."""
    checkpoint = documents.load(path, LoopCheckpoint, paths.anchor)
    if unshared := read_state(_unshared_file(paths, checkpoint)):
        checkpoint.task = checkpoint.task or unshared["task"]
        observed = documents.plain(checkpoint.observed) | {n: unshared[n] for n in _UNSHARED}
        checkpoint.observed = Observed.model_validate(observed)
    return checkpoint


def _unshared_file(paths: SessionPaths, checkpoint: LoopCheckpoint) -> str:
    return f"{paths.unshared}/{file_name(checkpoint.checkpoint_id)}.json"


def share(paths: SessionPaths) -> None:
    """Lets Git see a conversation. An older `cl` saved its prompts inside the checkpoints."""
    if not os.path.exists(paths.private_mark):
        return
    for path in paths.files("checkpoints"):
        with contextlib.suppress(InvalidFile):
            stored = documents.load(path, LoopCheckpoint, paths.anchor)
            is_ours = path == checkpoint_file(paths, stored.checkpoint_id)
            if is_ours and (stored.observed.prompts or stored.observed.commands):
                stored.task_is_prompt = True
                save_checkpoint(paths, stored)
    remove(paths.private_mark)


def written_checkpoint(session: Session, found: BindingDocuments) -> LoopCheckpoint | None:
    """Returns the session's latest readable checkpoint, else the one that it resumed."""
    paths, record = session.paths, found.record
    if latest := session.policy.latest_checkpoint:
        with contextlib.suppress(InvalidFile):
            return load_checkpoint(paths, latest)
        links = documents.checkpoint_links(paths)
        for link in sorted(links, key=lambda x: documents.age_order(x.path, x.created_at))[::-1]:
            with contextlib.suppress(InvalidFile):
                return load_checkpoint(paths, link.path)
    with contextlib.suppress(CLError):
        earlier = SessionPaths(paths.anchor, record.resumed_from)
        if path := documents.find_checkpoint(earlier, record.resumed_checkpoint_id):
            return load_checkpoint(earlier, path).model_copy(
                update={"done": False, "checkpoint_id": record.resumed_checkpoint_id}
            )
    return None


def latest_checkpoint(
    session: Session, found: BindingDocuments | None = None
) -> LoopCheckpoint | None:
    """Returns the written checkpoint, or the automatic one in `tmp/` that adds to it."""
    found = found or read_binding_documents(session.paths)
    return with_draft(session, written_checkpoint(session, found))


def with_draft(session: Session, written: LoopCheckpoint | None) -> LoopCheckpoint | None:
    with contextlib.suppress(InvalidFile):
        draft = documents.load(session.paths.draft, LoopCheckpoint, session.paths.anchor)
        if draft.parent_checkpoint_id == parent_id(session, written):
            return draft
    return written


def parent_id(session: Session, earlier: LoopCheckpoint | None) -> str:
    """Names the next checkpoint's parent. A broken one is named too, so that it is superseded."""
    if latest := session.policy.latest_checkpoint:
        return documents.checkpoint_link(latest).checkpoint_id
    return earlier.checkpoint_id if earlier else ""
