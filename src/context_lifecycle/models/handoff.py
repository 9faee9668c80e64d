"""A task, and the terms that bind whoever takes it."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from context_lifecycle.guard.budgets import BUDGETS
from context_lifecycle.guard.facts import Limits, Scope, pass_flags
from context_lifecycle.models.base import (
    FORMAT_VERSION,
    Block,
    Deadline,
    Dollars,
    Entries,
    Number,
    PolicyBlock,
    Sentences,
    Text,
    Threshold,
    Version,
    mistake,
    parse_failures,
    parse_minutes,
    parse_time,
    policy_keys_of,
)

MAX_MINUTES = 100_000_000  # keeps a deadline inside the calendar
_USUAL_MINUTES = 30.0  # for a deadline whose length cannot be told: format 0.1's template value

Minutes = Annotated[float, Field(ge=0, le=MAX_MINUTES, description="0 is no limit."), Number]
Count = Annotated[int, Field(ge=0, description="0 is no limit."), Number]
SubagentCount = Annotated[int, Field(ge=-1, description="0 is none; -1 is no limit."), Number]
Seconds = Annotated[float, Field(gt=0), Number]
MutationPolicy = Literal["read_only", "write_allowed", "destructive_allowed"]
VALIDATION_SECONDS = 600.0


class SandboxFields(PolicyBlock):
    """The sandbox's terms, which a handoff's scope, a worker and `loop:` all have."""

    sandbox: bool = Field(default=False, description="The kernel enforces it. Needs `cl run`.")
    no_network: bool = Field(default=False, description="Commands get none. Implies `sandbox`.")
    pass_env: Entries = Field(
        default=[], description="Secret variables that the sandbox lets in, after `cl trust`."
    )
    pass_path: Entries = Field(
        default=[], description="Credentials that the sandbox lets be read, after `cl trust`."
    )

    @field_validator("pass_env")
    @classmethod
    def _names_alone(cls, names: list[str]) -> list[str]:
        if any(mark in name for name in names for mark in "=$*, "):
            raise mistake("takes names of variables", "give each name alone, such as NPM_TOKEN.")
        return names

    @field_validator("pass_path")
    @classmethod
    def _whole_paths(cls, paths: list[str]) -> list[str]:
        if any(not path.startswith(("/", "~/")) or "*" in path for path in paths):
            raise mistake("takes whole paths", "begin each with `/` or `~/`, and use no glob.")
        return paths

    @model_validator(mode="after")
    def _network_needs_the_sandbox(self) -> Self:
        if self.no_network and not self.sandbox:
            self.sandbox = True
        return self

    @property
    def passes(self) -> list[str]:
        return pass_flags(self.pass_env, self.pass_path)


class ScopeFields(SandboxFields):
    """What a handoff's scope and a configured worker have in common."""

    allowed_paths: Entries = Field(default=[], description="Where it may write. Empty: anywhere.")
    forbidden_paths: Entries = Field(default=[], description="No read, no write. Beats allowed.")
    restrict_reads: bool = Field(default=False, description="`allowed_paths` limits reads too.")
    allowed_tools: Entries = Field(default=[], description="Tool names or globs. Empty: any.")
    allowed_subagents: SubagentCount = -1
    mutation_policy: MutationPolicy = "write_allowed"

    @field_validator("allowed_tools")
    @classmethod
    def _whole_tools(cls, tools: list[str]) -> list[str]:
        if any("(" in tool or "," in tool for tool in tools):
            raise mistake("takes whole tool names", "list each name alone, such as `- Bash`.")
        return tools


class BudgetFields(PolicyBlock):
    """What a handoff's lease and a configured worker have in common."""

    max_minutes: Minutes = 0
    max_tool_calls: Count = 0
    max_subagents: SubagentCount = -1
    max_tokens: Count = 0
    max_context_tokens: Count = 0
    max_usd: Dollars = Field(default=0, description="At the API's prices. 0 is no limit.")
    escalation_required_after: Threshold = Field(
        default="", description="When to tell the worker to hand back: `20m`, or `3 failures`."
    )


class WorkerScope(ScopeFields):
    """Where and how a worker may work. Paths are directory prefixes or globs."""

    repo: Text = Field(
        default="", description="The manifest's repo that relative paths start from, if not this."
    )


class Renewal(PolicyBlock):
    """The ceilings that `cl lease renew` raised, counted from the session's start."""

    minutes: Minutes | None = None
    tool_calls: Count | None = None
    subagents: Count | None = None
    tokens: Count | None = None
    usd: Dollars | None = None


class Lease(BudgetFields):
    """How much a worker may use."""

    expires_at: Deadline = Field(default="", description="Default: `created_at` + `max_minutes`.")
    starts_on_first_use: bool = Field(
        default=False, description="Count `max_minutes` from the first call, not from `created_at`."
    )
    renewed_to: Renewal | None = None


