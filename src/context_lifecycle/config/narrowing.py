"""Narrows one compiled policy by another, so that it grants nothing which the first did not.

A change of policy during an agent's own call may narrow its session, and never widen it: Git can
put back an older config or handoff, by a stash or a checkout that the guards allow.
"""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.guard.budgets import BUDGETS
from context_lifecycle.guard.facts import Limits, Scope
from context_lifecycle.guard.safety.entries import entry_within
from context_lifecycle.io.files import read_state, remove, write_state
from context_lifecycle.models.handoff import WorkerHandoff

Fields = Mapping[str, Any]
Rule = Callable[[Any, Any], Any]  # from the earlier value and the later one

PRESET_WORKER = "(default)"  # in a policy's `workers`, where no subagent's type can match it
_CLOCK_TICK_SECONDS = 0.05  # a file's times come from a coarser clock


def _earlier(before: Any, after: Any) -> Any:
    return before


def _either(before: Any, after: Any) -> Any:
    return before or after


def _all_of(before: Sequence[Any], after: Sequence[Any]) -> list[Any]:
    return [*after, *(item for item in before if item not in after)]


def _in_both(before: Sequence[Any], after: Sequence[Any]) -> list[Any]:
    return [item for item in after if item in before]


def _lower_limit(before: float | None, after: float | None) -> float | None:
    return min((n for n in (before, after) if n is not None), default=None)


def _lower_threshold(before: float, after: float) -> float:
    return min(filter(None, (before, after)), default=0)


def _strictest(*order: str) -> Rule:
    return lambda before, after: min(before, after, key=order.index)


def _allowed_by_both(is_within: Callable[[str, Sequence[str]], bool]) -> Rule:
    """An empty list allows anything, so two that have nothing in common give the earlier one."""

    def narrow(before: Sequence[str], after: Sequence[str]) -> list[str]:
        if not before or not after:
            return [*(before or after)]
        kept = [entry for entry in after if is_within(entry, before)]
        dropped = [entry for entry in after if entry not in kept]
        kept += [entry for entry in before if is_within(entry, dropped)]
        return kept or [*before]

    return narrow


def _tool_within(tool: str, allowed: Sequence[str]) -> bool:
    return any(fnmatchcase(tool.lower(), entry.lower()) for entry in allowed)


def _by_field(rules: Mapping[str, Rule], otherwise: Rule, defaults: type = object) -> Rule:
    """A field that one side leaves out has the value that the class `defaults` gives it."""

    def narrow(before: Fields, after: Fields) -> dict[str, Any]:
        def value(fields: Fields, name: str) -> Any:
            return fields.get(name, getattr(defaults, name, None))

        names = (*getattr(defaults, "__annotations__", ()), *before, *after)
        return {
            name: rules.get(name, otherwise)(value(before, name), value(after, name))
            for name in names
        }

    return narrow


def _limits(before: Fields, after: Fields) -> dict[str, Any]:
    limits: dict[str, Any] = _by_field({}, _lower_limit, Limits)(before, after)
    if before.get("minutes") is None:  # there was no clock to be set back
        limits["counted_from"] = after.get("counted_from", Limits.counted_from)
    return limits


_SCOPE: dict[str, Rule] = {
    "allowed_paths": _allowed_by_both(entry_within),
    "allowed_tools": _allowed_by_both(_tool_within),
    "forbidden_paths": _all_of,
    **dict.fromkeys(("readable_paths", "pass_env", "pass_path"), _in_both),
    "mutation_policy": _strictest("read_only", "write_allowed", "destructive_allowed"),
    "root": _earlier,
}
narrower_scope = _by_field(_SCOPE, _either, Scope)
_terms = _by_field({"scope": narrower_scope, "limits": _limits}, _earlier)


def _workers(before: Fields, after: Fields) -> dict[str, Any]:
    return {
        name: _terms(before.get(name, terms), after.get(name, terms))
        for name, terms in {**before, **after}.items()
    }


