"""The config, handoff and record that bind a session, even after Git has taken their files away."""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass

from context_lifecycle.errors import InvalidFile
from context_lifecycle.io.files import read_bytes, remove, write_atomic
from context_lifecycle.models.config import CLConfig, WorkerConfig
from context_lifecycle.models.handoff import (
    Assignment,
    BudgetFields,
    Lease,
    ScopeFields,
    WorkerHandoff,
    WorkerScope,
)
from context_lifecycle.models.session import SessionRecord
from context_lifecycle.store import documents
from context_lifecycle.store.paths import SessionPaths, config_file


@dataclass
class BindingDocuments:
    config: CLConfig
    handoff: WorkerHandoff  # the default worker's terms, when the session has no handoff
    record: SessionRecord
    handoff_path: str = ""
    config_is_gone: bool = False
    problem: str = ""  # the first broken file; defaults stand in for it


def handoff_for(worker: WorkerConfig | None) -> WorkerHandoff:
    """A worker's terms as a handoff in which only what the worker states counts as set."""
    if worker is None:
        return WorkerHandoff(worker_scope=WorkerScope(), lease=Lease())
    stated = worker.model_dump(exclude_unset=True)

    def part(model: type[Assignment | ScopeFields | BudgetFields]) -> dict[str, object]:
        return {name: value for name, value in stated.items() if name in model.model_fields}

    return WorkerHandoff.model_validate(
        {
            **part(Assignment),
            "target_worker_id": worker.id,
            "task_description": worker.task,
            "worker_scope": WorkerScope.model_validate(part(ScopeFields)),
            "lease": Lease.model_validate(part(BudgetFields)),
        }
    )


def read_binding_documents(paths: SessionPaths) -> BindingDocuments:
    """Never raises for a broken file: a checkpoint has to be savable regardless."""
    found = BindingDocuments(CLConfig(), WorkerHandoff(), SessionRecord())
    for read in (_read_config, _read_handoff, _read_record):
        try:
            read(paths, found)
        except InvalidFile as error:
            found.problem = found.problem or str(error)
    return found


def _read_config(paths: SessionPaths, found: BindingDocuments) -> None:
    path, kept = config_file(paths.anchor), paths.kept("config")
    if path:
        found.config = documents.load(path, CLConfig, paths.anchor)
        _keep(path, kept)
    elif os.path.exists(kept):
        found.config, found.config_is_gone = documents.load(kept, CLConfig, paths.anchor), True


def _read_handoff(paths: SessionPaths, found: BindingDocuments) -> None:
    kept = paths.kept("handoff")
    if newest := documents.newest_handoff(paths):
        found.handoff_path, found.handoff = newest
        return _keep(found.handoff_path, kept)
    if os.path.exists(kept):
        handoff = documents.load(kept, WorkerHandoff, paths.anchor)
        # Deleting a hand-written handoff lifts it. Losing the folder, or one of ours, does not.
        if handoff.session_id or not os.path.isdir(paths.handoffs):
            found.handoff_path, found.handoff = kept, handoff
            return None
        with contextlib.suppress(OSError):
            remove(kept)
    found.handoff = handoff_for(found.config.worker(found.config.default_worker))
    return None


def _read_record(paths: SessionPaths, found: BindingDocuments) -> None:
    kept = paths.kept("session")
    for path in (paths.record, kept):
        if os.path.exists(path):
            found.record = documents.load(path, SessionRecord, paths.anchor)
            return _keep(path, kept)
    return None


def _keep(path: str, kept: str) -> None:
    with contextlib.suppress(OSError):
        content = read_bytes(path)
        if (
            content is not None
            and content != read_bytes(kept)
            and os.path.isdir(os.path.dirname(kept))
        ):
            write_atomic(kept, content, sync=False)
