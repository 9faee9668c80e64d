"""Lays text out for standard output. Importing Rich would double the time of `cl status`."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

_UNBOUNDED = 100_000  # a pipe gets whole lines
_LEAST_LAST_COLUMN = 12
# The ANSI code of each tone: a verdict's, and then those of the timeline's rows.
_CODES = {
    "good": "32",
    "warning": "33",
    "bad": "1;31",
    "busy": "36",
    "quiet": "2",
    "strong": "1",
    "block": "1;31",
    "failure": "1;35",
    "checkpoint": "32",
    "worker": "36",
    "event": "34",
    "edit": "1",
}


def _is_one_cell_each(text: str) -> bool:
    return text.isascii() or max(text.replace("…", ".")) < "\u0300"  # the first combining mark


def cells(text: str) -> int:
    """Returns how many columns the text takes."""
    if _is_one_cell_each(text):
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _start(text: str, room: int) -> str:
    if _is_one_cell_each(text):
        return text[:room]
    from rich.cells import set_cell_size

    return set_cell_size(text, room).rstrip()


class Terminal:
    """The texts that it is given must be inert already."""

    def __init__(self, *, is_plain: bool = False) -> None:
        """`is_plain` gives whole lines with no colour, wherever the output goes."""
        is_terminal = not is_plain and sys.stdout.isatty()
        columns = "" if is_plain else os.environ.get("COLUMNS", "")
        own = (os.get_terminal_size().columns or 80) if is_terminal else 0
        self.width = (int(columns) if columns.isdecimal() else own) or _UNBOUNDED
        is_dull = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
        self.has_colour = is_terminal and not is_dull
        self.is_ascii = not sys.stdout.encoding.lower().startswith("utf")

    def paint(self, text: str, tone: str) -> str:
        is_painted = self.has_colour and text and tone in _CODES
        return f"\x1b[{_CODES[tone]}m{text}\x1b[0m" if is_painted else text

    def fit(self, text: str, taken: int = 0) -> str:
        """Cuts the text to what is left of a line that has used `taken` columns."""
        room = self.width - taken
        if len(text) * 2 <= room or cells(text) <= room:
            return text
        return _start(text, room - 3) + "..." if room > 3 else ""

    def wrap(self, text: str, taken: int = 0) -> Iterator[str]:
        room = max(2, self.width - taken)
        while len(text) * 2 > room and cells(text) > room:
            line = _start(text, room + 1).rpartition(" ")[0].rstrip() or _start(text, room)
            yield line
            text = text[len(line) :].lstrip()
        yield text

    def table(
        self, rows: Sequence[Mapping[str, str]], tones: Mapping[str, str], spare: Sequence[str] = ()
    ) -> list[str]:
        """Gives a heading and a line for each row. `tones` colours a cell by its text.

        Empty columns are left out, and so are the `spare` ones, in order, until the rest fit.
        Only the last column is ever cut.
        """
        *names, last = rows[0]
        widths = {n: max(len(n), *(cells(row[n]) for row in rows)) + 2 for n in names}
        widths = {name: width for name, width in widths.items() if any(r[name] for r in rows)}
        for name in spare:
            if sum(widths.values()) + _LEAST_LAST_COLUMN > self.width:
                widths.pop(name, None)

        def line(row: Mapping[str, str], tone: str = "") -> str:
            padded = (
                self.paint(row[n], tone or tones.get(row[n], "")) + " " * (width - cells(row[n]))
                for n, width in widths.items()
            )
            end = self.paint(self.fit(row[last], sum(widths.values())), tone)
            return ("".join(padded) + end).rstrip()

        return [line({name: name for name in rows[0]}, "quiet"), *map(line, rows)]

    def console(self) -> Console:
        """Gives Rich's console. Markup is off, since an agent wrote most of what is printed."""
        from rich.console import Console

        return Console(
            color_system="auto" if self.has_colour else None,
            width=self.width,
            markup=False,
            emoji=False,
            highlight=False,
        )
