"""The timeline as lines of text. Rich would take a minute to lay out a long night's log."""

from __future__ import annotations

import functools
import time
from collections.abc import Iterable, Iterator

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.style import Style

from context_lifecycle.text import one_line
from context_lifecycle.views.terminal import is_bounded
from context_lifecycle.views.timeline import TimelineRow
from context_lifecycle.views.wording import actor, words_for

_STYLES = {
    "block": "bold red",
    "failure": "bold magenta",
    "warning": "yellow",
    "checkpoint": "green",
    "worker": "cyan",
    "event": "blue",
    "edit": "bold",
    "call": "none",
    "aside": "dim",
}
_CLOCK_WIDTH = len("00:00:00 ")
_LABEL_WIDTH = 10
_NARROW = 60  # below this, nothing is aligned
_MOST_CHARACTERS = 600
_MOST_DETAIL = 1_200  # all that the journal keeps of an output, whose end matters most


class LogText:
    def __init__(self, console: Console, *, with_output: bool) -> None:
        self._width = console.width if is_bounded(console) else 0
        is_narrow = 0 < self._width < _NARROW
        self._label_width = 0 if is_narrow else _LABEL_WIDTH
        self._indent = " " * (2 if is_narrow else _CLOCK_WIDTH + _LABEL_WIDTH + 1)
        self._with_output = with_output
        self._day: tuple[int, ...] = ()
        self._paint = {
            tone: Style.parse(style).render("{}") if console.color_system else "{}"
            for tone, style in _STYLES.items()
        }

    def lines(self, rows: Iterable[TimelineRow], own_sessions: set[str]) -> Iterator[str]:
        aside, minute = self._paint["aside"].format, -1
        heading = functools.cache(self._heading)
        for row in rows:
            row_minute, second = divmod(int(row.at), 60)
            if row_minute != minute:
                minute, local = row_minute, time.localtime(row.at)
                clock = aside(f"{local.tm_hour:02}:{local.tm_min:02}:%02d")
                if local[:3] != self._day:
                    self._day = local[:3]
                    yield aside(self._fit(time.strftime("%a %Y-%m-%d %Z", local), 0))
            tone, label, text, detail = words_for(row)
            painted, taken = heading(tone, label)
            if who := actor(row, own_sessions):
                text = f"[{who}] {text}"
            if row.count > 1:
                text = f"(x{row.count}) {text}"
            text = self._fit(_flat(text), taken) if self._width else _flat(text)
            yield f"{clock % second} {painted} {text}".rstrip()
            if detail := detail or (row.output if self._with_output else ""):
                yield from (
                    self._indent + aside(part) for part in self._wrap(_flat(detail, _MOST_DETAIL))
                )

    def _heading(self, tone: str, label: str) -> tuple[str, int]:
        """The label as it is printed, and the columns that a line has used by its end."""
        label = self._fit(_flat(label), _CLOCK_WIDTH).ljust(self._label_width)
        return self._paint[tone].format(label), _CLOCK_WIDTH + cell_len(label) + 1

    def _fit(self, text: str, taken: int) -> str:
        room = self._width - taken
        if not self._width or (len(text) if text.isascii() else cell_len(text)) <= room:
            return text
        return set_cell_size(text, room - 3) + "..." if room > 3 else ""

    def _wrap(self, text: str) -> Iterator[str]:
        """A reason is never cut: it is what the reader came for."""
        room = max(2, self._width - len(self._indent))
        while self._width and cell_len(text) > room:
            fits = set_cell_size(text, room)
            line = fits.rpartition(" ")[0] or fits.rstrip()
            yield line
            text = text[len(line) :].lstrip()
        yield text


def _flat(text: str, most: int = _MOST_CHARACTERS) -> str:
    is_plain = len(text) <= most and text.isprintable()
    return text if is_plain else one_line(text, most)
