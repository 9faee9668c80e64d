"""What a session's workers and subagents have reported, on its way into its checkpoints."""

from __future__ import annotations

import json
from typing import Any

from context_lifecycle.checkpoint import latest
from context_lifecycle.checkpoint.room import ITEM_CHARACTERS, newest_that_fit
from context_lifecycle.io.files import append_line, read_json_lines
from context_lifecycle.journal.portable_session import portable_for
from context_lifecycle.journal.session import Session
from context_lifecycle.models.checkpoint import LoopCheckpoint
from context_lifecycle.store import documents
from context_lifecycle.store.binding_documents import read_binding_documents
from context_lifecycle.text import one_line, timestamp

_ROOM_BYTES = 300_000


def report_to(session: Session, worker_id: str, summary: str, **more: str) -> None:
    """Hold a worker's result for `session`'s next checkpoint. The caller holds its lock."""
    summary = portable_for(session).text(summary, ITEM_CHARACTERS)
    result = {"worker_id": worker_id, "summary": summary, "timestamp": timestamp(session.now)}
    append_line(session.paths.outputs, json.dumps(result | more))
    unsaved = session.totals.replace(unsaved=session.totals.unsaved + 1)
    session.record("worker_result", unsaved, worker=worker_id, text=one_line(summary, 500))


def tell_issuer(session: Session, checkpoint: LoopCheckpoint) -> None:
    """A worker's checkpoint is its result. The caller holds the session's lock."""
    paths = session.paths
    for issuer in session.issuers[:1]:
        report_to(
            issuer,
            read_binding_documents(paths).handoff.target_worker_id or paths.session_id,
            checkpoint.operator_summary or checkpoint.observed.last_words,
            capsule_id=next(iter(checkpoint.active_capsule_ids), ""),
            artifact_path=paths.shown(latest.checkpoint_file(paths, checkpoint.checkpoint_id)),
        )


def results_of(
    session: Session, earlier: LoopCheckpoint | None
) -> tuple[list[dict[str, Any]], int]:
    """The results, oldest first, and how many still older ones only earlier checkpoints hold."""
    earlier = earlier or LoopCheckpoint()
    results = [documents.plain(result) for result in earlier.latest_worker_outputs]
    known = set(map(_identity, results))
    results += [r for r in read_json_lines(session.paths.outputs) if _identity(r) not in known]
    kept = newest_that_fit(results, _ROOM_BYTES)
    return kept, earlier.older_worker_outputs + len(results) - len(kept)


def _identity(result: dict[str, Any]) -> tuple[str, ...]:
    return result["worker_id"], result["timestamp"], result["summary"]
