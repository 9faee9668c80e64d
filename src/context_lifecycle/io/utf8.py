"""Reading a person's text file in order to edit it."""

from __future__ import annotations

from context_lifecycle.errors import InvalidFile
from context_lifecycle.io.files import read_bytes


def text_of(path: str) -> str | None:
    """None if there is no such file. Stray bytes survive being written back."""
    data = read_bytes(path)
    if data and b"\0" in data:
        raise InvalidFile(f"{path} is not UTF-8 text.", "save it as UTF-8.")
    return None if data is None else data.decode("utf-8", "surrogateescape")
