"""A note's frontmatter as people type it, which is often not quite YAML."""

from __future__ import annotations

import json
import re
import textwrap
from typing import Any

from context_lifecycle.errors import InvalidFile

_KEY_LINE = re.compile(r"\s*([\w-]+)\s*[:：](.*)")
_ENTRY_START = re.compile(r"^(?=[^\s-])", re.MULTILINE)
_ITEM_START = re.compile(r"^(?=\S)", re.MULTILINE)
_WITH_VALUE = re.compile(r"([\w-]+ *:|-)[ \t]+(\S.*)", re.DOTALL)
_MOST_LEVELS = 4


def read_yaml(text: str, path: str = "") -> dict[str, Any]:
    data = _parsed(text, path)
    if data is not None and not isinstance(data, dict):
        raise InvalidFile("its frontmatter is not a mapping.", "write it as `key: value` lines.")
    return data or {}


def _parsed(text: str, path: str = "") -> Any:
    from context_lifecycle.io.yaml_text import YamlDocument  # a warm recall parses no YAML

    return YamlDocument(text, path).data


def _parses(text: str) -> bool:
    try:
        _parsed(text)
    except InvalidFile:
        return False
    return True


def entries(header: str) -> list[str]:
    """Each top-level key, with the lines below it."""
    return _ENTRY_START.split(header)


def repaired(header: str) -> str:
    """Valid YAML that says all that was typed, such as `Rule: one coat`; empty if there is none."""
    if re.search(r"&([\w-]+)\s(?s:.*)\*\1\b", header):  # its entries depend on each other
        return ""
    spaced = re.sub(r"(?m)^[ \t]+", lambda indent: indent[0].expandtabs(2), header)
    text = "".join(_quoted(entry, _MOST_LEVELS) for entry in entries(spaced))
    return text if _parses(text) and isinstance(_parsed(text), dict) else ""


def _quoted(entry: str, levels: int) -> str:
    if not levels or _parses(entry):
        return entry
    if pair := _WITH_VALUE.fullmatch(entry):
        comments = re.findall(r"(?m)^#.*\n", entry)
        value = " ".join(re.sub(r"(?m)^#.*\n", "", pair[2]).split())
        value = value[1:-1] if value[0] in "\"'" and value[1:].endswith(value[0]) else value
        return f"{pair[1]} {json.dumps(value, ensure_ascii=False)}\n{''.join(comments)}"
    key, newline, below = entry.partition("\n")
    parts = (_quoted(part, levels - 1) for part in _ITEM_START.split(textwrap.dedent(below)))
    return key + newline + textwrap.indent("".join(parts), "  ")


def salvaged(header: str) -> dict[str, Any]:
    """What broken YAML still says line by line: a note that is marked superseded must stay so."""
    fields: dict[str, Any] = {}
    key = ""
    for line in header.splitlines():
        if pair := _KEY_LINE.match(line):
            key, value = pair[1], pair[2].strip().strip("\"'")
            is_list = value.startswith("[") and value.endswith("]")
            items = [item.strip(" \"'[]") for item in value.split(",")]
            if not (key in fields and line[0].isspace()):  # as an `author` has a `name` too
                fields[key] = items if is_list else value or []
        elif line.strip().startswith("- ") and isinstance(fields.get(key), list):
            fields[key].append(line.strip()[2:].strip(" \"'"))
    return fields
