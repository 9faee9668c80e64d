"""Reading every document of an anchor, as the hook would, to find the ones that are broken."""

from __future__ import annotations

import os
from collections.abc import Iterator

from pydantic import BaseModel

from context_lifecycle.errors import CLError
from context_lifecycle.models.capsule import InvestigationCapsule
from context_lifecycle.models.checkpoint import LoopCheckpoint
from context_lifecycle.models.config import CLConfig
from context_lifecycle.models.handoff import WorkerHandoff
from context_lifecycle.models.session import SessionRecord
from context_lifecycle.store import documents
from context_lifecycle.store.manifests import Governed, governed
from context_lifecycle.store.paths import SessionPaths, config_file, session_ids, yaml_files


def document_files(anchor: str) -> Iterator[tuple[str, type[BaseModel]]]:
    """Each durable document, with its model."""
    if config := config_file(anchor):
        yield config, CLConfig
    for session_id in session_ids(anchor, "sessions", "archived"):
        paths = SessionPaths(anchor, session_id)
        if os.path.exists(paths.record):
            yield paths.record, SessionRecord
        yield from ((path, WorkerHandoff) for path in yaml_files(paths.handoffs))
        yield from ((path, InvestigationCapsule) for path in yaml_files(paths.active))
        yield from ((path, LoopCheckpoint) for path in yaml_files(paths.checkpoints))


def check_documents(anchor: str) -> tuple[int, list[str]]:
    """How many were read, and what is wrong with them."""
    files, problems, manifest = list(document_files(anchor)), [], Governed(anchor)
    for path, model in files:
        try:
            document = documents.load(path, model, anchor)
            if isinstance(document, CLConfig):
                manifest = governed(anchor, document)
            elif isinstance(document, WorkerHandoff):
                manifest.root_named(document.worker_scope.repo)
        except CLError as error:
            shown = path.removeprefix(f"{anchor}/")
            problems.append(str(error) if shown in str(error) else f"{shown}: {error}")
    return len(files), problems
