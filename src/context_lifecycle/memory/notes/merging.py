"""Every clone adds lines to a store's index and ledger, so Git is told to keep both sides'."""

from __future__ import annotations

from context_lifecycle.io.files import read_bytes, write_atomic
from context_lifecycle.memory.notes.listing import file_in
from context_lifecycle.store.memory_files import INDEX_NAME, LEDGER_NAME

ATTRIBUTES = ".gitattributes"
_RULES = (f"/{LEDGER_NAME} merge=union", f"{INDEX_NAME} merge=union")


def declare_union(store: str) -> None:
    """Each clone writes the same bytes, so that this file does not conflict either."""
    add_lines(file_in(store, ATTRIBUTES), _RULES)


def add_lines(path: str, lines: tuple[str, ...]) -> None:
    text = (read_bytes(path) or b"").decode("utf-8", "surrogateescape")
    if lacking := [line for line in lines if line not in text.splitlines()]:
        gap = "\n" if text and not text.endswith("\n") else ""
        write_atomic(path, text + gap + "".join(f"{line}\n" for line in lacking))
