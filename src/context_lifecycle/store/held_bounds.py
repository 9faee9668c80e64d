"""A change of policy during an agent's own call may narrow its session, and never widen it.

Git can put back an older config or handoff, by a stash or a checkout that the guards allow.
"""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from context_lifecycle.io.files import read_state, remove, write_state
from context_lifecycle.store.narrowing import BOUNDS, Fields, narrower
from context_lifecycle.store.paths import SessionPaths

_CLOCK_TICK_SECONDS = 0.05  # a file's times come from a coarser clock


def bounds_in_force(
    paths: SessionPaths,
    policy: Fields,
    files: Iterable[str],
    was_during_a_call: Callable[[Sequence[float]], bool],
) -> dict[str, Any]:
    """`policy` is what `files` now state. The result has `is_held` if that is wider."""
    stated = json.loads(json.dumps({name: policy[name] for name in BOUNDS}))
    last = read_state(paths.bounds)
    if set(last.get("stated", ())) != set(BOUNDS):
        bounds = stated
    elif last["stated"] == stated:
        bounds = last["in_force"]
    elif was_during_a_call(_changes_since(paths.bounds, files)):
        bounds = narrower(last["in_force"], stated)
    else:
        bounds = stated
    is_held = narrower(bounds, stated) != narrower(stated, stated)
    bounds = bounds if is_held else stated
    # A broken file blocks all work, and states nothing to compare its mended form with.
    if last.get("stated") != stated and not policy["problem"] and os.path.isdir(paths.tmp):
        with contextlib.suppress(OSError):
            write_state(paths.bounds, {"stated": stated, "in_force": bounds})
    return {**bounds, "is_held": is_held}


def _changes_since(mark: str, files: Iterable[str]) -> list[float]:
    since, moments = os.stat(mark).st_mtime - _CLOCK_TICK_SECONDS, []
    for path in files:
        with contextlib.suppress(OSError):
            moments.append(os.stat(path).st_ctime)  # which no program can set back
    return [moment for moment in moments if moment >= since]


def accept_as_stated(paths: SessionPaths) -> None:
    """A person has set the terms, so they hold even while the agent has a call under way."""
    remove(paths.bounds)
    remove(paths.policy_cache)
