"""Times and durations as people write them."""

from __future__ import annotations

import re
from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator

from context_lifecycle.models.base import Text, mistake

_DURATION_PART = re.compile(
    r"(\d+(?:\.\d+)?)[ _]*(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?)(?![a-z]) *"
)
_MINUTES_PER = {"s": 1 / 60, "m": 1.0, "h": 60.0, "d": 1440.0}
_FAILURE_COUNT = re.compile(
    r"(\d+)(?:[ _]*(?:failures?|errors?|(?:failed[ _])?(?:attempts?|calls?|tries|try)))?"
)


def parse_time(text: str) -> float | None:
    """Seconds since the epoch for an ISO 8601 time, UTC unless it says otherwise; else None."""
    tidy = re.sub(r" +(?=[+-]\d|Z$)", "", text.strip().upper().replace("UTC", "Z"))
    try:
        moment = datetime.fromisoformat(tidy)
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def parse_minutes(text: str) -> float | None:
    """The minutes in `45m`, `2 hours`, `1h 30m` or `PT20M`; None for anything else."""
    tidy = text.strip().lower().removeprefix("pt")
    if not tidy or _DURATION_PART.sub("", tidy):
        return None
    return sum(float(n) * _MINUTES_PER[unit[0]] for n, unit in _DURATION_PART.findall(tidy))


def parse_failures(text: str) -> int | None:
    """The count in `3` or `3 failures`; None for anything else."""
    found = _FAILURE_COUNT.fullmatch(text.strip().lower())
    return int(found[1]) if found else None


def _check_deadline(text: str) -> str:
    if text.strip() and parse_time(text) is None:
        raise mistake("is not an ISO 8601 time", "write it like 2027-01-31T17:00:00Z.")
    return text.strip()


def _check_threshold(text: str) -> str:
    if text.strip() and parse_minutes(text) is None and parse_failures(text) is None:
        raise mistake(
            "is neither a duration nor a count of failures",
            "write `20m`, `2 hours` or `3 failures`; prose goes in escalation_condition.",
        )
    return text.strip()


Deadline = Annotated[Text, AfterValidator(_check_deadline)]
Threshold = Annotated[Text, AfterValidator(_check_threshold)]
