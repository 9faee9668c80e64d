"""A note as text. Frontmatter that did not change keeps its spelling and its comments."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from context_lifecycle.errors import InvalidFile
from context_lifecycle.io.yaml_text import to_yaml
from context_lifecycle.memory.notes.frontmatter import entries, read_yaml


def render_note(frontmatter: Mapping[str, Any], body: str, old_frontmatter: str = "") -> str:
    header = _respell(frontmatter, old_frontmatter)
    if _parsed(header) != frontmatter:  # anchors or a flow mapping tie the entries together
        header = to_yaml(dict(frontmatter))
    return f"---\n{header}---\n" + (f"\n{body}\n" if body else "")


def _respell(frontmatter: Mapping[str, Any], old: str) -> str:
    pending, parts = dict(frontmatter), []
    for entry in entries(old):
        before = _parsed(entry)
        after = {key: pending.pop(key) for key in before if key in pending}
        parts.append(entry if after == before else to_yaml(after) if after else "")
    return "".join(parts) + (to_yaml(pending) if pending else "")


def _parsed(text: str) -> dict[str, Any]:
    try:
        return read_yaml(text)
    except InvalidFile:
        return {}
