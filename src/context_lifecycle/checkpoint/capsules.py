"""Writing a session's capsules."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from context_lifecycle.models.capsule import InvestigationCapsule
from context_lifecycle.store import documents
from context_lifecycle.store.paths import SessionPaths, check_id, is_safe_id, new_id
from context_lifecycle.text import timestamp

MAX_ENTRIES = 200


def active_capsule(paths: SessionPaths) -> tuple[str, InvestigationCapsule] | None:
    return next(iter(documents.capsules(paths)[0]), None)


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
    replace: dict[str, Any],
    add: dict[str, Sequence[Any]],
) -> dict[str, Any]:
    """The capsule's fields after an update. None leaves a field alone; `a.b` is a nested list."""
    data = documents.plain(capsule)
    data |= {name: value for name, value in replace.items() if value is not None}
    for name, items in add.items():
        parent, _, leaf = name.rpartition(".")
        owner = data[parent] if parent else data
        fresh = [item for at, item in enumerate(items) if item not in [*owner[leaf], *items[:at]]]
        owner[leaf] = [*owner[leaf], *fresh][-max(MAX_ENTRIES, len(owner[leaf])) :]
    return data | {
        "capsule_id": data["capsule_id"] or new_id("inv", now),
        "schema_version": data["schema_version"] or InvestigationCapsule().schema_version,
        "status": data["status"] or "active",
        "updated_at": timestamp(now),
    }


def successors(source: SessionPaths, now: float, *, every: bool) -> dict[str, InvestigationCapsule]:
    """Copies to start another session with, by file name: the active capsule, or every open one."""
    found = [capsule for _, capsule in documents.capsules(source)[0]]
    others = [capsule for capsule in found[1:] if every and not capsule.is_finished]
    copies = {}
    for capsule in (*found[:1], *others):
        fresh = {"capsule_id": new_id("inv", now), "parent_capsule_id": capsule.capsule_id}
        reopened = {"status": "active"} if capsule.is_finished else {}
        lineage = str((capsule.model_extra or {}).get("lineage_id", ""))
        name = lineage if is_safe_id(lineage) else fresh["capsule_id"]  # `hydrate` goes by name
        copies[f"{name}.yaml"] = capsule.model_copy(update=fresh | reopened)
    return copies
