"""Which rows `cl log` was asked for."""

from __future__ import annotations

import contextlib
import fnmatch
import re
from collections.abc import Callable, Sequence
from datetime import datetime, time, timedelta

from context_lifecycle.errors import UsageError
from context_lifecycle.models.base import parse_minutes
from context_lifecycle.views.timeline import TimelineRow
from context_lifecycle.views.wording import words_for

Filter = Callable[[TimelineRow], object]


def parse_since(text: str, now: datetime) -> float:
    """A duration, a time of day or a date. Local, as the log is, unless it says otherwise."""
    tidy = text.strip().lower().removesuffix("ago").strip()
    if (minutes := parse_minutes(tidy)) is not None:
        return now.timestamp() - minutes * 60
    midnight = datetime.combine(now, time())
    if day := {"today": midnight, "yesterday": midnight - timedelta(days=1)}.get(tidy):
        return day.timestamp()
    try:
        if re.fullmatch(r"\d?\d(:\d\d){1,2}", tidy):
            moment = datetime.combine(now, time.fromisoformat(re.sub(r"^(\d:)", r"0\1", tidy)))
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
