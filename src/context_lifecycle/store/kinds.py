"""The three kinds of document that a session holds."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel

from context_lifecycle.models.capsule import InvestigationCapsule
from context_lifecycle.models.checkpoint import LoopCheckpoint
from context_lifecycle.models.handoff import WorkerHandoff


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
    """What the document says it is, else the first kind that one of its keys belongs to."""
    stated = (name for name in KINDS if data.get("kind") == name)
    shown = (name for name, kind in KINDS.items() if any(key in data for key in kind.telling_keys))
    return next(stated, None) or next(shown, default)
