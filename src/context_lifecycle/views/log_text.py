"""The timeline as lines of text. Rich would take a minute to lay out a long night's log."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.style import Style

from context_lifecycle.text import one_line
from context_lifecycle.views.terminal import is_bounded
from context_lifecycle.views.timeline import Row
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
_LABEL_WIDTH = 10
_NARROW = 60  # below this, nothing is aligned
_MOST_CHARACTERS = 600


class LogText:
    def __init__(self, console: Console, *, with_output: bool) -> None:
        self._width = console.width if is_bounded(console) else 0
        is_narrow = 0 < self._width < _NARROW
        self._label_width = 0 if is_narrow else _LABEL_WIDTH
        self._indent = " " * (2 if is_narrow else len("00:00:00  ") + _LABEL_WIDTH)
        self._with_output = with_output
        self._day = ""
        self._paint = {
            tone: Style.parse(style).render("{}") if console.color_system else "{}"
            for tone, style in _STYLES.items()
        }

    def lines(self, rows: Iterable[Row], own_sessions: set[str]) -> Iterator[str]:
        aside, minute, clock = self._paint["aside"].format, -1, ""
        for row in rows:
            row_minute, second = divmod(int(row["at"]), 60)
            if row_minute != minute:
                minute, local = row_minute, time.localtime(row["at"])
                clock = time.strftime("%H:%M", local)
                if (day := time.strftime("%a %Y-%m-%d %Z", local)) != self._day:
                    self._day = day
                    yield aside(self._fit(day, 0))
            tone, label, text, detail = words_for(row)
            label = self._fit(_flat(label), 9).ljust(self._label_width)
            who = actor(row, own_sessions)
            text = _flat(f"[{who}] {text}" if who else text)
            if row["count"] > 1:
                text = f"(x{row['count']}) {text}"
            when, text = aside(f"{clock}:{second:02}"), self._fit(text, len(label) + 10)
            yield f"{when} {self._paint[tone].format(label)} {text}".rstrip()
            if detail := detail or (row.get("output", "") if self._with_output else ""):
                yield from (self._indent + aside(part) for part in self._wrap(_flat(detail)))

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


def _flat(text: str) -> str:
    is_plain = len(text) <= _MOST_CHARACTERS and text.isprintable()
    return text if is_plain else one_line(text, _MOST_CHARACTERS)
