"""MEMORY.md, which an agent loads at the start. Lines that are not entries are left alone."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from urllib.parse import unquote

from context_lifecycle.memory.search.catalog import Entry
from context_lifecycle.text import one_line

# What Claude Code loads of it.
MAX_LINES = 200
MAX_BYTES = 25_000
_NEAR = 0.9

_LINK = r"\[((?:\\.|[^\]\\\n]){0,500})\]\((<[^>\n]+>|(?:[^()\n]|\([^()\n]*\)){1,500})\)"
_ENTRY = re.compile(rf"(\ufeff?\s*[-*+] +){_LINK}")
_CODE = re.compile(r"^(```|~~~).*?^\1|`[^`\n]+`", re.DOTALL | re.MULTILINE)


def _target(link: str) -> str:
    """The relative path that a link names; empty for an address or a heading."""
    link = re.sub(r'\s+"[^"]*"$', "", link.strip()).strip("<>").partition("#")[0]
    is_local = link and not re.match(r"[A-Za-z][\w+.-]*:|[/~]", link)
    return os.path.normpath(unquote(link)) if is_local else ""


def file_links(text: str) -> Iterator[str]:
    targets = (_target(link[2]) for link in re.finditer(_LINK, _CODE.sub("", text)))
    return filter(None, targets)


def wiki_links(text: str) -> Iterator[str]:
    for link in re.finditer(r"\[\[([^\[\]|#^\n]+)[^\[\]\n]*\]\]", _CODE.sub("", text)):
        yield link[1].strip().removesuffix("\\")


def updated(index: str, listed: Iterable[Entry], dropped: Collection[str]) -> str:
    """The index with one line for each `listed` note, and none for the `dropped` paths."""
    newline = "\r\n" if "\r\n" in index else "\n"
    pending = {entry.path: entry for entry in listed}
    gone, lines = {*dropped, *pending}, []
    for line in index.splitlines(keepends=True):
        old = _ENTRY.match(line)
        path = _target(old[3]) if old else ""
        if path not in gone or len(list(file_links(line))) > 1:
            lines.append(line)
        elif old and path in pending:
            lines.append(_line(pending.pop(path), old[1], old[2]) + newline)
    if pending and lines and not lines[-1].endswith("\n"):
        lines.append(newline)
    return "".join([*lines, *(_line(entry) + newline for entry in pending.values())])


def with_lines_of(index: str, other: str, new_paths: Mapping[str, str]) -> str:
    """The index, then what another one adds to it. `new_paths` is where that one's notes lie now.

    An entry for a note that is not among them is left out.
    """
    listed, known = set(file_links(index)), set(index.splitlines())
    added = []
    for line in other.removeprefix("\ufeff").splitlines():
        entry = _ENTRY.match(line)
        if entry and (path := _target(entry[3])):
            if path not in new_paths or new_paths[path] in listed:
                continue
            link = entry[3] if new_paths[path] == path else _link(new_paths[path])
            added.append(line[: entry.start(3)] + link + line[entry.end(3) :])
        elif line not in known or not line.strip():
            added.append(line)
    if not any(map(str.strip, added)):
        return index
    newline = "\r\n" if "\r\n" in index else "\n"
    gap = newline if index and not index.endswith("\n") else ""
    return index + gap + "".join(line + newline for line in added)


def repeated(index: str) -> list[str]:
    """The notes that have more than one line."""
    entries = filter(None, map(_ENTRY.match, index.splitlines()))
    counts = Counter(_target(entry[3]) for entry in entries)
    return [path for path, lines in counts.items() if path and lines > 1]


def _link(path: str) -> str:
    return re.sub(r"[ #%:()<>]", lambda found: f"%{ord(found[0]):02X}", path)


def _line(entry: Entry, bullet: str = "- ", title: str = "") -> str:
    title = title or re.sub(r"[\[\]\\]", r"\\\g<0>", entry.name)
    # A link or a comment in a description is text here, or it would hide or claim other lines.
    hint = one_line(entry.description, 150).replace("](", "]\\(").replace("<!--", "<\\!--")
    return f"{bullet}[{title}]({_link(entry.path)})" + (f" — {hint}" if hint else "")


def size_problem(index: str) -> str:
    """Empty until the index nears the size past which Claude Code stops reading it."""
    loaded = re.sub(r"(?sm)\A---\r?\n.*?^---\r?\n|^<!--.*?-->\r?\n?", "", index)
    lines, size = len(loaded.splitlines()), len(loaded.encode("utf-8", "replace"))
    if lines < MAX_LINES * _NEAR and size < MAX_BYTES * _NEAR:
        return ""
    limit = f"{MAX_LINES} lines or {MAX_BYTES // 1000} KB"
    return f"it has {lines:,} lines and {size:,} bytes, and a client loads only {limit}."
