"""A capsule's files. The first is `NAME.yaml`, and each change adds `NAME@NUMBER-RANDOM.yaml`.

Rewriting a file that Git tracks would stop the next `git switch`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from context_lifecycle.models.capsule import InvestigationCapsule

_LATER_VERSION = re.compile(r"(.+)@(\d{1,9})-[0-9a-f]{8}\.yaml")

Loaded = tuple[str, InvestigationCapsule]  # a file, and what it holds


class CapsuleFile(NamedTuple):
    name: str
    number: int  # 1 for the first
    path: str


def capsule_file(path: str) -> CapsuleFile:
    if later := _LATER_VERSION.fullmatch(os.path.basename(path)):
        return CapsuleFile(later[1], int(later[2]), path)
    return CapsuleFile(os.path.basename(path).rpartition(".")[0], 1, path)


def next_file(last: CapsuleFile) -> str:
    """The random part keeps two clones' versions from conflicting."""
    name = f"{last.name}@{last.number + 1}-{os.urandom(4).hex()}.yaml"
    return os.path.join(os.path.dirname(last.path), name)


def last_versions(paths: Iterable[str]) -> list[str]:
    """One file for each capsule."""
    files = sorted(map(capsule_file, paths))
    numbered = {file.name: file for file in files if file.number > 1}
    return [f.path for f in files if numbered.get(f.name, f) == f]


def first_and_last_versions(paths: Iterable[str]) -> list[str]:
    """The files that `current_versions` chooses among."""
    paths = list(paths)
    firsts = [path for path in paths if capsule_file(path).number == 1]
    return list(dict.fromkeys([*firsts, *last_versions(paths)]))


def current_versions(loaded: Iterable[Loaded]) -> list[Loaded]:
    """Each capsule's last version; or its first, if that was edited by hand afterwards."""
    by_path = dict(loaded)
    firsts = {file.name: file.path for file in map(capsule_file, by_path) if file.number == 1}
    current = []
    for path in last_versions(by_path):
        last, file = by_path[path], capsule_file(path)
        first = firsts.get(file.name) if file.number > 1 else None
        if first and last.first_version not in ("", by_path[first].digest):
            current.append((first, by_path[first].with_warnings_of([last])))
        else:
            current.append((path, last))
    return current
