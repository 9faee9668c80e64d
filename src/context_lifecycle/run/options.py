"""A run's options: its flags, over its worker's keys, over the config's `loop:`."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from context_lifecycle.config import trust
from context_lifecycle.errors import Refused, UsageError
from context_lifecycle.guard.budgets import BUDGETS
from context_lifecycle.lifecycle.requests import LeaseRequest
from context_lifecycle.models.loop import RunFields, RunOptions
from context_lifecycle.models.reading import describe
from context_lifecycle.run.target import Target
from context_lifecycle.session.bindings import in_agent_shell
from context_lifecycle.session.runs import run_of
from context_lifecycle.text import one_line

Flags = Mapping[str, Any]  # the flags that were given, by their keys in RunOptions

_CHECKS = ("gate", "validation_command")
_KEPT = (*_CHECKS, "worktree", "commit")


def flag_of(key: str) -> str:
    return "--validate" if key == "validation_command" else "--" + key.replace("_", "-")


def checked(flags: Flags) -> RunOptions:
    try:
        return RunOptions.model_validate(flags)
    except ValidationError as invalid:
        (key, *_), problem, fix = describe(invalid.errors()[0])
        raise UsageError(f"{flag_of(str(key))} {flags[str(key)]} {problem}.", fix) from None


def inherited(target: Target) -> dict[str, Any]:
    """A resume keeps the last run's worktree and checks, as if their flags were given again."""
    run = run_of(target.session.paths) if target.session and target.resumes else None
    return {key: value for key, value in run.kept_flags.items() if key in _KEPT} if run else {}


def configured(target: Target) -> dict[str, Any]:
    """An agent's run is on its handoff's terms alone: `cycles` would give it fresh leases."""
    if in_agent_shell(os.environ) and target.session and not target.resumes:
        return {}
    config, terms = target.config, target.terms
    keys = _stated(config.loop, RunOptions)
    if terms.validation_command.strip():
        keys.pop("validation_command", None)
    worker = config.worker(terms.target_worker_id)
    return keys | (_stated(worker, RunFields) if worker else {})


def _stated(block: BaseModel, model: type[BaseModel]) -> dict[str, Any]:
    return block.model_dump(include=set(model.model_fields), exclude_unset=True)


def resolve(flags: Flags, target: Target) -> RunOptions:
    """Raises for a command that a file names and this user has not approved."""
    options = checked({**configured(target), **inherited(target), **flags})
    for key, command in options.run_commands.items():
        is_used = key != "worktree_setup" or options.worktree
        if is_used and key not in flags and trust.approver(target.anchor, command) != "person":
            resumed = key in inherited(target)
            raise Refused(
                f"The `{key}` of {'the last run' if resumed else 'the config'} is not trusted "
                f"here: {one_line(command)}",
                f"read it, and give it as {flag_of(key)}."
                if resumed
                else "read it, and run `cl trust`.",
            )
    return options


def approve_checks(flags: Flags, anchor: str) -> None:
    """What a person typed may also run from `cl checkpoint --done`, and after a resume."""
    for key in _CHECKS:
        if flags.get(key):
            trust.approve(anchor, flags[key], "person")


def kept_flags(flags: Flags, target: Target) -> dict[str, Any]:
    given = {**inherited(target), **flags}
    return {key: given[key] for key in _KEPT if given.get(key)}


def spelt(lease: LeaseRequest, flags: Flags) -> list[str]:
    """The flags as they would be typed."""
    named = {"--worker": lease.worker, "--task": lease.task}
    named_too = {"--read-only": lease.read_only, "--sandbox": lease.sandbox}
    pairs = [
        *((flag, value) for flag, value in named.items() if value),
        *((BUDGETS[name].flag, amount) for name, amount in lease.budgets.items()),
        *(("--allow", path) for path in lease.allow),
        *(("--forbid", path) for path in lease.forbid),
        *named_too.items(),
        *((flag_of(key), value) for key, value in flags.items()),
    ]
    return [word for pair in pairs for word in _words(*pair)]


def _words(flag: str, value: object) -> Iterator[str]:
    if value is not False:
        yield flag
    if not isinstance(value, bool):
        yield str(value).removesuffix(".0") if isinstance(value, float) else str(value)
