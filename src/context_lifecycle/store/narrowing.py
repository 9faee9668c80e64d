"""The narrower of two compiled policies: one that grants nothing which the first did not."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from context_lifecycle.guard.safety.entries import is_glob
from context_lifecycle.guard.terms import Limits, Scope

Fields = Mapping[str, Any]
Rule = Callable[[Any, Any], Any]  # from the earlier value and the later one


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


def _covers(outer: str, inner: str) -> bool:
    outer, inner = os.path.normpath(outer), os.path.normpath(inner)
    if outer == ".":
        return not inner.startswith(("/", "~", ".."))
    return outer == inner or (not is_glob(outer) and inner.startswith(f"{outer}/"))


def _allowed_by_both(before: Sequence[str], after: Sequence[str]) -> list[str]:
    """An empty list allows anything, so two that have nothing in common give the earlier one."""
    if not before or not after:
        return [*(before or after)]
    kept = [entry for entry in after if any(_covers(outer, entry) for outer in before)]
    dropped = [entry for entry in after if entry not in kept]
    kept += [entry for entry in before if any(_covers(outer, entry) for outer in dropped)]
    return kept or [*before]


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
    "allowed_paths": _allowed_by_both,
    "allowed_tools": _allowed_by_both,
    "forbidden_paths": _all_of,
    "readable_paths": _in_both,
    "mutation_policy": _strictest("read_only", "write_allowed", "destructive_allowed"),
    "root": _earlier,
}
_terms = _by_field({"scope": _by_field(_SCOPE, _either, Scope), "limits": _limits}, _earlier)


def _workers(before: Fields, after: Fields) -> dict[str, Any]:
    return {
        name: _terms(before.get(name, terms), after.get(name, terms))
        for name, terms in {**before, **after}.items()
    }


def dearer_prices(before: Fields, after: Fields) -> dict[str, Any]:
    """A price for a further model is left out, since it could undercut the built-in one."""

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
    "daily": lower_caps,
    "prices": dearer_prices,
    "repos": _allowed_by_both,
    "issuers": _either,
    "snapshots": _either,
    "share": _strictest("deliberate", "all"),
    "memory_store": _earlier,  # an agent may write there whatever its scope
}


def narrower(before: Fields, after: Fields) -> dict[str, Any]:
    return {name: rule(before[name], after[name]) for name, rule in BOUNDS.items()}
