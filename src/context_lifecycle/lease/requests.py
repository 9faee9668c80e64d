"""A lease as the command line asks for it, laid over the terms that it starts from."""

from __future__ import annotations

import os
from dataclasses import dataclass, fields

from pydantic import ValidationError

from context_lifecycle.errors import UsageError
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.models.config import CLConfig
from context_lifecycle.models.handoff import WorkerHandoff
from context_lifecycle.models.reading import describe, field_name
from context_lifecycle.store.binding_documents import handoff_for
from context_lifecycle.store.portable import Portable

# Each budget's field in a handoff's lease.
LEASE_FIELDS = {
    "minutes": "max_minutes",
    "tool_calls": "max_tool_calls",
    "subagents": "max_subagents",
    "tokens": "max_tokens",
    "context_tokens": "max_context_tokens",
}


@dataclass(frozen=True)
class LeaseRequest:
    """The LEASE flags. None or empty means not given."""

    worker: str | None = None
    task: str | None = None
    minutes: float | None = None
    tool_calls: int | None = None
    subagents: int | None = None
    tokens: int | None = None
    context_tokens: int | None = None
    allow: tuple[str, ...] = ()
    forbid: tuple[str, ...] = ()
    read_only: bool = False

    def __post_init__(self) -> None:
        for budget, amount in self.budgets.items():
            if budget == "subagents" and amount < -1:
                raise UsageError(f"--subagents {amount} makes no sense.", "give 0 or more.")
            if budget != "subagents" and not amount > 0:
                problem = (
                    "is ambiguous: it could mean none or no limit"
                    if amount == 0
                    else "makes no sense"
                )
                raise UsageError(
                    f"{flag(budget)} {amount:g} {problem}.",
                    "give a positive number, or leave the flag out.",
                )
        if not all(path.strip() for path in (*self.allow, *self.forbid)):
            raise UsageError("--allow and --forbid need a path.", "check for an unset variable.")

    @property
    def budgets(self) -> dict[str, float]:
        return {b: getattr(self, b) for b in LEASE_FIELDS if getattr(self, b) is not None}

    def __bool__(self) -> bool:
        return any(getattr(self, field.name) != field.default for field in fields(self))


def flag(budget: str) -> str:
    return "--" + budget.replace("_", "-")


def worker_terms(config: CLConfig, name: str) -> WorkerHandoff:
    worker = config.worker(name)
    if name and worker is None:
        raise UsageError(f"No worker is named {name}.", config.worker_hint(name))
    return handoff_for(worker)


def overlaid(
    base: WorkerHandoff, request: LeaseRequest, anchor: str, **more: object
) -> WorkerHandoff:
    """Flags replace the terms, except that `--forbid` adds to them. `more` are top-level fields."""
    data = base.model_dump(exclude_unset=True)
    scope, lease = data.setdefault("worker_scope", {}), data.setdefault("lease", {})
    lease |= {LEASE_FIELDS[budget]: amount for budget, amount in request.budgets.items()}
    if request.subagents is not None:
        scope["allowed_subagents"] = request.subagents
    root = checkout_of(anchor) or anchor
    if request.allow:
        scope["allowed_paths"] = [_from_root(path, root) for path in request.allow]
    if request.forbid:
        added = [_from_root(path, root) for path in request.forbid]
        scope["forbidden_paths"] = list(dict.fromkeys([*base.worker_scope.forbidden_paths, *added]))
    if request.read_only:
        scope["mutation_policy"] = "read_only"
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
