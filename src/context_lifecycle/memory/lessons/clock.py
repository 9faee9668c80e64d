"""The time for lessons, sealing and distilling. Leases never read it, so it cannot stretch one."""

from __future__ import annotations

import os
import time
from datetime import date, datetime, timedelta

from context_lifecycle.errors import UsageError

VARIABLE = "CL_LESSON_CLOCK"
DAY_SECONDS = 86_400


def now() -> float:
    if not (stated := os.environ.get(VARIABLE, "").strip()):
        return time.time()
    try:
        return seconds_of(stated)
    except ValueError:
        problem = f"{VARIABLE} is {stated[:40]!r}, which is not a time."
        raise UsageError(problem, "unset it, or write it as 2030-01-31T09:00Z.") from None


def seconds_of(stamp: str) -> float:
    return datetime.fromisoformat(stamp).timestamp()


def day_of(seconds: float) -> str:
    """The ISO date in local time, since a person's day ends at their own midnight."""
    return time.strftime("%Y-%m-%d", time.localtime(seconds))


def today() -> str:
    return day_of(now())


def yesterday() -> str:
    return (date.fromisoformat(today()) - timedelta(days=1)).isoformat()
