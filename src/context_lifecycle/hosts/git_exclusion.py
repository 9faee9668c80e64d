"""Keeping Git from seeing a file of hooks, which names this machine's Python."""

from __future__ import annotations

import os
import re

from context_lifecycle.io.checkouts import checkout_of, common_git_dir
from context_lifecycle.io.file_edit import Change
from context_lifecycle.io.files import read_bytes

_EXCLUDED_BY = "# cl: names this machine's interpreter"


def exclusion(anchor: str, *, add: list[str], drop: list[str]) -> list[Change]:
    """The edit to Git's own exclude list, which is not a tracked file."""
    checkout = anchor and checkout_of(anchor)
    if not checkout:
        return []
    path = f"{common_git_dir(checkout)}/info/exclude"
    raw = read_bytes(path)
    before = None if raw is None else os.fsdecode(raw)
    text = before or ""

    def entry(file: str) -> str:
        pattern = re.sub(r"([*?\[\\])", r"\\\1", os.path.relpath(file, checkout))
        return f"{_EXCLUDED_BY}\n/{pattern}\n"

    for file in drop:
        text = text.replace(entry(file), "")
    for file in (file for file in add if entry(file) not in text):
        text += ("" if text[-1:] in ("", "\n") else "\n") + entry(file)
    return [Change(path, before, text)] if text != (before or "") else []
