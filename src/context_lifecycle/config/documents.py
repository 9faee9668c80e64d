"""Reads and writes a session's YAML documents, and tells which one counts.

An error names the file, the line, the field and the fix.
"""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Container, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from context_lifecycle.config.paths import SessionPaths, config_file, pruned_dir, yaml_files
from context_lifecycle.errors import InvalidFile
from context_lifecycle.hosts.registry import distilling_clients
from context_lifecycle.io.files import write_atomic
from context_lifecycle.io.yaml_text import MAX_BYTES, YamlDocument, to_yaml, top_level_text
from context_lifecycle.models.base import parse_time
from context_lifecycle.models.capsule import (
    InvestigationCapsule,
    current_versions,
    first_and_last_versions,
)
from context_lifecycle.models.checkpoint import LoopCheckpoint, PrunedSession, SessionRecord
from context_lifecycle.models.config import API_LANES, CLConfig
from context_lifecycle.models.handoff import WorkerHandoff

Model = TypeVar("Model", bound=BaseModel)

_EXPECTED = {
    "int": "a whole number, in digits with no separator or unit",
    "float": "a number, in digits with no unit",
    "finite": "a finite number",
    "bool": "true or false",
    "string": "one line of text, in quotes",
    "list": "a list, one `- ` entry to a line",
    "dict": "a mapping of `key: value` lines, indented under it",
    "model": "a mapping of `key: value` lines, indented under it",
}

_USUAL_BYTES = 1 << 15
_LINK_FIELDS = {"checkpoint_id", "parent_checkpoint_id", "created_at"}


def describe_mistake(error: ErrorDetails) -> tuple[tuple[str | int, ...], str, str]:
    """Returns a validation error as the field's path, the problem and the fix."""
    context: dict[str, Any] = error.get("ctx", {})
    path, kind = error["loc"], error["type"]
    if kind == "mistake":
        return (*path, *context["below"]), context["problem"], context["fix"]
    if kind == "missing":
        return path, "is missing", "add it."
    if kind == "literal_error":
        choices = re.findall(r"'([^']*)'", context["expected"])
        near = difflib.get_close_matches(str(error["input"]).lower(), choices, n=1)
        problem = f"must be {context['expected']}"
        return path, problem, f"change it to {near[0]}." if near else "write one of those."
    if expected := _EXPECTED.get(kind.partition("_")[0]):
        return path, "has the wrong kind of value", f"write {expected}."
    return path, "is not valid: " + error["msg"].removeprefix("Value error, "), "correct the value."


def field_name(path: tuple[str | int, ...]) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).lstrip(".") or "the document"


def parse_document(text: bytes | str, model: type[Model], source: str) -> Model:
    """Validates YAML text. `source` is the name that errors give the file."""
    document = YamlDocument(text, source)
    if document.data is None and getattr(model, "needs_content", False):
        raise InvalidFile(f"{source} is empty.", "write its terms, or delete it.")
    try:
        return model.model_validate({} if document.data is None else document.data)
    except ValidationError as invalid:
        path, problem, fix = describe_mistake(invalid.errors()[0])
        place = f"{source}:{document.line_of(path)}"
        raise InvalidFile(f"{place}: {field_name(path)} {problem}.", fix) from None


def load(path: str, model: type[Model], anchor: str) -> Model:
    """Errors name the file from the anchor."""
    source = path.removeprefix(anchor + "/")
    try:
        with open(path, "rb") as file:
            text = file.read(_USUAL_BYTES)  # asking for all at once costs more than the parsing
            text += file.read(MAX_BYTES) if len(text) == _USUAL_BYTES else b""
    except OSError as error:
        raise InvalidFile(f"{source}: {error.strerror}.", "make it a readable file.") from None
    return parse_document(text, model, source)


def plain(document: BaseModel) -> dict[str, Any]:
    return document.model_dump(mode="json", exclude_none=True)


def save(path: str, document: BaseModel) -> None:
    text = to_yaml(plain(document))
    if len(text.encode("utf-8", "surrogateescape")) > MAX_BYTES:
        raise InvalidFile(f"{path} would be larger than {MAX_BYTES:,} bytes.", "shorten it.")
    write_atomic(path, text)


def load_config(anchor: str) -> CLConfig:
    path = config_file(anchor)
    config = load(path, CLConfig, anchor) if path else CLConfig()
    if config.distill.lane not in (lanes := ("auto", *API_LANES, *distilling_clients())):
        problem = f"{path}: distill.lane is {config.distill.lane!r}, which is no lane."
        raise InvalidFile(problem, f"use one of {', '.join(lanes)}.")
    return config


