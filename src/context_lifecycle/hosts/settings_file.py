"""Reads a client's JSON settings, whole or not at all, and edits them in place.

The JSON is edited as text, so comments, layout and all that did not change keep their bytes.
"""

from __future__ import annotations

import contextlib
import copy
import difflib
import json
import os
import re
from dataclasses import dataclass
from typing import Any

from context_lifecycle.errors import InvalidFile
from context_lifecycle.io.file_edit import Change
from context_lifecycle.io.files import read_bytes

_STRING = r'"(?:[^"\\]|\\.)*"'
_COMMENT = r"//[^\r\n]*|/\*.*?\*/"
_GAP = re.compile(rf"(?:\s|{_COMMENT})*", re.DOTALL)
_DECODER = json.JSONDecoder()


def without_comments(text: str) -> str:
    """Turns each comment into as much white space, so that positions and line numbers hold."""

    def blanked(found: re.Match[str]) -> str:
        return found[0] if found[0][0] == '"' else re.sub(r"[^\r\n]", " ", found[0])

    return re.sub(f"{_STRING}|{_COMMENT}", blanked, text, flags=re.DOTALL)


@dataclass(frozen=True)
class _Member:
    """One entry of an object or a list."""

    key: str | None
    value: Any
    start: int  # of the key, where there is one
    value_start: int
    end: int


def edited(text: str, wanted: Any) -> str:
    """Changes `text`, which is valid, as little as it takes to hold `wanted`.

    Taking out an entry that was appended gives back the text as it was.
    """
    editor = _Editor(text)
    start = editor.skip(0)
    old, end = _DECODER.raw_decode(editor.plain, start)
    return text[:start] + editor.value(_Member(None, old, start, start, end), wanted) + text[end:]


class _Editor:
    def __init__(self, text: str) -> None:
        self.text, self.plain = text, without_comments(text)
        self.newline = "\r\n" if "\r\n" in text else "\n"
        indented = re.search(r'^([ \t]+)"', self.plain, re.MULTILINE)
        self.step = indented[1] if indented else "  "

    def skip(self, at: int) -> int:
        gap = _GAP.match(self.text, at)
        return gap.end() if gap else at

    def value(self, old: _Member, wanted: Any) -> str:
        if json.dumps(old.value) == json.dumps(wanted):
            return self.text[old.value_start : old.end]
        margin = self._margin(old.start)
        members = self._members(old) if isinstance(old.value, dict | list) else []
        if type(old.value) is not type(wanted) or not isinstance(wanted, dict | list):
            return self._spelt(wanted, margin)
        inner = self._margin(members[0].start) if members else margin
        inner = margin + self.step if inner == margin else inner
        # Each entry is written with the gap before it, which holds its comments.
        entries, gaps = [], self._gaps(old, members)
        for key, value, at in _matched(members, wanted):
            if at is None:
                name = "" if key is None else f"{json.dumps(key, ensure_ascii=False)}: "
                entries.append(("", f"{self.newline}{inner}{name}{self._spelt(value, inner)}"))
            else:
                lead = self.text[members[at].start : members[at].value_start]
                entries.append((gaps[at][0], gaps[at][1] + lead + self.value(members[at], value)))
        body = "".join(f"{gap}{',' * bool(n)}{entry}" for n, (gap, entry) in enumerate(entries))
        closing = self.text[members[-1].end if members else old.value_start + 1 : old.end]
        if not members and len(closing) == 1:
            closing = self.newline + margin + closing
        return self.text[old.value_start] + body + closing

    def _members(self, container: _Member) -> list[_Member]:
        members, at = [], self.skip(container.value_start + 1)
        while at < container.end - 1:
            key, start = None, at
            if isinstance(container.value, dict):
                key, at = _DECODER.raw_decode(self.plain, at)
                at = self.skip(self.skip(at) + 1)
            value, end = _DECODER.raw_decode(self.plain, at)
            members.append(_Member(key, value, start, at, end))
            at = self.skip(end)
            at = self.skip(at + (self.plain[at] == ","))
        return members

    def _gaps(self, container: _Member, members: list[_Member]) -> list[tuple[str, str]]:
        """Returns what lies before each member: up to its comma, and after it."""
        gaps, at = [], container.value_start + 1
        for member in members:
            comma = self.plain.find(",", at, member.start)
            before, after = (self.text[at:comma], comma + 1) if comma >= 0 else ("", at)
            gaps.append((before, self.text[after : member.start]))
            at = member.end
        return gaps

    def _margin(self, at: int) -> str:
        line = self.text[self.text.rfind("\n", 0, at) + 1 : at]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _spelt(self, value: Any, margin: str) -> str:
        lines = json.dumps(value, indent=self.step, ensure_ascii=False)
        return lines.replace("\n", self.newline + margin)


def _matched(members: list[_Member], wanted: Any) -> list[tuple[str | None, Any, int | None]]:
    """Returns each wanted key and value, with the number of the member that it continues."""
    if isinstance(wanted, dict):
        last = {member.key: at for at, member in enumerate(members)}  # of twins, the last counts
        kept = [
            (m.key, wanted[m.key] if last[m.key] == at else m.value, at)
            for at, m in enumerate(members)
            if m.key in wanted
        ]
        return [*kept, *((key, value, None) for key, value in wanted.items() if key not in last)]
    before, after = [json.dumps(m.value) for m in members], [json.dumps(v) for v in wanted]
    runs = difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    return [
        (None, wanted[new + n], old + n if old + n < old_end else None)
        for _, old, old_end, new, new_end in runs
        for n in range(new_end - new)
    ]


def setting_at(settings: Any, *keys: str) -> Any:
    """Returns the value under these nested keys; None if any is missing, or holds no table."""
    for key in keys:
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings


def loaded_settings(path: str, *, comments: bool = False) -> dict[str, Any]:
    """Returns nothing for a broken file, which a client passes by too."""
    with contextlib.suppress(InvalidFile, OSError):
        return SettingsFile(path, comments=comments).data
    return {}


class SettingsFile:
    """Edit `data`, then take `change()`."""

    def __init__(self, path: str, *, comments: bool = False) -> None:
        self.path = path
        raw = read_bytes(path)
        fix = "mend the file by hand; `cl` has changed nothing."
        try:
            self._text = None if raw is None else raw.decode()
            self._body = (self._text or "").removeprefix("\ufeff")  # not every client reads one
            plain = without_comments(self._body) if comments else self._body
            self._is_blank = not plain.strip()
            self._loaded = {} if self._is_blank else json.loads(plain.rstrip())
        except json.JSONDecodeError as error:
            raise InvalidFile(f"{path}:{error.lineno}: not valid JSON: {error.msg}.", fix) from None
        except UnicodeDecodeError:
            raise InvalidFile(f"{path} is not UTF-8 text.", "save it as UTF-8.") from None
        if not isinstance(self._loaded, dict):
            raise InvalidFile(f"{path} does not hold a JSON object.", fix)
        self.data: dict[str, Any] = copy.deepcopy(self._loaded)

    @property
    def exists(self) -> bool:
        return self._text is not None

    def change(self) -> Change:
        """Plans the edit. A file that the edit leaves empty is removed, unless it is a link."""
        if self.data == self._loaded:
            return Change(self.path, self._text, self._text)
        body = f"{self._body}{{}}\n".lstrip() if self._is_blank else self._body
        text = edited(body, self.data)
        is_empty = "".join(text.split()) == "{}" and not os.path.islink(self.path)
        return Change(self.path, self._text, None if is_empty else text)