class Assignment(Block):
    """What a worker is to deliver, beyond its task."""

    expected_output: Text = ""
    completion_criteria: Text = ""
    input_artifacts: Sentences = Field(default=[], description="Readable under `restrict_reads`.")
    escalation_condition: Text = Field(default="", description="When to hand back unfinished.")
    validation_command: Text = Field(
        default="", description="Must exit 0 for `cl checkpoint --done`. Runs after `cl trust`."
    )
    validation_timeout_seconds: Seconds = VALIDATION_SECONDS


class _HandoffHeader(Block):
    handoff_id: Text = ""
    schema_version: Version = FORMAT_VERSION
    created_at: Text = Field(default="", description="Of a session's handoffs, the newest applies.")
    session_id: Text = Field(default="", description="The session that `cl` wrote it for.")
    source_checkpoint_id: Text = ""
    source_capsule_id: Text = ""
    input_capsule_id: Text = ""
    target_worker_id: Text = ""
    task_description: Text = ""


class WorkerHandoff(Assignment, _HandoffHeader):
    """A task with its scope and lease. It binds the session in whose `handoffs/` it lies."""

    policy_keys: ClassVar = {
        **policy_keys_of(worker_scope=WorkerScope, lease=Lease),
        **dict.fromkeys(("expires_at", "validation_command"), ""),
    }

    needs_content: ClassVar = True  # or a save that failed would lift every limit

    worker_scope: WorkerScope = Field(default_factory=WorkerScope)
    lease: Lease = Field(default_factory=Lease)
    expires_at: Deadline = Field(default="", description="The older place for `lease.expires_at`.")

    @classmethod
    def _check_unknown(cls, key: str) -> None:
        if key == "scope":
            raise mistake("is not a known field", "rename it to worker_scope.", key)
        if key not in ("repo", "repos"):  # `cl context capture` reads them at the top level
            super()._check_unknown(key)

    @property
    def effective_expires_at(self) -> str:
        return self.lease.expires_at or self.expires_at

    @property
    def granted_minutes(self) -> float:
        """The lease's length, also when only its deadline is stated. 0 is no limit."""
        deadline = parse_time(self.effective_expires_at)
        if self.lease.max_minutes or deadline is None:
            return self.lease.max_minutes
        minutes = (deadline - (parse_time(self.created_at) or deadline)) / 60
        return min(minutes, MAX_MINUTES) if minutes > 0 else _USUAL_MINUTES

    @property
    def amounts(self) -> dict[str, float]:
        """How much of each limited budget it grants, renewals aside."""
        stated = [(name, getattr(self.lease, budget.field)) for name, budget in BUDGETS.items()]
        stated.append(("subagents", self.worker_scope.allowed_subagents))
        amounts: dict[str, float] = {}
        for name, amount in stated:
            if amount != BUDGETS[name].no_limit:
                amounts[name] = min(amount, amounts.get(name, amount))
        return amounts

    def grant(self, amounts: Mapping[str, float]) -> None:
        for name, amount in amounts.items():
            setattr(self.lease, BUDGETS[name].field, amount)
        if "subagents" in amounts:  # format 0.1 has two fields for it
            self.worker_scope.allowed_subagents = self.lease.max_subagents

    def is_lease_expired(self, now: datetime | None = None) -> bool:
        deadline = parse_time(self.effective_expires_at)
        return deadline is not None and (now or datetime.now(UTC)).timestamp() > deadline


def terms_of(
    handoff: WorkerHandoff, *, cap: float = 0, written_at: float = 0.0, root: str = ""
) -> dict[str, Any]:
    """Returns plain data for the policy cache. `cap` is the config's most minutes for a lease."""
    scope = Scope(
        **handoff.worker_scope.model_dump(exclude={"allowed_subagents", "repo"}),
        readable_paths=handoff.input_artifacts,
        root=root,
    )
    return {"scope": scope.given(), "limits": _limits(handoff, cap, written_at).given()}


def _limits(handoff: WorkerHandoff, cap: float, written_at: float) -> Limits:
    lease = handoff.lease
    amounts: dict[str, Any] = handoff.amounts
    if cap:
        amounts["minutes"] = min(cap, amounts.get("minutes", cap))
    ceilings = lease.renewed_to or ()
    renewed = {name: n for name, n in ceilings if n not in (None, BUDGETS[name].no_limit)}
    created_at = parse_time(handoff.created_at)
    counts_from_creation = not lease.starts_on_first_use and "minutes" not in renewed
    expires_at = parse_time(handoff.effective_expires_at)
    if expires_at is None and created_at and lease.max_minutes and counts_from_creation:
        expires_at = created_at + lease.max_minutes * 60
    return Limits(
        **amounts | renewed,
        counted_from=min(created_at or written_at, written_at) if counts_from_creation else 0.0,
        expires_at=expires_at,
        escalate_after_minutes=parse_minutes(lease.escalation_required_after),
        escalate_after_failures=parse_failures(lease.escalation_required_after),
    )
