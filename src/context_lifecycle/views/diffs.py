"""Reads Git's patches file by file, in the order in which a reviewer wants them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from context_lifecycle.guard.facts import Places
from context_lifecycle.guard.safety.sensitive import is_sensitive
from context_lifecycle.secrets import redact, redact_code
from context_lifecycle.testing.tally import is_test_file
from context_lifecycle.text import clip

# `read_patch` takes what `git diff` prints with these.
PATCH_OPTIONS = (
    "--raw",
    "-z",
    "--patch",
    "-M",
    "--no-abbrev",
    "--no-textconv",
    "--submodule=short",
)
GROUPS = ("Source", "Tests", "Generated")
_LINE_CHARACTERS = 2_000
_SETTINGS = (".ini", ".cfg", ".conf", ".properties", ".yaml", ".yml", "rc")  # values need no quotes
_STATUSES = {"A": "added", "D": "deleted", "R": "renamed", "T": "changed type"}
_LINE_KINDS = {"+": "added", "-": "removed", "@": "heading", "\\": "heading"}
_ENTRY = re.compile(r":(\d+) (\d+) \w+ (\w+) (?:([RC])\d*\0([^\0]*)|(\w))\0([^\0]*)\0")
_GENERATED_NAME = re.compile(
    r"(?:[.-]lock(?:\.json|\.yaml|b|file)?|(?:^|/)(?:go\.sum|npm-shrinkwrap\.json|Package\.resolved)"
    r"|\.min\.(?:js|css)|\.(?:js|css)\.map|_pb2(?:_grpc)?\.pyi?|\.pb\.(?:go|cc|h)|\.snap)$"
    r"|(?:^|/)(?:node_modules|dist|__generated__)/"
)
_GENERATED_MARK = re.compile(r"@generated|(?i:generated\b.{0,80}\bdo not (?:edit|modify))")


class DiffLine(NamedTuple):
    kind: str  # added, removed, heading, or empty for a line that stays
    old: int | str  # its number before; empty if it has none
    new: int | str
    text: str  # with its sign


@dataclass
class FileDiff:
    path: str
    status: str = ""
    remark: str = ""  # what else changed, or why no line is shown
    version: str = ""  # the id of its new content
    added: int = 0
    removed: int = 0
    lines: list[DiffLine] = field(default_factory=list)
    unshown_lines: int = 0
    cycles: list[int] = field(default_factory=list)  # those that changed it

    @cached_property
    def group(self) -> str:
        first_lines = "\n".join(line.text for line in self.lines[:8] if line.new in (1, 2, 3))
        if _GENERATED_NAME.search(self.path) or _GENERATED_MARK.search(first_lines):
            return "Generated"
        return "Tests" if is_test_file(self.path) else "Source"


def read_patch(patch: bytes) -> list[FileDiff]:
    """Returns the files of a patch, with source before tests and generated files last."""
    listing, _, text = patch.decode(errors="replace").partition("\0\0")
    sections = iter(re.split(r"(?m)^diff --git .*\n", text)[1:])
    files = []
    for entry in _ENTRY.finditer(listing + "\0"):
        old_mode, mode, version, moved, old_path, letter, path = entry.groups()
        # Git shows a file that became a link as a deletion and an addition.
        section = next(sections, "") + (next(sections, "") if letter == "T" else "")
        lines = list(_numbered(section))
        remarks = {
            f"It was {old_path}.": moved,
            f"Its mode was {old_mode[-3:]}, and is {mode[-3:]}.": letter == "M"
            and old_mode != mode,
            "It is binary or very large, so no lines are shown.": "\nBinary files " in section
            and not lines,
        }
        files.append(
            FileDiff(
                path=path,
                status=_STATUSES.get(moved or letter, ""),
                remark=" ".join(remark for remark, holds in remarks.items() if holds),
                version=version,
                added=sum(line.kind == "added" for line in lines),
                removed=sum(line.kind == "removed" for line in lines),
                lines=lines,
            )
        )
    return in_review_order(files)


def in_review_order(files: Iterable[FileDiff]) -> list[FileDiff]:
    return sorted(files, key=lambda file: GROUPS.index(file.group))


def _numbered(section: str) -> Iterator[DiffLine]:
    for hunk in re.finditer(r"(?m)^@@ -(\d+)\S* \+(\d+).*\n(?:[-+ \\].*\n|\n)*", section):
        old, new = int(hunk[1]), int(hunk[2])
        for text in hunk[0].split("\n")[:-1]:
            kind = _LINE_KINDS.get(text[:1], "")
            in_old, in_new = kind in ("", "removed"), kind in ("", "added")
            yield DiffLine(kind, old if in_old else "", new if in_new else "", text or " ")
            old, new = old + in_old, new + in_new


def make_showable(
    files: Sequence[FileDiff], most_each: int, most: int, *, with_generated: bool = True
) -> None:
    """Cuts the files' lines down to those limits, and redacts them."""
    total = 0
    for file in files:
        if is_sensitive(f"/work/{file.path}", Places(anchor="/work", checkout="/work"), ()):
            file.lines, file.remark = [], "Such a file holds secrets, so no lines are shown."
        is_shown = with_generated or file.group != "Generated"
        lines = file.lines[: min(most_each, most - total) if is_shown else 0]
        code = "\n".join(line.text[1 : _LINE_CHARACTERS * 2].removesuffix("\r") for line in lines)
        texts = redact_code(code).split("\n")
        if file.path.endswith(_SETTINGS):
            texts = [redact(text) for text in texts]
        file.unshown_lines, total = len(file.lines) - len(lines), total + len(lines)
        file.lines = [
            line._replace(text=line.text[0] + clip(text, _LINE_CHARACTERS))
            for line, text in zip(lines, texts, strict=False)
        ]
