"""`cl migrate`: planning the move of a format 0.1 project, and carrying all of it out or none."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from context_lifecycle.config import documents
from context_lifecycle.config.documents import KINDS, parse_document
from context_lifecycle.config.governing import governed
from context_lifecycle.config.paths import own_config_file, own_context_dir
from context_lifecycle.errors import CLError, InvalidFile
from context_lifecycle.hosts import wiring
from context_lifecycle.hosts.claude.install import INSTALLER
from context_lifecycle.hosts.installer import exclusion
from context_lifecycle.hosts.settings_file import SettingsFile
from context_lifecycle.io.file_edit import Change
from context_lifecycle.io.files import read_bytes
from context_lifecycle.io.yaml_text import YamlDocument
from context_lifecycle.models.base import FORMAT_VERSION
from context_lifecycle.models.config import CLConfig
from context_lifecycle.models.handoff import WorkerHandoff
from context_lifecycle.setup import format_0_1
from context_lifecycle.setup.format_0_1 import Placement, placements

_SCRIPT = re.compile(r"\.claude/hooks/(?:pre_tool_use|stop)\.sh")
_AS_INSTALLED = 'bash "${CLAUDE_PROJECT_DIR:-.}/%s"'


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
        plan.limits += [f"{plan.shown(config)}: {x}" for x in format_0_1.config_limits(settings)]
        try:
            governed(anchor, settings)
        except CLError as error:  # the new hooks would block every call
            plan.problems.append(f"{plan.shown(config)}: {error}")
    return plan


def _own_folders(plan: Migration, config: str) -> dict[str, str]:
    data = YamlDocument(Path(config).read_bytes(), plan.shown(config)).data
    guard = data.get("guard") if isinstance(data, dict) else None
    stated = guard if isinstance(guard, dict) else {}
    folders = {kind: str(stated.get(name) or "") for kind, name in format_0_1.FOLDER_FIELDS.items()}
    for folder in folders.values():
        if not Path(os.path.normpath(Path(plan.anchor, folder))).is_relative_to(plan.anchor):
            plan.notes.append(f"{folder} lies outside the anchor, so its files are not moved.")
    return {
        kind: folder
        for kind, folder in folders.items()
        if folder and os.path.normpath(folder) != f".context/{KINDS[kind].folder}"
    }


def _mend(plan: Migration, source: Path, target: Path, model: type[BaseModel]) -> BaseModel | None:
    """Returns the document as it will be read, or None if it will not be."""
    before, shown = source.read_bytes().decode(errors="surrogateescape"), plan.shown(source)
    try:
        text, set_aside, kept_comments = format_0_1.mended(before, model, shown)
        if not kept_comments:
            plan.changes.append(Change(f"{target}.bak", None, before))
        if set_aside:
            plan.changes.append(Change(str(target), before, text))
            plan.notes.append(
                f"{plan.shown(target)}: kept under `{format_0_1.SET_ASIDE}:`, with no effect: "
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
    plan.limits += [f"{shown}: {limit}" for limit in format_0_1.handoff_limits(handoff)]
    if len(handoffs) > 1:
        plan.notes.append(
            f"{shown} limits its session: the newest does now, not the first by name."
        )


# Carrying the plan out.


def apply(moves: Sequence[Placement], changes: Sequence[Change]) -> None:
    """A step that fails takes back those before it. After a kill, plan and apply it again."""
    with contextlib.ExitStack() as undo:
        for source, target, _ in moves:
            _make_folder(target.parent, undo)
            move(source, target)
            undo.callback(move, target, source)
        for change in (change for change in changes if change.is_needed):
            _make_folder(Path(change.path).parent, undo)
            change.sweep()
            change.apply()
            undo.callback(Change(change.path, change.after, change.before).apply)
        undo.pop_all()
    for placement in moves:
        _remove_if_empty(placement.source.parent, os.removedirs)


def move(source: Path, target: Path) -> None:
    """A rename keeps the file's time, which orders documents that state none."""
    if source.is_symlink():
        target.symlink_to(os.path.relpath(source.resolve(), target.parent))
        source.unlink()
    else:
        source.rename(target)


def _make_folder(folder: Path, undo: contextlib.ExitStack) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent, undo)
        folder.mkdir()
        undo.callback(_remove_if_empty, folder, os.rmdir)


def _remove_if_empty(folder: Path, remove: Callable[[Path], None]) -> None:
    with contextlib.suppress(OSError):
        remove(folder)


# The shell hooks that format 0.1's installer wired into Claude Code.


def plan_replacement(anchor: str) -> list[Change]:
    """`cl`'s hooks go in before the old ones come out. Empty if there are no old ones."""

    def is_old(handler: object) -> bool:
        command = str(handler.get("command")) if isinstance(handler, dict) else ""
        if not (script := _SCRIPT.search(command)):
            return False
        # Anyone may call a script `stop.sh`.
        is_guard = b"ContextGuard" in (read_bytes(f"{anchor}/{script[0]}") or b"")
        return is_guard or command.strip() == _AS_INSTALLED % script[0]

    local, *shared = files = [SettingsFile(p) for p in INSTALLER.files(anchor)]
    for settings in files:
        wiring.remove_handlers(settings.data, is_old)
    if not any(settings.change().is_needed for settings in files):
        return []
    INSTALLER.wire(local, anchor)
    excluded = exclusion(anchor, add=[] if local.exists else [local.path], drop=[])
    return [*excluded, local.change(), *(settings.change() for settings in shared)]
