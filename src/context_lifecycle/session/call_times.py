"""Whether something happened while an agent's own command was running."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Sequence

from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.io.files import list_names
from context_lifecycle.session.events import OUTCOMES, JournalEvent, read_events

_RECENT_BYTES = 4 << 20
_CLOCK_TICK_SECONDS = 0.02  # a file's times come from a coarser clock, which lags
_ENDS_ALL_CALLS = ("client_start", "client_end", "run_end")


def was_during_a_call(paths: SessionPaths, moments: Sequence[float]) -> bool:
    """The calls of the session's workers count as its own."""
    workers = (SessionPaths(paths.anchor, name) for name in list_names(paths.descendants))
    spans = (span for each in (paths, *workers) for span in _spans(each.journal))
    return any(start - _CLOCK_TICK_SECONDS <= at <= end for start, end in spans for at in moments)


def _spans(journal: str) -> Iterator[tuple[float, float]]:
    """When each call ran that could have changed files which the guards did not see it name."""
    size = os.path.getsize(journal) if os.path.exists(journal) else 0
    running: list[tuple[JournalEvent, float]] = []
    for event in read_events(journal, max(0, size - _RECENT_BYTES), with_totals=True):
        at = event.at - (event.totals or {}).get("clock_skew", 0)
        for call, start in [entry for entry in running if _ends(event, entry[0])]:
            running.remove((call, start))
            yield start, at
        is_unseen = vars(event).get("opaque") or (event.kind == "shell" and event.writes)
        if event.event == "call" and is_unseen:
            running.append((event, at))
    yield from ((start, math.inf) for _, start in running)


def _ends(event: JournalEvent, call: JournalEvent) -> bool:
    if event.event in OUTCOMES:
        return event.call == call.call if call.call else event.digest == call.digest
    if event.event in ("stop", "subagent_stop"):
        return event.agent == call.agent
    return event.event in _ENDS_ALL_CALLS and event.source != "compact"
