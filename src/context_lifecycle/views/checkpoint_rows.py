"""What a session's checkpoints tell of it when its journal is on another machine."""

from __future__ import annotations

from typing import Any

from context_lifecycle.config import documents
from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.errors import InvalidFile
from context_lifecycle.models.base import parse_time
from context_lifecycle.models.checkpoint import LoopCheckpoint
from context_lifecycle.secrets import redact
from context_lifecycle.session.events import JournalEvent

_LOADED_CHECKPOINTS = 50  # the latest; the earlier ones are shown by their id and time


def events_from_documents(paths: SessionPaths, before: float) -> list[JournalEvent]:
    """Its start and its checkpoints up to that time, in the journal's own shape."""
    links = documents.checkpoint_links(paths)
    timed = sorted((documents.age_order(link.path, link.created_at)[0], link) for link in links)
    timed = [(at, link) for at, link in timed if at < before]
    entries = [
        {"at": at, "event": "checkpoint", "checkpoint_id": link.checkpoint_id} for at, link in timed
    ]
    for entry, (_, link) in zip(entries[::-1][:_LOADED_CHECKPOINTS], timed[::-1], strict=False):
        entry.update(_contents(link.path, paths.anchor))
    created = parse_time(documents.ordering_fields(paths.record).get("created_at", ""))
    began = [*([created] if created else []), *(at for at, _ in timed[:1])]
    start = [{"at": min(began), "event": "start"}] if began else []
    return [JournalEvent.stored(entry) for entry in (*start, *entries)]


def _contents(path: str, anchor: str) -> dict[str, Any]:
    try:
        checkpoint = documents.load(path, LoopCheckpoint, anchor)
    except InvalidFile as error:
        return {"text": f"It cannot be read. {error}"}
    return {
        "saved_by": checkpoint.saved_by,
        "done": checkpoint.done,
        "text": redact(checkpoint.operator_summary),
        "totals": checkpoint.observed.usage,
    }
