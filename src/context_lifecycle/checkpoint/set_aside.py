"""Checkpoints that the latest does not continue: Git had put them in a stash or on a branch."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from context_lifecycle.checkpoint import latest
from context_lifecycle.checkpoint.room import ITEM_CHARACTERS
from context_lifecycle.errors import CLError
from context_lifecycle.journal.session import Session
from context_lifecycle.models.checkpoint import LoopCheckpoint
from context_lifecycle.store import documents
from context_lifecycle.store.binding_documents import BindingDocuments
from context_lifecycle.store.paths import SessionPaths
from context_lifecycle.text import clip


def summaries(
    session: Session, found: BindingDocuments, written: LoopCheckpoint | None
) -> dict[str, str]:
    """What each of them said, by id. `written` is the latest, and may know of some already."""
    known = written.set_aside if written else {}
    return dict(_still_away(session)) | known | dict(_come_back(session, found, written))


def _still_away(session: Session) -> Iterator[tuple[str, str]]:
    """The journal has the beginning of each one's summary."""
    stated = (e for e in session.tail.find("saved_by", "command") if e.get("text"))
    for entry in stated:
        if not os.path.exists(latest.checkpoint_file(session.paths, entry["checkpoint_id"])):
            yield entry["checkpoint_id"], entry["text"]
            return  # it stood for those before it


def _come_back(
    session: Session, found: BindingDocuments, written: LoopCheckpoint | None
) -> Iterator[tuple[str, str]]:
    paths, record = session.paths, found.record
    heads = documents.checkpoint_heads(paths)[1:] if session.policy.is_forked else []
    if record.resumed_from:
        with contextlib.suppress(CLError):
            heads += documents.checkpoint_heads(SessionPaths(paths.anchor, record.resumed_from))
    continued = (record.resumed_checkpoint_id, written.checkpoint_id if written else "")
    for link in map(documents.checkpoint_link, heads):
        if link.checkpoint_id not in continued:
            with contextlib.suppress(CLError):
                other = documents.load(link.path, LoopCheckpoint, paths.anchor)
                # Hand-written ones seldom name a parent: there, the later replaces the earlier.
                if other.saved_by != "hand" and (said := _what_it_said(other)):
                    yield link.checkpoint_id, said


def _what_it_said(checkpoint: LoopCheckpoint) -> str:
    parts = [checkpoint.operator_summary or checkpoint.observed.last_words]
    parts += [f"Next: {action}" for action in checkpoint.next_actions]
    parts += [f"Blocker: {blocker.description}" for blocker in checkpoint.unresolved_blockers]
    return clip(" | ".join(filter(None, parts)), ITEM_CHARACTERS)
