"""Format 0.1: where it kept its documents, and which of its fields and limits differ."""

from __future__ import annotations

import contextlib
import difflib
import itertools
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from context_lifecycle.config.documents import KINDS, describe_mistake, field_name, kind_of
from context_lifecycle.config.paths import YAML_SUFFIXES, SessionPaths, own_context_dir, session_ids
from context_lifecycle.errors import InvalidFile
from context_lifecycle.io.yaml_text import YamlDocument, to_yaml
from context_lifecycle.models.config import CLConfig
from context_lifecycle.models.handoff import WorkerHandoff
from context_lifecycle.session import directory

FLAT_SESSION = "s-migrated"  # not random, so that a second run or a second clone agrees with it
_FINISHED_FOLDERS = ("capsules", "archive")
_NOT_DOCUMENTS = ("sessions", "archived", "pruned", "tmp", "schemas", "templates", "examples")

SET_ASIDE = "format_0_1"
FOLDER_FIELDS = {
    "capsule": "capsule_path",
    "checkpoint": "checkpoint_path",
    "handoff": "handoff_path",
}
_FREE_TEXT_BEFORE = ("escalation_required_after", *FOLDER_FIELDS.values())

_NEVER_BOUND = "was never enforced"
_PATHS = "was compared as raw text, for Write and Edit only"
_LIMITS = {
    "lease.max_minutes": _NEVER_BOUND,
    "lease.max_tool_calls": _NEVER_BOUND,
    "lease.max_subagents": "was enforced only at 0",
    "lease.expires_at": "was missed by the shell hooks",
    "lease.escalation_required_after": _NEVER_BOUND,
    "worker_scope.allowed_subagents": _NEVER_BOUND,
    "worker_scope.allowed_tools": _NEVER_BOUND,
    "worker_scope.allowed_paths": _PATHS,
    "worker_scope.forbidden_paths": _PATHS,
    "worker_scope.mutation_policy": "did not cover shell commands",
    "validation_command": "was never run; it needs `cl trust`",
}

Field = tuple[str | int, ...]


class Placement(NamedTuple):
    source: Path
    target: Path
    kind: str  # empty for a file of `leases/`, which nothing reads


def placements(anchor: str, own_folders: Mapping[str, str]) -> list[Placement]:
    """Places each format 0.1 document. `own_folders` are the config's `guard.*_path`, by kind."""
    context = Path(own_context_dir(anchor))
    flat = Path(_flat_session(anchor).root)
    finished = context / "archived" / f"{FLAT_SESSION}-finished" / "active"
    inside = [
        folder.removeprefix("./").removeprefix(".context/") for folder in own_folders.values()
    ]
    found: list[Placement] = []
    for session_id in session_ids(anchor, "sessions", "archived"):
        paths = SessionPaths(anchor, session_id)
        if not os.path.exists(paths.record):
            found += _of_session(Path(paths.root), Path(paths.root), inside)
    named = [*inside, *(os.path.join(anchor, folder) for folder in own_folders.values())]
    reserved = [context / name for name in _NOT_DOCUMENTS]
    found += (
        placement
        for placement in _of_session(context, flat, named)
        if placement.source.is_relative_to(anchor)
        and not any(map(placement.source.is_relative_to, reserved))
    )
    for name in _FINISHED_FOLDERS:
        found += _of_folder(context / name, finished, "capsule")
    found += _of_folder(context / "leases", flat / "leases", "")
    first_of_each = {placement.source: placement for placement in reversed(found)}
    return _without_clashes(list(reversed(first_of_each.values())))


def flat_layout_problems(anchor: str) -> Iterator[str]:
    for kind in KINDS.values():
        if _yaml_under(Path(own_context_dir(anchor), kind.folder)):
            yield (
                f".context/{kind.folder}/ is format 0.1's flat layout, which no session reads."
                "\n  Fix: run `cl migrate`."
            )


def _flat_session(anchor: str) -> SessionPaths:
    """One that has been resumed or ended would hide whatever was added to it."""
    names = (f"{FLAT_SESSION}-{n}".removesuffix("-1") for n in itertools.count(1))
    candidates = (SessionPaths(anchor, name) for name in names)
    return next(
        paths
        for paths in candidates
        if not paths.is_archived and not directory.successors(anchor, paths.session_id)
    )


def _of_session(old: Path, new: Path, own_folders: list[str]) -> Iterator[Placement]:
    """A folder that the user chose may hold other YAML too, so there the content decides."""
    for folder in (Path(os.path.normpath(old / name)) for name in own_folders):
        for file in _yaml_under(folder):
            if kind := _kind_shown(file):
                yield Placement(file, new / KINDS[kind].folder / file.name, kind)
    for kind, (name, _, _) in KINDS.items():
        yield from _of_folder(old / name, new / name, kind)


def _of_folder(old: Path, new: Path, kind: str) -> Iterator[Placement]:
    for file in _yaml_under(old):  # the shell hooks read subfolders; `cl` does not
        yield Placement(file, new / "-".join(file.relative_to(old).parts), kind)


