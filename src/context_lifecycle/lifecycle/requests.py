"""The terms of a new lease: what was asked for, cut down to what its issuer has left."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from pydantic import ValidationError

from context_lifecycle.config.binding_documents import handoff_for
from context_lifecycle.config.documents import describe_mistake, field_name
from context_lifecycle.config.narrowing import narrower_scope
from context_lifecycle.config.portable import Portable
from context_lifecycle.errors import Refused, UsageError
from context_lifecycle.guard import budgets
from context_lifecycle.guard.budgets import BUDGETS, Budget
from context_lifecycle.guard.facts import Holder, Scope
from context_lifecycle.guard.safety.entries import entry_within
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.models.config import CLConfig
from context_lifecycle.models.handoff import MAX_MINUTES, SandboxFields, WorkerHandoff, WorkerScope
from context_lifecycle.text import is_under

_PASSES = {"pass_env": " (--pass-env)", "pass_path": " (--pass-path)"}
_MOST_WHOLE = 10**18

_ISSUING_SECONDS = 15  # may pass between fitting a worker and issuing it


@dataclass(frozen=True)
class LeaseRequest:
    """The LEASE flags. None or empty means not given."""

    worker: str | None = None
    task: str | None = None
    budgets: Mapping[str, float] = field(default_factory=dict)  # by their names in BUDGETS
    allow: tuple[str, ...] = ()
    forbid: tuple[str, ...] = ()
    read_only: bool = False
    sandbox: bool = False
    no_network: bool = False
    pass_env: tuple[str, ...] = ()
    pass_path: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name, amount in self.budgets.items():
            check_amount(BUDGETS[name], amount, BUDGETS[name].flag)
        if not all(path.strip() for path in (*self.allow, *self.forbid)):
            raise UsageError("--allow and --forbid need a path.", "check for an unset variable.")

    def __bool__(self) -> bool:
        return self != LeaseRequest()

    def with_sandbox_of(self, terms: SandboxFields) -> LeaseRequest:
        """Adds the sandbox's terms that `loop:` or an earlier lease has."""
        return replace(
            self,
            sandbox=self.sandbox or terms.sandbox,
            no_network=self.no_network or terms.no_network,
            pass_env=tuple(dict.fromkeys((*terms.pass_env, *self.pass_env))),
            pass_path=tuple(dict.fromkeys((*terms.pass_path, *self.pass_path))),
        )


def check_amount(budget: Budget, amount: float, flag: str) -> None:
    """Refuses, by the flag's name, an amount that could not be kept as a limit."""
    can_be_zero = budget.no_limit != 0
    if amount == 0 and not can_be_zero:
        problem = "is ambiguous: it could mean none or no limit"
    elif not budget.no_limit <= amount <= (_MOST_WHOLE if budget.is_whole else MAX_MINUTES / 2):
        problem = "makes no sense"
    else:
        return
    fix = "give 0 or more." if can_be_zero else "give a positive number, or leave the flag out."
    raise UsageError(f"{flag} {amount} {problem}.".replace(".0 ", " "), fix)


def worker_terms(config: CLConfig, name: str) -> WorkerHandoff:
    worker = config.worker(name)
    if name and worker is None:
        raise UsageError(f"No worker is named {name}.", config.worker_hint(name))
    return handoff_for(worker)


