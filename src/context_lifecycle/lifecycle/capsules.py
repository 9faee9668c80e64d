"""Writing a session's capsules."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping, Sequence
from typing import Any

from context_lifecycle.config import documents
from context_lifecycle.config.paths import SessionPaths, check_id, is_safe_id, new_id, yaml_files
from context_lifecycle.errors import InvalidFile
from context_lifecycle.lifecycle.writing import newest_that_fit
from context_lifecycle.models.capsule import InvestigationCapsule, capsule_file, next_file
from context_lifecycle.session.state import Session
from context_lifecycle.text import timestamp

_LIST_BYTES = 120_000


def active_capsule(session: Session) -> tuple[str, InvestigationCapsule] | None:
    """Returns the active capsule, with the warnings of the others and of set-aside versions."""
    paths = session.paths
    found = documents.capsules(paths)[0]
    if not found:
        return None
    others = [capsule for _, capsule in found[1:] if not capsule.is_finished]
    if session.policy.is_forked:
        later = (path for path in yaml_files(paths.active) if capsule_file(path).number > 1)
        others += filter(None, map(_readable, later))
    return found[0][0], found[0][1].with_warnings_of(others)


def _readable(path: str) -> InvestigationCapsule | None:
    with contextlib.suppress(InvalidFile):
        return documents.load(path, InvestigationCapsule, "")
    return None


def new_capsule(
    paths: SessionPaths, now: float, name: str | None = None
) -> tuple[str, InvestigationCapsule]:
    capsule = InvestigationCapsule(
        capsule_id=new_id("inv", now) if name is None else check_id(name, "capsule id"),
        created_at=timestamp(now),
        created_by=paths.session_id,
        status="active",
    )
    return f"{paths.active}/{capsule.capsule_id}.yaml", capsule


def revised(
    capsule: InvestigationCapsule,
    now: float,
    *,
    replace: Mapping[str, Any],
    add: Mapping[str, Sequence[Any]],
) -> InvestigationCapsule:
    """Returns the updated capsule. None leaves a field alone, and `a.b` is a nested list."""
    data = documents.plain(capsule)
    data |= {name: value for name, value in replace.items() if value is not None}
    for name, items in add.items():
        parent, _, leaf = name.rpartition(".")
        owner = data[parent] if parent else data
        fresh = [item for at, item in enumerate(items) if item not in [*owner[leaf], *items[:at]]]
        if fresh:
            grown = [*owner[leaf], *fresh]
            owner[leaf] = newest_that_fit(grown, _LIST_BYTES)
            data["older_entries"] += len(grown) - len(owner[leaf])
    data |= {
        "capsule_id": data["capsule_id"] or new_id("inv", now),
        "schema_version": data["schema_version"] or InvestigationCapsule().schema_version,
        "status": data["status"] or "active",
        "updated_at": timestamp(now),
    }
    return InvestigationCapsule.model_validate(data)


def save_version(path: str, capsule: InvestigationCapsule) -> str:
    """Saves a new version of the capsule at `path`, in a file of its own, which it returns."""
    name, folder = capsule_file(path).name, os.path.dirname(path)
    files = sorted(file for file in map(capsule_file, yaml_files(folder)) if file.name == name)
    first = _readable(files[0].path) if files and files[0].number == 1 else None
    path = next_file(files[-1]) if files else path
    digest = first.digest if first else ""
    documents.save(path, capsule.model_copy(update={"first_version": digest}))
    return path


def revise_active(session: Session, **fields: Any) -> None:
    if active := active_capsule(session):
        save_version(active[0], revised(active[1], session.now, replace=fields, add={}))


def successors(source: Session, *, every: bool) -> dict[str, InvestigationCapsule]:
    """Copies to start another session with, by file name: the active capsule, or every open one."""
    found = [capsule for _, capsule in documents.capsules(source.paths)[0]]
    others = [capsule for capsule in found[1:] if every and not capsule.is_finished]
    active, copies, now = active_capsule(source), {}, source.now
    for capsule in (active[1], *others) if active else ():
        fresh = {"capsule_id": new_id("inv", now), "parent_capsule_id": capsule.capsule_id}
        fresh["first_version"] = ""
        reopened = {"status": "active"} if capsule.is_finished else {}
        lineage = str((capsule.model_extra or {}).get("lineage_id", ""))
        name = lineage if is_safe_id(lineage) else fresh["capsule_id"]  # `hydrate` goes by name
        copies[f"{name}.yaml"] = capsule.model_copy(update=fresh | reopened)
    return copies
