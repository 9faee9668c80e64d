"""A client's JSON settings: read whole or not at all, and rewritten only when they change."""

from __future__ import annotations

import copy
import json
from typing import Any

from context_lifecycle.errors import InvalidFile
from context_lifecycle.io.file_edit import Change
from context_lifecycle.io.files import read_bytes


class SettingsFile:
    """Edit `data`, then take `change()`."""

    def __init__(self, path: str) -> None:
        self.path = path
        raw = read_bytes(path)
        fix = "mend the file by hand; `cl` has changed nothing."
        try:
            self._text = None if raw is None else raw.decode("utf-8-sig")
            self._loaded = json.loads((self._text or "").rstrip() or "{}")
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
        """The edit to make. A file that the edit leaves empty is removed."""
        if self.data == self._loaded:
            return Change(self.path, self._text, self._text)
        text = json.dumps(self.data, indent=2, ensure_ascii=False) + "\n"
        return Change(self.path, self._text, text if self.data else None)
