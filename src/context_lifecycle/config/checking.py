"""Reading every document of an anchor, as the hook would, to find the ones that are broken."""

from __future__ import annotations

import functools
import os
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

from pydantic import BaseModel

from context_lifecycle.config import documents
from context_lifecycle.config.documents import KINDS
from context_lifecycle.config.governing import Governed, governed
from context_lifecycle.config.paths import SessionPaths, config_file, session_ids, yaml_files
from context_lifecycle.errors import CLError, InvalidFile
from context_lifecycle.models.checkpoint import SessionRecord
from context_lifecycle.models.config import CLConfig
from context_lifecycle.models.handoff import WorkerHandoff
from context_lifecycle.models.run import RunRecord

_FILES_FOR_A_POOL = 3_000  # fewer are read before further processes have started
_MOST_PROCESSES = 4


class ReadDocument(NamedTuple):
    fields: dict[str, Any]
    repo: str = ""  # the one that a handoff's scope names
    problem: str = ""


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


def read_all(anchor: str, wanted: Collection[str]) -> dict[str, ReadDocument]:
    """Validate each document, and keep those of its fields that are wanted. By path."""
    files = dict(document_files(anchor))
    read = functools.partial(_read, anchor, wanted)
    if len(files) < _FILES_FOR_A_POOL:
        return dict(zip(files, map(read, files, files.values()), strict=True))
    with ProcessPoolExecutor(min(_MOST_PROCESSES, os.cpu_count() or 1)) as pool:
        return dict(zip(files, pool.map(read, files, files.values(), chunksize=200), strict=True))


def _read(anchor: str, wanted: Collection[str], path: str, model: type[BaseModel]) -> ReadDocument:
    try:
        document = documents.load(path, model, anchor)
    except InvalidFile as error:
        return ReadDocument({}, problem=str(error))
    repo = document.worker_scope.repo if isinstance(document, WorkerHandoff) else ""
    return ReadDocument(
        {name: value for name, value in vars(document).items() if name in wanted}, repo
    )


def document_problems(anchor: str, readings: Mapping[str, ReadDocument]) -> list[str]:
    problems, manifest, config = [], Governed(anchor), config_file(anchor)
    for path, (_, repo, problem) in readings.items():
        try:
            if path == config and not problem:
                manifest = governed(anchor, documents.load_config(anchor))
            manifest.root_named(repo)
        except CLError as error:
            problem = str(error)
        if problem:
            shown = path.removeprefix(f"{anchor}/")
            problems.append(problem if shown in problem else f"{shown}: {problem}")
    return problems