def load_record(paths: SessionPaths) -> SessionRecord:
    if os.path.exists(paths.record):
        return load(paths.record, SessionRecord, paths.anchor)
    return SessionRecord(session_id=paths.session_id)


def pruned_sessions(anchor: str, skipping: Container[str] = ()) -> list[PrunedSession]:
    files = yaml_files(pruned_dir(anchor))
    wanted = (path for path in files if os.path.basename(path).rpartition(".")[0] not in skipping)
    return [load(path, PrunedSession, anchor) for path in wanted]


def age_order(path: str, stamp: str) -> tuple[float, float, str]:
    """Returns a sort key, oldest first: the document's own time, else its file's."""
    modified = os.lstat(path).st_mtime
    stated = parse_time(stamp)
    return modified if stated is None else stated, modified, path


def newest_handoff(paths: SessionPaths) -> tuple[str, WorkerHandoff] | None:
    """Finds the handoff that binds. Any broken one raises, since it might be the newest."""
    loaded = [(p, load(p, WorkerHandoff, paths.anchor)) for p in yaml_files(paths.handoffs)]
    return max(loaded, key=lambda pair: age_order(pair[0], pair[1].created_at), default=None)


def capsules(paths: SessionPaths) -> tuple[list[tuple[str, InvestigationCapsule]], list[str]]:
    """Returns the readable capsules, the active one first, and what is wrong with the others."""
    loaded, problems = [], []
    for path in first_and_last_versions(yaml_files(paths.active)):
        try:
            loaded.append((path, load(path, InvestigationCapsule, paths.anchor)))
        except InvalidFile as error:
            problems.append(str(error))

    def precedence(pair: tuple[str, InvestigationCapsule]) -> tuple[bool, tuple[float, float, str]]:
        path, capsule = pair
        is_open = not capsule.is_finished
        return is_open, age_order(path, capsule.updated_at or capsule.created_at)

    return sorted(current_versions(loaded), key=precedence, reverse=True), problems


class CheckpointLink(NamedTuple):
    path: str
    checkpoint_id: str
    parent_id: str
    created_at: str


def checkpoint_link(path: str) -> CheckpointLink:
    """Reads only a checkpoint's first lines, since a session can have thousands."""
    fields = {}
    for key, text in top_level_text(path):
        fields[key] = text
        if fields.keys() >= _LINK_FIELDS:
            break
    own = fields.get("checkpoint_id") or os.path.basename(path).rpartition(".")[0]
    parent = fields.get("parent_checkpoint_id", "")
    return CheckpointLink(path, own, parent, fields.get("created_at", ""))


def checkpoint_links(paths: SessionPaths) -> Iterator[CheckpointLink]:
    return map(checkpoint_link, paths.files("checkpoints"))


def ordering_fields(path: str) -> dict[str, str]:
    """Returns a document's top-level fields unchecked, as far as the file can be read."""
    return dict(top_level_text(path))


def checkpoint_heads(paths: SessionPaths) -> list[str]:
    """Lists the checkpoints that no other names as its parent, the latest first."""
    links = list(checkpoint_links(paths))
    parents = {link.parent_id for link in links if link.parent_id != link.checkpoint_id}
    heads = [link for link in links if link.checkpoint_id not in parents] or links
    heads.sort(key=lambda link: age_order(link.path, link.created_at), reverse=True)
    return [link.path for link in heads]


def find_checkpoint(paths: SessionPaths, checkpoint_id: str) -> str | None:
    by_name = f"{paths.checkpoints}/{checkpoint_id}.yaml"
    if "/" not in checkpoint_id and os.path.isfile(by_name):
        return by_name
    links = checkpoint_links(paths)
    return next((link.path for link in links if link.checkpoint_id == checkpoint_id), None)


class Kind(NamedTuple):
    folder: str
    model: type[BaseModel]
    telling_keys: tuple[str, ...]


KINDS = {
    "handoff": Kind("handoffs", WorkerHandoff, ("handoff_id", "worker_scope")),
    "checkpoint": Kind("checkpoints", LoopCheckpoint, ("checkpoint_id", "orchestrator")),
    "capsule": Kind("active", InvestigationCapsule, ("capsule_id", "lineage_id")),
}


def kind_of(data: Mapping[str, Any], default: str = "capsule") -> str:
    """Returns the kind that the document states, else the first that one of its keys shows."""
    stated = (name for name in KINDS if data.get("kind") == name)
    shown = (name for name, kind in KINDS.items() if any(key in data for key in kind.telling_keys))
    return next(stated, None) or next(shown, default)
