"""When each hook last left a line in a journal."""

from __future__ import annotations

import os
import time

from context_lifecycle.hosts.registry import records
from context_lifecycle.journal.events import read_events
from context_lifecycle.store.paths import SessionPaths, session_ids
from context_lifecycle.text import count

# The journal's events that only one hook writes.
HOOKS = {
    "client_start": "SessionStart",
    "prompt": "UserPromptSubmit",
    "call": "PreToolUse",
    "result": "PostToolUse",
    "failure": "PostToolUseFailure",
    "subagent_start": "SubagentStart",
    "subagent_stop": "SubagentStop",
    "compaction": "PreCompact",
    "settings": "ConfigChange",
    "stop": "Stop",
    "client_end": "SessionEnd",
}
_RECENT_SESSIONS = 20
_RECENT_BYTES = 1 << 20
_UNITS = (("day", 86_400), ("hour", 3_600), ("minute", 60), ("second", 1))


def last_fired(anchor: str) -> dict[str, dict[str, float]]:
    """For each runtime, each hook's latest time in the most recent sessions."""
    journals = (SessionPaths(anchor, name).journal for name in session_ids(anchor, "tmp/sessions"))
    recent = sorted(filter(os.path.isfile, journals), key=os.path.getmtime)[-_RECENT_SESSIONS:]
    fired: dict[str, dict[str, float]] = {host.name: {} for host in records()}
    for path in recent:
        offset = max(0, os.path.getsize(path) - _RECENT_BYTES)
        for event in read_events(path, offset, with_totals=True):
            if hook := HOOKS.get(event.event):
                times = fired.get((event.totals or {}).get("runtime", ""), {})
                times[hook] = max(times.get(hook, 0), event.at)
    return fired


def describe(times: dict[str, float]) -> str:
    if not times:
        return "No hook has fired here yet."
    by_age: dict[str, list[str]] = {}
    for hook in sorted(times, key=times.__getitem__, reverse=True):
        seconds = max(1.0, time.time() - times[hook])
        age = next(count(seconds // size, unit) for unit, size in _UNITS if seconds >= size)
        by_age.setdefault(age, []).append(hook)
    return "; ".join(f"{', '.join(hooks)} {age} ago" for age, hooks in by_age.items()) + "."
