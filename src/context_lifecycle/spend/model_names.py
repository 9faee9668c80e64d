"""How a model is named in the table of prices."""

from __future__ import annotations


def plain_name(model: str) -> str:
    """Without its provider, its context marker or its date: `claude-opus-5-5`."""
    name = model.lower().rpartition("/")[2].partition("[")[0].partition("@")[0]
    stem, _, last = name.rpartition("-")
    return stem if len(last) == len("YYYYMMDD") and last.isdigit() else name


def row_key(model: str) -> bytes:
    return f"\n{plain_name(model)!a}\t".encode()
