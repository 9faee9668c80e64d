"""Small helpers for text, and for paths as text, that both the hook and the command line need."""

from __future__ import annotations

import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

MOST_LISTED = 8  # the names that one sentence gives

# C0 and C1 controls, and the marks that reorder a line.
_CONTROLS = [*range(0x20), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_VISIBLE = {code: ascii(chr(code))[1:-1] for code in _CONTROLS if chr(code) not in "\n\t"}


def inert(text: str) -> str:
    """Spells out whatever a terminal would obey. Newlines and tabs stay."""
    return text.translate(_VISIBLE)


def clip(text: str, characters: int) -> str:
    """Returns the text's start, cut between two words unless the last one is very long."""
    if len(text) <= characters:
        return text
    gap = max(text.rfind(space, characters * 3 // 4, characters) for space in " \n")
    return text[: gap if gap > 0 else characters - 1] + "…"


def ending(text: str, characters: int) -> str:
    """Returns the text's end, from the start of a line if one is near, else of a word."""
    if len(text) <= characters:
        return text
    end = text[len(text) - characters + 1 :]
    gap = next((gap for gap in "\n " if gap in end[: characters // 4]), "")
    return "…" + end[end.index(gap) :]


def one_line(text: str, characters: int = 200) -> str:
    return clip(inert(" ".join(text[: characters * 8].split())), characters)


def count(number: float, noun: str) -> str:
    """Spells an amount with its noun: `1 call`, `2,000 calls`, `0.5 minutes`."""
    digits = f"{number:,.2f}".rstrip("0").rstrip(".")
    return f"{digits} {noun}{'' if digits == '1' else 's'}"


def listed(names: Sequence[str]) -> str:
    """Returns the first names, and how many more there are."""
    more = len(names) - MOST_LISTED
    shown = ", ".join(one_line(name) for name in names[:MOST_LISTED])
    return f"{shown} and {more:,} more" if more > 0 else shown


def dollars(amount: float) -> str:
    """Spells `$1,200.50`. An amount under a cent keeps its digits, so it never reads as nothing."""
    return f"${amount:,.2f}" if amount >= 0.01 or not amount else f"${max(amount, 0.0001):.4f}"


def timestamp(seconds: float) -> str:
    """Returns ISO 8601 in UTC, to the millisecond, so that text order is time order."""
    whole, milliseconds = divmod(int(seconds * 1000), 1000)
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(whole)) + f".{milliseconds:03}Z"


def is_under(path: str, folder: str) -> bool:
    """Tells whether `path` is `folder` or lies below it, by their spelling alone."""
    return bool(folder) and (path == folder or path.startswith(folder.rstrip("/") + "/"))
