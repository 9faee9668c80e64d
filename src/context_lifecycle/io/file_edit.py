"""A planned edit to a user's file, which can be shown before it is made."""

from __future__ import annotations

import difflib
from dataclasses import dataclass
from pathlib import Path

from context_lifecycle.errors import InvalidFile
from context_lifecycle.io.files import read_bytes, remove, write_atomic


@dataclass(frozen=True)
class Change:
    """None stands for a file that does not exist."""

    path: str
    before: str | None
    after: str | None

    @property
    def is_needed(self) -> bool:
        return self.before != self.after

    def diff(self) -> str:
        lines = difflib.unified_diff(
            (self.before or "").splitlines(),
            (self.after or "").splitlines(),
            "/dev/null" if self.before is None else self.path,
            "/dev/null" if self.after is None else self.path,
            lineterm="",
        )
        return "\n".join(lines)

    def sweep(self) -> None:
        """Removes what an earlier attempt, which was killed, left half written beside the file."""
        for part in Path(self.path).resolve().parent.glob(f".{'[0-9a-f]' * 12}.part"):
            remove(part)

    def apply(self) -> None:
        if self.after is None:
            remove(self.path)
        elif self.is_needed:
            write_atomic(self.path, self.after)


def text_of(path: str) -> str | None:
    """Returns None if there is no such file. Stray bytes survive being written back."""
    data = read_bytes(path)
    if data and b"\0" in data:
        raise InvalidFile(f"{path} is not UTF-8 text.", "save it as UTF-8.")
    return None if data is None else data.decode("utf-8", "surrogateescape")
