"""Where format 0.1 kept its documents, and where each belongs now."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from context_lifecycle.errors import InvalidFile
from context_lifecycle.io.yaml_text import YamlDocument
from context_lifecycle.journal import directory
from context_lifecycle.store.kinds import KINDS, kind_of
from context_lifecycle.store.paths import YAML_SUFFIXES, SessionPaths, own_context_dir, session_ids

FLAT_SESSION = "s-migrated"  # not random, so that a second run or a second clone agrees with it
_FINISHED_FOLDERS = ("capsules", "archive")
_NOT_DOCUMENTS = ("sessions", "archived", "pruned", "tmp", "schemas", "templates", "examples")


class Placement(NamedTuple):
    source: Path
    target: Path
    kind: str  # empty for a file of `leases/`, which nothing reads


def placements(anchor: str, own_folders: Mapping[str, str]) -> list[Placement]:
    """Every format 0.1 document. `own_folders` are the config's `guard.*_path` values, by kind."""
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
                f".context/{kind.folder}/ is format 0.1's flat layout, which binds no session."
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
