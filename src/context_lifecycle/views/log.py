"""`cl log`: the rows as lines of text, and the filters that choose them.

It does without Rich, which would take a minute to lay out a long night's log.
"""

from __future__ import annotations

import contextlib
import fnmatch
import functools
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from datetime import time as time_of_day

from context_lifecycle.errors import UsageError
from context_lifecycle.models.base import parse_minutes
from context_lifecycle.testing.counts import without_colour
from context_lifecycle.text import one_line
from context_lifecycle.views.terminal import Terminal, cells
from context_lifecycle.views.timeline import TimelineRow, actor, words_for

_CLOCK_WIDTH = len("00:00:00 ")
_LABEL_WIDTH = 10
_NARROW = 60  # below this, nothing is aligned
_MOST_CHARACTERS = 600
_MOST_DETAIL = 1_200  # all that the journal keeps of an output, whose end matters most

Filter = Callable[[TimelineRow], object]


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


# The filters.


def parse_since(text: str, now: datetime) -> float:
    """Reads a duration, a time of day or a date. It is local time unless it says otherwise."""
    tidy = text.strip().lower().removesuffix("ago").strip()
    if (minutes := parse_minutes(tidy)) is not None:
        return now.timestamp() - minutes * 60
    midnight = datetime.combine(now, time_of_day())
    if day := {"today": midnight, "yesterday": midnight - timedelta(days=1)}.get(tidy):
        return day.timestamp()
    try:
        if re.fullmatch(r"\d?\d(:\d\d){1,2}", tidy):
            moment = datetime.combine(
                now, time_of_day.fromisoformat(re.sub(r"^(\d:)", r"0\1", tidy))
            )
            return (moment - timedelta(days=moment > now)).timestamp()
        return datetime.fromisoformat(re.sub(" ?UTC$", "Z", tidy.upper())).timestamp()
    except ValueError:
        fix = "write it like 30m, 2h, 22:00, yesterday or 2027-01-31T17:00."
        raise UsageError(f"--since {text} is neither a duration nor a time.", fix) from None


def since(text: str) -> Filter:
    start = parse_since(text, datetime.now())
    return lambda row: row.at >= start


def tools(names: Sequence[str]) -> Filter:
    globs = (glob.strip() for name in names for glob in name.split(","))
    pattern = re.compile("|".join(map(fnmatch.translate, globs)), re.IGNORECASE)
    return lambda row: row.tool and pattern.match(row.tool)


def grep(text: str) -> Filter:
    """The text matches as it stands, and as a regular expression if it is one."""
    literal, expression = text.lower(), None
    if set(text) & set(".^$*+?{[(|\\"):
        with contextlib.suppress(re.error):
            expression = re.compile(text, re.IGNORECASE | re.MULTILINE)

    def matches(row: TimelineRow) -> object:
        shown = "\n".join([*words_for(row)[1:], row.output, *row.writes])
        return literal in shown.lower() or (expression and expression.search(shown))

    return matches
