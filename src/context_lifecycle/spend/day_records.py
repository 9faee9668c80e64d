"""Reading the days' journals whole: summing them, and rebuilding one that is damaged."""

from __future__ import annotations

import json
import math
import os
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from context_lifecycle.config.paths import DayPaths, SessionPaths, UserPaths
from context_lifecycle.io.files import Lock, list_names, read_bytes, read_json_lines, write_atomic
from context_lifecycle.session.events import read_events
from context_lifecycle.spend.days import Spent, day_of, line_for, total_in

_AMOUNTS = ("tokens", "usd", "unpriced")
_NAMES = ("session", "repo", "model")


class Day(NamedTuple):
    name: str
    entries: list[dict[str, Any]]
    is_damaged: bool


def days(since: float = 0.0) -> Iterator[Day]:
    names = {name.partition(".")[0] for name in list_names(UserPaths(os.environ).days)}
    return (
        _read_day(name) for name in sorted(names) if name[:1].isdigit() and name >= day_of(since)
    )


def _read_day(name: str) -> Day:
    lines = list(filter(None, (read_bytes(DayPaths(os.environ, name).journal) or b"").split(b"\n")))
    try:
        values = json.loads(b"[" + b",".join(lines) + b"]")  # several times faster than by line
    except ValueError:
        values = read_json_lines(DayPaths(os.environ, name).journal)
    entries = list(filter(_is_entry, values))
    return Day(name, entries, not lines or len(entries) < len(lines) or not total_in(lines[-1]))


def _is_entry(value: Any) -> bool:
    try:
        amounts = value.get("tokens", 0) + value.get("usd", 0) + value.get("unpriced", 0)
        names = value["session"] + value["repo"] + value["model"]
        return isinstance(names, str) and math.isfinite(value["at"] + amounts)
    except (AttributeError, LookupError, OverflowError, TypeError):
        return False


def sums(day: Day, by: str, since: float = 0.0) -> dict[str, Spent]:
    """Returns what was spent under each `day`, `session`, `model` or `repo`."""
    totals: defaultdict[str, list[Any]] = defaultdict(lambda: [0, 0.0, 0])
    for entry in day.entries:
        if entry["at"] >= since:
            total = totals[entry.get(by, day.name)]
            total[0] += entry.get("tokens", 0)
            total[1] += entry.get("usd", 0)
            total[2] += entry.get("unpriced", 0)
    return {key: Spent(tokens=t, usd=usd, unpriced=u) for key, (t, usd, u) in totals.items()}


def rebuild(name: str) -> Spent:
    """Keeps the lines that can be read, and takes the rest from the sessions' own journals.

    The damaged file is kept beside the new one.
    """
    paths = DayPaths(os.environ, name)
    with Lock(paths.lock):
        day = _read_day(name)
        total, lines = Spent(), []
        for entry in [*day.entries, *_lost_entries(day, paths)]:
            spent = Spent(**{key: entry[key] for key in _AMOUNTS if key in entry})
            total = total.plus(spent)
            lines.append(line_for({key: entry[key] for key in ("at", *_NAMES)}, spent, total))
        lines = lines or [line_for({"at": 0, **dict.fromkeys(_NAMES, "unknown")}, total, total)]
        write_atomic(paths.damaged, read_bytes(paths.journal) or b"")
        write_atomic(paths.journal, "\n".join(lines) + "\n")
    return total


def _lost_entries(day: Day, paths: DayPaths) -> Iterator[dict[str, Any]]:
    kept = sums(day, "session")
    listed = (pair for pair in read_json_lines(paths.sessions) if isinstance(pair, list))
    for anchor, name in listed:
        at, spent = _spent_on(day.name, SessionPaths(anchor, name))
        known = kept.get(name, Spent())
        if spent.tokens > known.tokens:
            lost = {"tokens": spent.tokens - known.tokens, "usd": max(0.0, spent.usd - known.usd)}
            yield {"at": at, "session": name, "repo": anchor, "model": "", **lost}


def _spent_on(day: str, paths: SessionPaths) -> tuple[float, Spent]:
    """Tells when a session last worked in that day, and how far its own totals rose in it."""
    at, before, after = 0.0, Spent(), Spent()
    for event in read_events(paths.journal, with_totals=True):
        if event.totals and day_of(event.at) <= day:
            tokens, usd = event.totals.get("own_tokens", 0), event.totals.get("own_usd", 0.0)
            at, after = event.at, Spent(tokens=tokens, usd=usd)
            before = after if day_of(event.at) < day else before
    return at, Spent(tokens=after.tokens - before.tokens, usd=after.usd - before.usd)
