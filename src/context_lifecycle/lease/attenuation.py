"""A worker never gets more than its issuer has left. Pure: values in, values out."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase

from context_lifecycle.errors import Refused
from context_lifecycle.guard import budgets
from context_lifecycle.guard.facts import Holder
from context_lifecycle.guard.safety.entries import entry_within
from context_lifecycle.guard.terms import Scope
from context_lifecycle.lease.requests import LEASE_FIELDS, flag
from context_lifecycle.models.handoff import WorkerHandoff, WorkerScope
from context_lifecycle.text import count

_POLICIES = ("read_only", "write_allowed", "destructive_allowed")  # weakest first


def attenuate(asked: WorkerHandoff, issuers: tuple[Holder, ...], now: float) -> WorkerHandoff:
    """Inherit what was not asked for; raise Refused, naming the field, for more than is left.

    `issuers` is the issuing lease and then its own issuers.
    """
    granted = asked.model_copy(deep=True)
    if (own := asked.worker_scope.allowed_subagents) >= 0:
        other = asked.lease.max_subagents
        granted.lease.max_subagents = own if other < 0 else min(own, other)
    for budget, field in LEASE_FIELDS.items():
        available = _available(issuers, budget, now)
        if available is None:
            continue
        wanted = getattr(granted.lease, field)
        is_given = wanted >= 0 if budget == "subagents" else wanted > 0
        if available == 0 and budget != "subagents":
            raise Refused(f"lease.{field}: the issuer has none left.", "checkpoint and stop.")
        if is_given and wanted > available:
            amount = count(available, budgets.UNITS[budget])
            raise Refused(
                f"lease.{field}: {wanted:g} is more than the issuer has left, {amount}.",
                f"ask for less with {flag(budget)}.",
            )
        setattr(granted.lease, field, wanted if is_given else available)
    granted.worker_scope.allowed_subagents = granted.lease.max_subagents
    _narrow(granted.worker_scope, issuers[0].terms.scope, asked.worker_scope.model_fields_set)
    _check_artifacts(granted.input_artifacts, issuers[0].terms.scope)
    return granted


def _available(issuers: tuple[Holder, ...], budget: str, now: float) -> float | None:
    if budget == "context_tokens":  # a worker has a context of its own, under the same ceiling
        return issuers[0].terms.limits.context_tokens
    return budgets.least_left(issuers, budget, now)


def _narrow(scope: WorkerScope, outer: Scope, stated: set[str]) -> None:
    for entry in scope.allowed_paths if outer.allowed_paths else ():
        if not entry_within(entry, outer.allowed_paths):
            raise _wider("allowed_paths (--allow)", entry, outer.allowed_paths)
    for tool in scope.allowed_tools if outer.allowed_tools else ():
        if not any(fnmatchcase(tool.lower(), entry.lower()) for entry in outer.allowed_tools):
            raise _wider("allowed_tools", tool, outer.allowed_tools)
    if "mutation_policy" not in stated:
        scope.mutation_policy = outer.mutation_policy  # type: ignore[assignment]
    if _POLICIES.index(scope.mutation_policy) > _POLICIES.index(outer.mutation_policy):
        raise _wider("mutation_policy", scope.mutation_policy, [outer.mutation_policy])
    scope.allowed_paths = scope.allowed_paths or list(outer.allowed_paths)
    scope.allowed_tools = scope.allowed_tools or list(outer.allowed_tools)
    scope.forbidden_paths = list(dict.fromkeys([*outer.forbidden_paths, *scope.forbidden_paths]))
    scope.restrict_reads = scope.restrict_reads or outer.restrict_reads


def _check_artifacts(artifacts: list[str], outer: Scope) -> None:
    readable = [*outer.allowed_paths, *outer.readable_paths]
    for artifact in artifacts if outer.restrict_reads and outer.allowed_paths else ():
        if not entry_within(artifact, readable):
            raise _wider("input_artifacts", artifact, readable)


def _wider(field: str, wanted: str, held: Sequence[str]) -> Refused:
    problem = f"{field}: {wanted} goes beyond what the issuer has, which is {', '.join(held)}."
    return Refused(problem, "ask for the same or less.")