def dearer_prices(before: Fields, after: Fields) -> dict[str, Any]:
    """Takes the higher rates. A further model is left out: it could undercut a built-in price."""

    def rate(price: Fields, name: str) -> float:
        return float(price["input"] if price[name] is None else price[name])

    return {
        model: {name: max(rate(price, name), rate(after.get(model, price), name)) for name in price}
        for model, price in before.items()
    }


lower_caps = _by_field({}, _lower_limit)
stricter_guard = _by_field(
    {
        "mode": _strictest("enforce", "observe"),
        "unknown_commands": _strictest("block", "allow"),
        **dict.fromkeys(("allowed_hosts", "not_sensitive", "exempt"), _in_both),
        **dict.fromkeys(("command_rules", "path_rules"), _all_of),
    },
    _either,
)

# The fields of a Policy that bound an agent, and how each is narrowed.
BOUNDS: dict[str, Rule] = {
    "terms": _terms,
    "workers": _workers,
    "guard": stricter_guard,
    "risk": _by_field({"block": _all_of}, _lower_threshold),
    "run_limits": _by_field({}, _either),
    "daily": lower_caps,
    "prices": dearer_prices,
    "repos": _allowed_by_both(entry_within),
    "issuers": _either,
    "snapshots": _either,
    "share": _strictest("deliberate", "all"),
    "memory_store": _earlier,  # an agent may write there whatever its scope
}


def narrower(before: Fields, after: Fields) -> dict[str, Any]:
    return {name: rule(before[name], after[name]) for name, rule in BOUNDS.items()}


# Holding a session's bounds against changes that its agent made.


def bounds_in_force(
    paths: SessionPaths,
    policy: Fields,
    files: Iterable[str],
    was_during_a_call: Callable[[Sequence[float]], bool],
) -> dict[str, Any]:
    """Returns the bounds that bind, with `is_held` if `policy`, read from `files`, is wider."""
    stated = json.loads(json.dumps({name: policy[name] for name in BOUNDS}))
    last = read_state(paths.bounds)
    seen, in_force = (stated | last.get(side, {}) for side in ("stated", "in_force"))
    if "inherited" in last:
        bounds = narrower(stated | last["inherited"], stated)
    elif seen == stated:
        bounds = in_force
    elif was_during_a_call(_changes_since(paths.bounds, files)):
        bounds = narrower(in_force, stated)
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


def held_bounds(paths: SessionPaths, *, with_terms: bool) -> dict[str, Any]:
    """Returns the bounds that a session keeps although its files now state wider ones."""
    last = read_state(paths.bounds)
    held = {k: v for k, v in last.get("in_force", {}).items() if v != last["stated"][k]}
    held.pop("issuers", None)
    if (terms := held.pop("terms", None)) and with_terms:
        limits = terms["limits"] | {"counted_from": 0.0, "expires_at": None}  # a new lease's clock
        held["terms"] = terms | {"limits": limits}
    return held


def within_held_terms(handoff: WorkerHandoff, paths: SessionPaths, worker: str) -> WorkerHandoff:
    """Gives back to a handoff, or to that worker's terms, what the agent's commands took away."""
    last, narrowed = read_state(paths.bounds), handoff.model_copy(deep=True)
    if "in_force" not in last:
        return narrowed
    held, stated = (_terms_in(last[side], worker) for side in ("in_force", "stated"))
    for name, value in held["scope"].items():
        if (
            value
            and value != stated["scope"].get(name, getattr(Scope, name))
            and hasattr(narrowed.worker_scope, name)
        ):
            setattr(narrowed.worker_scope, name, value)
    limits = {name: held["limits"].get(name) for name in BUDGETS}
    narrowed.grant({name: n for name, n in limits.items() if n != stated["limits"].get(name)})
    return narrowed


def _terms_in(bounds: Fields, worker: str) -> Any:
    name = PRESET_WORKER if worker == "default" and worker not in bounds["workers"] else worker
    return bounds["workers"].get(name, bounds["terms"])


def start_from(paths: SessionPaths, inherited: Fields) -> None:
    """Makes a session take its files as they stand, within `inherited`, even during a call."""
    write_state(paths.bounds, {"inherited": inherited})
    remove(paths.cache("policy"))