def _yaml_under(folder: Path) -> list[Path]:
    files = (f for f in folder.rglob("*") if f.suffix.lower() in YAML_SUFFIXES and f.name[0] != ".")
    return sorted(filter(Path.is_file, files))


def _kind_shown(file: Path) -> str:
    with contextlib.suppress(InvalidFile):
        data = YamlDocument(file.read_bytes(), file.name).data
        return kind_of(data, default="") if isinstance(data, dict) else ""
    return ""


def _without_clashes(wanted: list[Placement]) -> list[Placement]:
    """Nothing is overwritten: a name that is taken gets a number."""
    taken: set[Path] = set()
    placed = []
    for source, first, kind in wanted:
        target, numbers = first, itertools.count(2)
        while target != source and (target in taken or os.path.lexists(target)):
            target = first.with_stem(f"{first.stem}-{next(numbers)}")
        taken.add(target)
        placed.append(Placement(source, target, kind))
    return placed


# Fields that format 0.1 tolerated and `cl` refuses, and limits that it ignored and `cl` keeps.


class Mended(NamedTuple):
    text: str
    set_aside: dict[str, Any]
    kept_comments: bool = True


def mended(text: str, model: type[BaseModel], source: str) -> Mended:
    """Moves what cannot bind to a top-level `format_0_1:` block.

    A misspelt limit or a bad value stays put: only its author knows what it was meant to be.
    """
    raw = text.encode(errors="surrogateescape")
    data, fields = YamlDocument(raw, source).data, {}
    while field := next(filter(None, map(_harmless, _errors(data, model))), None):
        owner = data
        try:
            for step in field[:-1]:
                owner = owner[step]
            fields[field] = owner.pop(field[-1])
        except LookupError:
            break
    if not fields:
        return Mended(text, {})
    set_aside = {field_name(field): value for field, value in fields.items()}
    data[SET_ASIDE] = (data.get(SET_ASIDE) or {}) | set_aside
    original = YamlDocument(raw, source)
    edited = _without_lines(text, [original.line_of(field) for field in fields])
    block = to_yaml({SET_ASIDE: set_aside})
    edited += block.replace("\n", "\r\n") if "\r\n" in text else block
    try:
        is_faithful = _tidy(YamlDocument(edited, source).data) == _tidy(data)
    except InvalidFile:
        is_faithful = False
    return Mended(
        edited if is_faithful else to_yaml(data), set_aside, is_faithful or "#" not in text
    )


def _errors(data: Any, model: type[BaseModel]) -> list[ErrorDetails]:
    try:
        model.model_validate(data)
    except ValidationError as invalid:
        return invalid.errors()
    return []


def _harmless(error: ErrorDetails) -> Field | None:
    field, problem, fix = describe_mistake(error)
    if field and field[-1] in _FREE_TEXT_BEFORE:
        return field
    if problem != "is not a known field":
        return None
    meant = re.findall(r"^rename it to (\w+)", fix)
    return None if difflib.get_close_matches(str(field[-1]).lower(), meant, cutoff=0.8) else field


def _without_lines(text: str, numbers: list[int]) -> str:
    """Drops each numbered line, with the value that continues below it."""
    kept, depth = [], None
    for number, line in enumerate(text.splitlines(keepends=True), start=1):
        indent = len(line) - len(line.lstrip(" "))
        is_value = depth is not None and indent + line.lstrip().startswith("- ") > depth
        if number in numbers:
            depth = indent
        elif not is_value or line.lstrip().startswith("#"):
            kept.append(line)
            depth = depth if line.strip()[:1] in ("", "#") else None
    return "".join(kept).removesuffix("\n") + "\n"


def _tidy(value: Any) -> Any:
    """A block whose last field has gone reads as null."""
    if isinstance(value, dict):
        return {key: _tidy(item) for key, item in value.items()} or None
    return [_tidy(item) for item in value] if isinstance(value, list) else value


def handoff_limits(handoff: WorkerHandoff) -> Iterator[str]:
    stated = handoff.model_dump(exclude_defaults=True)
    for field, before in _LIMITS.items():
        block, _, name = field.rpartition(".")
        value = (stated.get(block, {}) if block else stated).get(name)
        if value is not None and (field, value) != ("lease.max_subagents", 0):
            yield f"{field}: {_shown(value)} ({before})"


def config_limits(config: CLConfig) -> Iterator[str]:
    if minutes := config.loop.max_cycle_minutes:
        yield f"loop.max_cycle_minutes: {_shown(minutes)} (now caps every lease)"
    if config.loop.checkpoint_on_stop is True:
        yield "loop.checkpoint_on_stop: true (now holds an agent back once if it has unsaved work)"
    for worker in config.workers:
        terms = worker.model_dump(exclude_defaults=True, exclude={"id", "task"})
        listed = "; ".join(f"{name}: {_shown(value)}" for name, value in terms.items())
        if listed:
            yield f"worker {worker.id}: {listed} (now hold under --worker, watchers and subagents)"


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(value)
    return f"{value:g}" if isinstance(value, float) else str(value)
