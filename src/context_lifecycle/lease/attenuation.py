"""A worker never gets more than its issuer has left. Pure: values in, values out."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase

from context_lifecycle.errors import Refused
from context_lifecycle.guard import budgets
from context_lifecycle.guard.facts import Holder
from context_lifecycle.guard.safety.entries import entry_within
from context_lifecycle.guard.terms import Scope
from context_lifecycle.models.handoff import WorkerHandoff, WorkerScope

_POLICIES = ("read_only", "write_allowed", "destructive_allowed")  # weakest first
_ISSUING_SECONDS = 15  # may pass between fitting a worker and issuing it


def attenuate(asked: WorkerHandoff, issuers: tuple[Holder, ...], now: float) -> WorkerHandoff:
    """Inherit what was not asked for; raise Refused, naming the field, for more than is left.

    `issuers` is the issuing lease and then its own issuers.
    """
    granted, wanted = asked.model_copy(deep=True), asked.amounts
    for name, available in _available(issuers, now).items():
        budget = budgets.BUDGETS[name]
        if available == 0 and budget.rule:
            raise Refused(
                f"lease.{budget.field}: the issuer has none left.", "checkpoint and stop."
            )
        if wanted.setdefault(name, available) > available:
            raise Refused(
                f"lease.{budget.field}: {wanted[name]:g} is more than the issuer has left, "
                f"{budget.spell(available)}.",
                f"ask for less with {budget.flag}.",
            )
    granted.grant(wanted)
    _narrow(granted.worker_scope, issuers[0].terms.scope, asked.worker_scope.model_fields_set)
    _check_artifacts(granted.input_artifacts, issuers[0].terms.scope)
    return granted


def fitted(asked: WorkerHandoff, issuers: tuple[Holder, ...], now: float) -> WorkerHandoff:
    """For when nobody is there to ask for less: each budget shrinks to what is left."""
    shrunk, available = asked.model_copy(deep=True), _available(issuers, now + _ISSUING_SECONDS)
    shrunk.grant({name: min(n, available.get(name, n)) for name, n in asked.amounts.items()})
    return shrunk


def _available(issuers: tuple[Holder, ...], now: float) -> dict[str, float]:
    """A budget that does not add up is the worker's own, under the same ceiling."""
    amounts = {
        name: budgets.least_left(issuers, name, now)
        if budget.adds_up
        else budgets.limit(issuers[0], name, now)
        for name, budget in budgets.BUDGETS.items()
    }
    return {name: amount for name, amount in amounts.items() if amount is not None}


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
    if outer.sandbox:
        scope.sandbox = True


def _check_artifacts(artifacts: list[str], outer: Scope) -> None:
    readable = [*outer.allowed_paths, *outer.readable_paths]
    for artifact in artifacts if outer.restrict_reads and outer.allowed_paths else ():
        if not entry_within(artifact, readable):
            raise _wider("input_artifacts", artifact, readable)


def _wider(field: str, wanted: str, held: Sequence[str]) -> Refused:
    problem = f"{field}: {wanted} goes beyond what the issuer has, which is {', '.join(held)}."
    return Refused(problem, "ask for the same or less.")
