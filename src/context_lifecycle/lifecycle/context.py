"""Carrying work across calls in a runtime that has no hooks: hydrate, capture and peek."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from context_lifecycle.config import documents
from context_lifecycle.config.binding_documents import read_binding_documents
from context_lifecycle.config.documents import KINDS, kind_of, parse_document
from context_lifecycle.config.governing import governed_by
from context_lifecycle.config.manifests import resolve_anchor
from context_lifecycle.config.paths import YAML_SUFFIXES, SessionPaths, check_id, yaml_files
from context_lifecycle.errors import InvalidFile, Refused, SessionNotStarted, UsageError
from context_lifecycle.io.files import read_bytes, write_atomic
from context_lifecycle.io.yaml_text import YamlDocument, to_yaml
from context_lifecycle.lifecycle import completion
from context_lifecycle.lifecycle.writing import make_durable
from context_lifecycle.models.capsule import capsule_file
from context_lifecycle.models.checkpoint import LoopCheckpoint
from context_lifecycle.secrets import REDACTED, redact
from context_lifecycle.session import directory
from context_lifecycle.session.bindings import exported_session_id, in_agent_shell
from context_lifecycle.session.state import Session
from context_lifecycle.text import timestamp

Document = dict[str, Any]

_REPO_KEYS = ("repo", "repo_name", "repo_key", "repos", "repos_touched", "targets", "target_repos")


@dataclass(frozen=True)
class HydratedContext:
    """What the session knows about one lineage. `fresh` means that it had no capsule."""

    lineage_id: str
    session_id: str
    anchor_path: Path
    capsule: Document
    latest_checkpoint: Document | None
    active_handoff: Document | None
    fresh: bool

    def to_dict(self) -> Document:
        return asdict(self) | {"anchor_path": str(self.anchor_path)}


def hydrate(lineage_id: str, work_item: Mapping[str, Any] | None = None) -> HydratedContext:
    """Returns the lineage's documents in the current session. It writes nothing."""
    return hydrate_from(_current_session(), lineage_id, work_item or {})


def capture(lineage_id: str, result: Document) -> None:
    """Saves a capsule, a checkpoint or a handoff in the current session."""
    if not isinstance(result, dict):
        raise TypeError(f"result must be a dict, not {type(result).__name__}")
    capture_into(_current_session(), lineage_id, result)


def peek(work_item: Mapping[str, Any]) -> Document | None:
    """Returns the capsule of the work item's lineage, if there is one."""
    return peek_at(_current_session(), work_item)


def exported_session() -> SessionPaths | None:
    """Finds the session in `CL_SESSION_ID`. A runtime may choose one that a capture then makes."""
    session_id = exported_session_id(os.environ)
    return SessionPaths(resolve_anchor(), session_id) if session_id else None


def _current_session() -> SessionPaths:
    """Finds the named session. It never guesses, since a library could not say that it had."""
    if paths := exported_session() or directory.named_session(resolve_anchor(), os.environ):
        return paths
    raise SessionNotStarted("CL_SESSION_ID is not set.", "run `eval $(cl session start)` first.")


def hydrate_from(
    paths: SessionPaths, lineage_id: str, work_item: Mapping[str, Any]
) -> HydratedContext:
    stored = _capsule(paths, lineage_id)
    blank = {
        "lineage_id": lineage_id,
        "session_id": paths.session_id,
        "status": "fresh",
        "created_at": _whole_seconds(time.time()),
        "work_item": dict(work_item),
    }
    return HydratedContext(
        lineage_id=lineage_id,
        session_id=paths.session_id,
        anchor_path=Path(paths.anchor),
        capsule=blank if stored is None else stored,
        latest_checkpoint=_latest_checkpoint(paths),
        active_handoff=_handoff(paths, lineage_id),
        fresh=stored is None,
    )


def peek_at(paths: SessionPaths, work_item: Mapping[str, Any]) -> Document | None:
    names = (work_item.get(key) for key in ("lineage_id", "lineage", "id"))
    lineage_id = next((name for name in names if isinstance(name, str) and name), None)
    return None if lineage_id is None else _capsule(paths, lineage_id)


def _as_written(paths: SessionPaths, path: str) -> Document | None:
    data = YamlDocument(read_bytes(path) or b"", paths.shown(path)).data
    return data if isinstance(data, dict) else None


def _file(folder: str, name: str) -> str:
    spellings = [f"{folder}/{name}{suffix}" for suffix in YAML_SUFFIXES]
    return next(filter(os.path.exists, spellings), spellings[0])


def _capsule(paths: SessionPaths, lineage_id: str) -> Document | None:
    """Returns the capsule's newest version, which `cl checkpoint` may have added."""
    captured = _file(paths.active, check_id(lineage_id, "lineage id"))
    current = (path for path, _ in documents.capsules(paths)[0])
    found = _as_written(paths, captured)  # a broken one is reported
    later = next((p for p in current if p != captured and capsule_file(p).name == lineage_id), "")
    return _as_written(paths, later) if later else found


