"""A name or a description that a note's author typed, and that is not what gets read."""

from __future__ import annotations

import re
from collections.abc import Iterator

from context_lifecycle.memory.notes.note import Flaw, Note

_SECOND_BLOCK = re.compile(r"\s*---[ \t]*\n(.*?)^---", re.DOTALL | re.MULTILINE)
_ESCAPE = re.compile(r"\\(?:u\w{4}|U\w{8}|x\w\w|.)")


def hidden_text(note: Note) -> Iterator[Flaw]:
    if note.flaw("broken-yaml"):  # which is the reason, and is reported
        return
    for key in ("name", "description"):
        read = note.text(key)
        for typed, why, fix in _typed(note, key):
            if not _words(_ESCAPE.sub(" ", typed)) <= _words(f"{read} {_ESCAPE.sub(' ', read)}"):
                shown = f"is read as {read[:60]!r}" if read else "is not read"
                yield Flaw(kind="hidden", problem=f"its {key} {shown}: {why}.", fix=fix)
                break


def _typed(note: Note, key: str) -> Iterator[tuple[str, str, str]]:
    """Each place where it is written, with what would hide it there and the fix for that."""
    header, line = note.frontmatter_text, rf"""(?im)^( *)["']?{key}["']? *:(.*)"""
    margin = min((len(m[1]) for m in re.finditer(r"(?m)^( *)[^\s#]", header)), default=0)
    own = [found[2].strip() for found in re.finditer(line, header) if len(found[1]) == margin]
    for value in own:
        if len(own) > 1:
            yield value, "it is given twice", "keep one of the two."
        elif not re.match(r"""["']|[|>][\d+-]*(\s|$)""", value):
            why = "YAML takes ` #` for a comment" if "#" in value else "YAML takes it for syntax"
            yield value, why, "put it in double quotes."
    nested = note.frontmatter.get("metadata")
    if isinstance(nested, dict) and isinstance(nested.get(key), str):
        yield nested[key], "`metadata` gives another", "keep one of the two."
    if key == "description" and not note.description:
        for found in re.finditer(line, header):
            yield found[2], "it is indented under another key", "move it to the start of its line."
    second = _SECOND_BLOCK.match(note.body)
    for found in re.finditer(line, second[1] if second else ""):
        yield found[2], "another is in a second frontmatter block", "join the two blocks."


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))