def overlaid(
    base: WorkerHandoff, request: LeaseRequest, anchor: str, **more: object
) -> WorkerHandoff:
    """Flags replace the terms, but `--forbid` and the passes add. `more` are top-level fields."""
    granted = base.model_copy(deep=True)
    granted.grant(request.budgets)
    data = granted.model_dump(exclude_unset=True)
    data["lease"] = granted.lease.model_dump(exclude_unset=True)
    scope = data["worker_scope"] = granted.worker_scope.model_dump(exclude_unset=True)
    root = checkout_of(anchor) or anchor
    if request.allow:
        scope["allowed_paths"] = [_from_root(path, root) for path in request.allow]
    if request.forbid:
        added = [_from_root(path, root) for path in request.forbid]
        scope["forbidden_paths"] = list(dict.fromkeys([*base.worker_scope.forbidden_paths, *added]))
    if request.read_only:
        scope["mutation_policy"] = "read_only"
    both = request.with_sandbox_of(base.worker_scope)
    scope |= {name: value for name in SandboxFields.model_fields if (value := getattr(both, name))}
    prose = {"task_description": request.task, **more}
    data |= Portable(root).data({name: value for name, value in prose.items() if value})
    try:
        return WorkerHandoff.model_validate(data)
    except ValidationError as invalid:
        path, problem, fix = describe_mistake(invalid.errors()[0])
        raise UsageError(f"{field_name(path)} {problem}.", fix) from None


def _from_root(path: str, root: str) -> str:
    """A path inside the checkout is stored relative to it, so that it holds in any clone."""
    if not os.path.isabs(path):
        return path
    inside = next((p for p in (path, os.path.realpath(path)) if is_under(p, root)), "")
    return os.path.relpath(inside, root) + "/" * path.endswith("/") if inside else path


# Attenuation: a worker never gets more than its issuer has left. It needs no I/O.


def attenuate(asked: WorkerHandoff, issuers: tuple[Holder, ...], now: float) -> WorkerHandoff:
    """Inherits what was not asked for, and refuses more than is left, naming the field.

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
    """Shrinks each budget to what is left, for when nobody is there to ask for less."""
    shrunk, available = asked.model_copy(deep=True), _available(issuers, now + _ISSUING_SECONDS)
    shrunk.grant({name: min(n, available.get(name, n)) for name, n in asked.amounts.items()})
    return shrunk


def _available(issuers: tuple[Holder, ...], now: float) -> dict[str, float]:
    """Returns what is left of each budget. One that does not add up has the issuer's ceiling."""
    amounts = {
        name: budgets.least_left(issuers, name, now)
        if budget.adds_up
        else budgets.limit(issuers[0], name, now)
        for name, budget in budgets.BUDGETS.items()
    }
    return {name: amount for name, amount in amounts.items() if amount is not None}


def _narrow(scope: WorkerScope, outer: Scope, stated: set[str]) -> None:
    """Fits a worker's scope into its issuer's, and refuses if that drops what was asked for."""
    asked = scope.model_dump(exclude={"allowed_subagents", "repo"})
    if "mutation_policy" not in stated:
        asked["mutation_policy"] = outer.mutation_policy
    if outer.sandbox:
        asked |= {name: list(getattr(outer, name)) for name in _PASSES if name not in stated}
    else:  # it has every credential, and so can pass any
        outer = outer.replace(**{name: asked[name] for name in _PASSES})
    granted = narrower_scope(outer.given(), asked)
    for name, flag in {"allowed_paths": " (--allow)", "allowed_tools": "", **_PASSES}.items():
        if dropped := [entry for entry in asked[name] if entry not in granted[name]]:
            raise _wider(name + flag, dropped[0], getattr(outer, name))
    if granted["mutation_policy"] != asked["mutation_policy"]:
        raise _wider("mutation_policy", scope.mutation_policy, [outer.mutation_policy])
    granted["forbidden_paths"].sort(key=lambda entry: entry not in outer.forbidden_paths)
    for name in asked:
        setattr(scope, name, granted[name])


def _check_artifacts(artifacts: list[str], outer: Scope) -> None:
    readable = [*outer.allowed_paths, *outer.readable_paths]
    for artifact in artifacts if outer.restrict_reads and outer.allowed_paths else ():
        if not entry_within(artifact, readable):
            raise _wider("input_artifacts", artifact, readable)


def _wider(field: str, wanted: str, held: Sequence[str]) -> Refused:
    problem = (
        f"{field}: {wanted} goes beyond what the issuer has, which is {', '.join(held) or 'none'}."
    )
    return Refused(problem, "ask for the same or less.")
