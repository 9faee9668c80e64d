"""A lease as the command line asks for it, laid over the terms that it starts from."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from pydantic import ValidationError

from context_lifecycle.errors import UsageError
from context_lifecycle.guard.budgets import BUDGETS, Budget
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.models.config import CLConfig
from context_lifecycle.models.handoff import MAX_MINUTES, WorkerHandoff
from context_lifecycle.models.reading import describe, field_name
from context_lifecycle.store.binding_documents import handoff_for
from context_lifecycle.store.portable import Portable

_MOST_WHOLE = 10**18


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

    def __post_init__(self) -> None:
        for name, amount in self.budgets.items():
            check_amount(BUDGETS[name], amount, BUDGETS[name].flag)
        if not all(path.strip() for path in (*self.allow, *self.forbid)):
            raise UsageError("--allow and --forbid need a path.", "check for an unset variable.")

    def __bool__(self) -> bool:
        return self != LeaseRequest()


def check_amount(budget: Budget, amount: float, flag: str) -> None:
    """Refuse, by the flag's name, an amount that could not be kept as a limit."""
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
    """Flags replace the terms, except that `--forbid` adds to them. `more` are top-level fields."""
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
    if request.sandbox:
        scope["sandbox"] = True
    prose = {"task_description": request.task, **more}
    data |= Portable(root).data({name: value for name, value in prose.items() if value})
    try:
        return WorkerHandoff.model_validate(data)
    except ValidationError as invalid:
        path, problem, fix = describe(invalid.errors()[0])
        raise UsageError(f"{field_name(path)} {problem}.", fix) from None


def _from_root(path: str, root: str) -> str:
    """A path inside the checkout is stored relative to it, so that it holds in any clone."""
    if not os.path.isabs(path):
        return path
    inside = next((p for p in (path, os.path.realpath(path)) if f"{p}/".startswith(f"{root}/")), "")
    return os.path.relpath(inside, root) + "/" * path.endswith("/") if inside else path
