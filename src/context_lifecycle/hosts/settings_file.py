"""A client's JSON settings: read whole or not at all, and edited in place."""

from __future__ import annotations

import copy
import json
import os
from typing import Any

from context_lifecycle.errors import InvalidFile
from context_lifecycle.hosts import json_text
from context_lifecycle.io.file_edit import Change
from context_lifecycle.io.files import read_bytes


class SettingsFile:
    """Edit `data`, then take `change()`."""

    def __init__(self, path: str, *, comments: bool = False) -> None:
        self.path = path
        raw = read_bytes(path)
        fix = "mend the file by hand; `cl` has changed nothing."
        try:
            self._text = None if raw is None else raw.decode()
            self._body = (self._text or "").removeprefix("\ufeff")  # not every client reads one
            plain = json_text.without_comments(self._body) if comments else self._body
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
        """The edit to make. A file that the edit leaves empty is removed, unless it is a link."""
        if self.data == self._loaded:
            return Change(self.path, self._text, self._text)
        body = f"{self._body}{{}}\n".lstrip() if self._is_blank else self._body
        text = json_text.edited(body, self.data)
        is_empty = "".join(text.split()) == "{}" and not os.path.islink(self.path)
        return Change(self.path, self._text, None if is_empty else text)