def _latest_checkpoint(paths: SessionPaths) -> Document | None:
    path = next(iter(documents.checkpoint_heads(paths)), None)
    if path is None and (record := documents.load_record(paths)).resumed_from:
        earlier = SessionPaths(paths.anchor, record.resumed_from)
        path = documents.find_checkpoint(earlier, record.resumed_checkpoint_id)
    return _as_written(paths, path) if path else None


def _handoff(paths: SessionPaths, lineage_id: str) -> Document | None:
    found = {
        documents.age_order(path, str(data.get("created_at") or "")): data
        for path in yaml_files(paths.handoffs)
        if (data := _as_written(paths, path)) and str(data.get("lineage_id")) == lineage_id
    }
    return found[max(found)] if found else None


def capture_into(paths: SessionPaths, lineage_id: str, result: Document) -> None:
    """Checks the whole result, and only then writes it."""
    check_id(lineage_id, "lineage id")
    data, now, kind = _as_json(result), time.time(), kind_of(result)
    for repo in _repos_named(data):
        governed_by(paths.anchor).require(repo)
    name = check_id(_file_name(kind, data, lineage_id, now), f"{kind} id")
    path = _file(f"{paths.root}/{KINDS[kind].folder}", name)
    added = {
        "lineage_id": lineage_id,
        "session_id": paths.session_id,
        "captured_at": _whole_seconds(now),
        # A clone has no file times to order checkpoints and handoffs by.
        **(
            _identity(paths, lineage_id, data)
            if kind == "capsule"
            else {"created_at": timestamp(now)}
        ),
    }
    data |= {key: value for key, value in added.items() if key not in data}
    session = Session(paths).read()
    text = to_yaml(session.portable().data(_without_credentials(data)))
    document = parse_document(text, KINDS[kind].model, f"the captured {kind}")
    if kind == "handoff":
        _refuse_new_terms(session)
    if (
        isinstance(document, LoopCheckpoint)
        and document.done
        and completion.needs_validation(session)
    ):
        raise Refused(
            "This task is done only when its validation command passes.",
            "capture it without `done`, then run `cl checkpoint --done`.",
        )
    if os.path.exists(paths.journal):
        make_durable(session)
    write_atomic(path, text)


def _as_json(result: Document) -> Document:
    """Turns times, paths and the like into text."""
    try:
        data: Document = json.loads(json.dumps(result, default=str))
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"The result cannot be saved: {error}.", "pass plain data.") from None
    return data


def _repos_named(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        scope = value.get("worker_scope")
        named = [scope.get("repo")] if isinstance(scope, dict) else []
        yield from _repos_named([*map(value.get, _REPO_KEYS), *named])
    elif isinstance(value, list):
        for item in value:
            yield from _repos_named(item)
    elif isinstance(value, str) and value.strip():
        yield value.strip()


def _file_name(kind: str, data: Document, lineage_id: str, now: float) -> str:
    if kind == "checkpoint":
        second = _whole_seconds(now).replace(":", "-")
        return str(data.get("checkpoint_id") or f"{second}-{os.urandom(6).hex()}")
    if kind == "handoff":
        return str(data.get("handoff_id") or data.get("worker_id") or lineage_id)
    return lineage_id


def _identity(paths: SessionPaths, lineage_id: str, capsule: Document) -> Document:
    """Returns a capsule's ids. One that others cite stays, and a made-up one is replaced."""
    try:
        known = (_capsule(paths, lineage_id) or {}).get("capsule_id")
    except InvalidFile:
        known = None
    was_made_up = "work_item" in capsule or capsule.get("status") == "fresh"
    return {"capsule_id": known or lineage_id} if known or was_made_up else {}


def _without_credentials(value: Any, key: str = "") -> Any:
    """Redacts values by their keys, since a password has no shape of its own."""
    if isinstance(value, dict):
        return {name: _without_credentials(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_without_credentials(item, key) for item in value]
    probe = f'"{key}": "x"'
    return REDACTED if value and isinstance(value, str) and redact(probe) != probe else value


def _refuse_new_terms(session: Session) -> None:
    """The newest handoff binds its session, so capturing one would replace the lease."""
    found = read_binding_documents(session.paths)
    was_granted = found.handoff.session_id and "captured_at" not in (
        found.handoff.model_extra or {}
    )
    if was_granted or found.record.issuers or in_agent_shell(os.environ):
        raise Refused(
            f"A captured handoff would replace the lease of {session.paths.session_id}.",
            "delegate with `cl handoff issue`; the user changes a lease with `cl lease renew`.",
        )


def _whole_seconds(now: float) -> str:
    return timestamp(now)[:-5] + "Z"
