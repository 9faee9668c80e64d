"""The plan that brings a format 0.1 anchor's documents over. Making it writes nothing."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from context_lifecycle.errors import CLError, InvalidFile
from context_lifecycle.io.file_edit import Change
from context_lifecycle.io.yaml_text import YamlDocument
from context_lifecycle.migrate import old_fields
from context_lifecycle.migrate.old_layout import Placement, placements
from context_lifecycle.models.base import FORMAT_VERSION
from context_lifecycle.models.config import CLConfig
from context_lifecycle.models.handoff import WorkerHandoff
from context_lifecycle.models.reading import parse_document
from context_lifecycle.store import documents
from context_lifecycle.store.governing import governed
from context_lifecycle.store.kinds import KINDS
from context_lifecycle.store.paths import own_config_file, own_context_dir


@dataclass
class Migration:
    """Make the `moves`, then the `changes`. Stopped anywhere, it can be planned again."""

    anchor: str
    moves: list[Placement] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    limits: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # what only a person can mend

    def shown(self, path: str | Path) -> str:
        return os.path.relpath(path, self.anchor)


def plan_migration(anchor: str) -> Migration:
    plan, config = Migration(anchor), own_config_file(anchor)
    found = placements(anchor, _own_folders(plan, config) if config else {})
    plan.moves = [placement for placement in found if placement.source != placement.target]
    handoffs: dict[Path, list[tuple[Placement, WorkerHandoff]]] = {}
    for placement in (placement for placement in found if placement.kind):
        document = _mend(plan, placement.source, placement.target, KINDS[placement.kind].model)
        if isinstance(document, WorkerHandoff):
            handoffs.setdefault(placement.target.parent, []).append((placement, document))
    for folder, theirs in handoffs.items():
        if folder.parent.parent.name != "archived":
            _list_limits(plan, theirs)
    if any(not move.kind for move in plan.moves):
        plan.notes.append("The files of leases/ are kept, and as before nothing reads them.")
    if config is None:
        text = f'clp_version: "{FORMAT_VERSION}"\n'
        plan.changes.append(
            Change(os.path.join(own_context_dir(anchor), "config.yaml"), None, text)
        )
    elif isinstance(settings := _mend(plan, Path(config), Path(config), CLConfig), CLConfig):
        plan.limits += [f"{plan.shown(config)}: {x}" for x in old_fields.config_limits(settings)]
        try:
            governed(anchor, settings)
        except CLError as error:  # the new hooks would block every call
            plan.problems.append(f"{plan.shown(config)}: {error}")
    return plan


def _own_folders(plan: Migration, config: str) -> dict[str, str]:
    data = YamlDocument(Path(config).read_bytes(), plan.shown(config)).data
    guard = data.get("guard") if isinstance(data, dict) else None
    stated = guard if isinstance(guard, dict) else {}
    folders = {kind: str(stated.get(name) or "") for kind, name in old_fields.FOLDER_FIELDS.items()}
    for folder in folders.values():
        if not Path(os.path.normpath(Path(plan.anchor, folder))).is_relative_to(plan.anchor):
            plan.notes.append(f"{folder} lies outside the anchor, so its files are not moved.")
    return {
        kind: folder
        for kind, folder in folders.items()
        if folder and os.path.normpath(folder) != f".context/{KINDS[kind].folder}"
    }


def _mend(plan: Migration, source: Path, target: Path, model: type[BaseModel]) -> BaseModel | None:
    """The document as it will be read, or None if it will not be."""
    before, shown = source.read_bytes().decode(errors="surrogateescape"), plan.shown(source)
    try:
        text, set_aside, kept_comments = old_fields.mended(before, model, shown)
        if not kept_comments:
            plan.changes.append(Change(f"{target}.bak", None, before))
        if set_aside:
            plan.changes.append(Change(str(target), before, text))
            plan.notes.append(
                f"{plan.shown(target)}: kept under `{old_fields.SET_ASIDE}:`, with no effect: "
                f"{', '.join(set_aside)}."
            )
        return parse_document(text.encode(errors="surrogateescape"), model, shown)
    except InvalidFile as error:
        plan.problems.append(str(error))
        return None


def _list_limits(plan: Migration, handoffs: list[tuple[Placement, WorkerHandoff]]) -> None:
    placement, handoff = max(
        handoffs, key=lambda pair: documents.age_order(str(pair[0].source), pair[1].created_at)
    )
    shown = plan.shown(placement.target)
    plan.limits += [f"{shown}: {limit}" for limit in old_fields.handoff_limits(handoff)]
    if len(handoffs) > 1:
        plan.notes.append(f"{shown} binds its session: the newest does now, not the first by name.")
