"""Reading every document of an anchor, as the hook would, to find the ones that are broken."""

from __future__ import annotations

import os
from collections.abc import Iterator

from pydantic import BaseModel

from context_lifecycle.errors import CLError, InvalidFile
from context_lifecycle.models.config import CLConfig
from context_lifecycle.models.handoff import WorkerHandoff
from context_lifecycle.models.run import RunRecord
from context_lifecycle.models.session import SessionRecord
from context_lifecycle.store import documents
from context_lifecycle.store.governing import Governed, governed
from context_lifecycle.store.kinds import KINDS
from context_lifecycle.store.paths import SessionPaths, config_file, session_ids, yaml_files

Loaded = dict[str, BaseModel | InvalidFile]  # by path


def document_files(anchor: str) -> Iterator[tuple[str, type[BaseModel]]]:
    """Each durable document, with its model."""
    if config := config_file(anchor):
        yield config, CLConfig
    for session_id in session_ids(anchor, "sessions", "archived"):
        paths = SessionPaths(anchor, session_id)
        if os.path.exists(paths.record):
            yield paths.record, SessionRecord
        for kind in KINDS.values():
            yield from ((path, kind.model) for path in paths.files(kind.folder))
        yield from ((path, RunRecord) for path in yaml_files(paths.runs))


def try_loading(path: str, model: type[BaseModel], anchor: str) -> BaseModel | InvalidFile:
    try:
        return documents.load(path, model, anchor)
    except InvalidFile as error:
        return error


def load_all(anchor: str) -> Loaded:
    return {path: try_loading(path, model, anchor) for path, model in document_files(anchor)}


def document_problems(anchor: str, loaded: Loaded) -> list[str]:
    problems, manifest = [], Governed(anchor)
    for path, document in loaded.items():
        try:
            if isinstance(document, InvalidFile):
                raise document
            if isinstance(document, CLConfig):
                manifest = governed(anchor, document)
            elif isinstance(document, WorkerHandoff):
                manifest.root_named(document.worker_scope.repo)
        except CLError as error:
            shown = path.removeprefix(f"{anchor}/")
            problems.append(str(error) if shown in str(error) else f"{shown}: {error}")
    return problems
