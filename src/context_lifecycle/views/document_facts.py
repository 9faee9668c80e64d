"""What a session's documents tell the views, as plain values that are cached."""

from __future__ import annotations

import contextlib
from typing import Any

from context_lifecycle.config.caches import Sources, cached
from context_lifecycle.config.paths import SessionPaths, config_file, yaml_files
from context_lifecycle.errors import CLError
from context_lifecycle.record import Record
from context_lifecycle.session.lineage import ancestry
from context_lifecycle.session.standing import Standing
from context_lifecycle.session.state import Session


class Description(Record):
    """The checkpoint is the latest one: the session's own, or the one that it resumed."""

    task: str
    worker: str
    resumed_from: str
    issuers: list[str]
    checkpoint_id: str | None
    summary: str
    last_words: str
    runtime: str
    last_test: dict[str, Any] | None  # command, result, output, edited_since


def description_of(session: Session) -> Description:
    return Description(**cached(session.paths, "description", lambda s: _describe(session, s)))


def earlier_sessions(paths: SessionPaths) -> list[str]:
    """Lists the sessions that this one continues, oldest first."""

    def read(sources: Sources) -> dict[str, Any]:
        sources.watch(paths.record)
        return {"ids": [earlier.session_id for earlier in ancestry(paths)[:-1]]}

    return list(cached(paths, "earlier", read)["ids"])


def fill_status_caches(session: Session) -> None:
    """Fills the caches after a checkpoint, so that the next `cl status` need not load Pydantic."""
    with contextlib.suppress(CLError, OSError):
        standing = Standing.of(session.read())
        _ = standing.saved, description_of(session), earlier_sessions(session.paths)


def _describe(session: Session, sources: Sources) -> dict[str, Any]:
    from context_lifecycle.config.binding_documents import read_binding_documents
    from context_lifecycle.lifecycle import writing
    from context_lifecycle.lifecycle.task import task_of
    from context_lifecycle.models.checkpoint import LoopCheckpoint

    paths = session.paths
    sources.watch(paths.record, paths.prompt, paths.draft, paths.checkpoints, paths.handoffs)
    sources.watch(*yaml_files(paths.handoffs))
    sources.watch(*filter(None, [config_file(paths.anchor), session.policy.latest_checkpoint]))
    found = read_binding_documents(paths)
    saved = writing.latest_checkpoint(session, found)
    # What a resumed session starts from may come with the next pull.
    sources.is_settled = bool(saved or not found.record.resumed_from)
    checkpoint = saved or LoopCheckpoint()
    observed = checkpoint.observed
    last_test = observed.last_test.model_dump() if observed.last_test else None
    if not last_test and (validation := checkpoint.validation):
        last_test = {
            "command": validation.command,
            "result": "passed" if validation.passed else "failed",
            "output": validation.output,
            "edited_since": observed.checked_after_last_edit is False,
        }
    return {
        "task": task_of(session, found, saved) or checkpoint.task,
        "worker": found.handoff.target_worker_id,
        "resumed_from": found.record.resumed_from,
        "issuers": found.record.issuers,
        "checkpoint_id": saved.checkpoint_id if saved else None,
        "summary": checkpoint.operator_summary,
        "last_words": observed.last_words,
        "runtime": observed.runtime,
        "last_test": last_test,
    }
