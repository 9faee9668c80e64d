"""The timeline as lines of text. Rich would take a minute to lay out a long night's log."""

from __future__ import annotations

import functools
import time
from collections.abc import Iterable, Iterator

from context_lifecycle.testing.counts import without_colour
from context_lifecycle.text import one_line
from context_lifecycle.views.terminal import Terminal, cells
from context_lifecycle.views.timeline import TimelineRow
from context_lifecycle.views.wording import actor, words_for

_CLOCK_WIDTH = len("00:00:00 ")
_LABEL_WIDTH = 10
_NARROW = 60  # below this, nothing is aligned
_MOST_CHARACTERS = 600
_MOST_DETAIL = 1_200  # all that the journal keeps of an output, whose end matters most


class LogText:
    def __init__(self, out: Terminal, *, with_output: bool) -> None:
        is_narrow = out.width < _NARROW
        self._out, self._with_output = out, with_output
        self._label_width = 0 if is_narrow else _LABEL_WIDTH
        self._indent = " " * (2 if is_narrow else _CLOCK_WIDTH + _LABEL_WIDTH + 1)
        self._day: tuple[int, ...] = ()

    def lines(self, rows: Iterable[TimelineRow], own_sessions: set[str]) -> Iterator[str]:
        out, minute = self._out, -1
        aside = functools.partial(out.paint, tone="quiet")
        heading = functools.cache(self._heading)
        for row in rows:
            row_minute, second = divmod(int(row.at), 60)
            if row_minute != minute:
                minute, local = row_minute, time.localtime(row.at)
                clock = aside(f"{local.tm_hour:02}:{local.tm_min:02}:%02d")
                if local[:3] != self._day:
                    self._day = local[:3]
                    yield aside(out.fit(time.strftime("%a %Y-%m-%d %Z", local)))
            tone, label, text, detail = words_for(row)
            painted, taken = heading(tone, label)
            if who := actor(row, own_sessions):
                text = f"[{who}] {text}"
            if row.count > 1:
                text = f"(x{row.count}) {text}"
            yield f"{clock % second} {painted} {out.fit(_flat(text), taken)}".rstrip()
            if detail := detail or (row.output if self._with_output else ""):
                parts = out.wrap(_flat(without_colour(detail), _MOST_DETAIL), len(self._indent))
                yield from (self._indent + aside(part) for part in parts)

    def _heading(self, tone: str, label: str) -> tuple[str, int]:
        """Returns the label as it is printed, and the columns that a line has used by its end."""
        label = self._out.fit(_flat(label), _CLOCK_WIDTH).ljust(self._label_width)
        return self._out.paint(label, tone), _CLOCK_WIDTH + cells(label) + 1


def _flat(text: str, most: int = _MOST_CHARACTERS) -> str:
    is_plain = len(text) <= most and text.isprintable()
    return text if is_plain else one_line(text, most)
