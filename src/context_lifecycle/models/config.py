"""The models of `.context/config.yaml`, one for each of its blocks."""

from __future__ import annotations

import difflib
import ipaddress
import re
import shlex
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from context_lifecycle.guard.catalogue import FIXED, RULES
from context_lifecycle.models.base import (
    FORMAT_VERSION,
    AsList,
    Block,
    ConfigVersion,
    Dollars,
    Entries,
    Number,
    PolicyBlock,
    Text,
    mistake,
    policy_keys_of,
)
from context_lifecycle.models.handoff import (
    Assignment,
    BudgetFields,
    Count,
    Minutes,
    ScopeFields,
    Seconds,
)
from context_lifecycle.models.loop import LoopConfig, RunFields

API_LANES = ("anthropic", "openai")

_FOLDER_FIELDS = ("capsule_path", "checkpoint_path", "handoff_path")

MAX_PROTOCOL_BYTES = 1_500

RiskFlag = Literal[
    "long_lived_session",
    "high_parallelism",
    "subagent_heavy",
    "checkpoint_stale",
    "reload_scope_too_large",
]


# It has no base URL: a cloned repository must not choose where its user's key is sent.
class DistillConfig(PolicyBlock):
    """Which model turns sealed logs into proposed lessons."""

    lane: Text = Field(
        default="auto",
        description="`anthropic`, `openai` or a client's name. `auto` takes the first one ready.",
    )
    model: Text = Field(default="", description="Default: the lane's own.")
    timeout_seconds: Annotated[float, Number] = Field(
        default=300, gt=0, le=86_400, description="How long to wait for one day's reply."
    )


class OwnRule(PolicyBlock):
    """What a user's own command and path rules share."""

    id: Text = Field(description="The name that a block shows and that `exempt` takes.")
    level: Literal["fatal", "high", "warn"] = Field(
        default="high", description="`high` blocks unless the lease is `destructive_allowed`."
    )
    message: Text = Field(default="", description="What the agent should do instead.")

    @field_validator("id")
    @classmethod
    def _id_is_free(cls, value: str) -> str:
        if value in RULES:
            raise mistake("is the id of a built-in rule", "choose another.")
        return value


class CommandRule(OwnRule):
    """A command that the agent must not run."""

    command: Text = Field(
        description="A program, then words that must all be among its arguments. Globs work."
    )

    @field_validator("command")
    @classmethod
    def _one_command(cls, value: str) -> str:
        try:
            words = shlex.split(value)
        except ValueError:
            raise mistake("has an unclosed quote", "close it.") from None
        if {"|", "&&", "||", ";"} & set(words) or value.strip()[0] in "^“‘":
            raise mistake("is not one plain command", "write it like `terraform apply`.")
        return value


class PathRule(OwnRule):
    """Paths that the agent must leave alone."""

    path: Entries = Field(min_length=1, description="Folders, files or globs, as in a scope.")
    access: Literal["any", "write"] = Field(
        default="any", description="`write` still lets the agent read."
    )


class GuardConfig(PolicyBlock):
    """How ContextGuard judges tool calls."""

    mode: Literal["enforce", "observe"] = Field(
        default="enforce", description="`observe` records what would be blocked and blocks nothing."
    )
    require_capsule: bool = Field(default=False, description="Block work until a capsule exists.")
    enforce_lease: bool = Field(default=True, description="False turns off time limits only.")
    unknown_commands: Literal["allow", "block"] = Field(
        default="allow", description="What to do with a program whose effects are unknown."
    )
    dangerous_commands: bool = Field(default=True, description="The dangerous-command guard.")
    sensitive_files: bool = Field(default=True, description="The sensitive-file guard.")
    secrets: bool = Field(default=True, description="The guard against writing secrets.")
    internal_addresses: bool = Field(default=True, description="The private-address guard.")
    allowed_hosts: Entries = Field(
        default=[], description="Private hosts that may be fetched: names, globs, addresses, CIDRs."
    )
    not_sensitive: Entries = Field(
        default=[], description="Paths or globs that the sensitive-file guard leaves alone."
    )
    command_rules: Annotated[list[CommandRule], AsList] = Field(
        default=[], description="Your own rules about commands."
    )
    path_rules: Annotated[list[PathRule], AsList] = Field(
        default=[], description="Your own rules about paths."
    )
    exempt: Entries = Field(default=[], description="The ids of rules to turn off.")
    capsule_path: str = Field(default=".context/active/", description="Fixed; from format 0.1.")
    checkpoint_path: str = Field(
        default=".context/checkpoints/", description="Fixed; from format 0.1."
    )
    handoff_path: str = Field(default=".context/handoffs/", description="Fixed; from format 0.1.")

    @field_validator(*_FOLDER_FIELDS)
    @classmethod
    def _folders_are_fixed(cls, value: str, info: ValidationInfo) -> str:
        default: str = cls.model_fields[info.field_name or ""].default
        if value.strip("/").removeprefix("./") != default.strip("/"):
            raise mistake(
                "names a folder that `cl` does not read",
                "remove the line, or run `cl migrate` to move the files into a session.",
            )
        return value

    @field_validator("allowed_hosts")
    @classmethod
    def _hosts_are_bare(cls, hosts: list[str]) -> list[str]:
        for host in hosts:
            try:
                ipaddress.ip_network(host, strict=False)
            except ValueError:
                if not re.fullmatch(r"[\w*?.-]+", host):
                    fix = "write a name, an address or a CIDR range, with no scheme, port or path."
                    raise mistake(f"holds `{host}`, which is not a host", fix) from None
        return hosts

    @field_validator("exempt")
    @classmethod
    def _exemptions_take_effect(cls, ids: list[str], info: ValidationInfo) -> list[str]:
        own = [*info.data.get("command_rules", ()), *info.data.get("path_rules", ())]
        known = [*RULES, *(rule.id for rule in own)]
        for name in ids:
            if name in FIXED or any(r.id == name and r.level == "fatal" for r in own):
                raise mistake(f"names `{name}`, which cannot be exempted", "remove it.")
            if name not in known:
                near = difflib.get_close_matches(name, known, n=1)
                fix = f"change it to {near[0]}." if near else "use the id that ends a block."
                raise mistake(f"names `{name}`, which is not a guard rule", fix)
        return ids

    def settings(self) -> dict[str, Any]:
        """Returns the fields of `GuardSettings`, as JSON values."""
        return self.model_dump(mode="json", exclude=set(_FOLDER_FIELDS))


class MemoryConfig(PolicyBlock):
    """Where notes are kept."""

    store: Text = Field(
        default="", description="A folder, relative to the anchor. Default: private, in your home."
    )


class DailyCaps(PolicyBlock):
    """What all sessions together may use in one local day."""

    usd: Dollars = Field(default=0, description="0 is no cap.")
    tokens: Count = 0


class Price(PolicyBlock):
    """Dollars for a million tokens. 0 is a price."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = Field(default=None, description="Default: as `input`.")
    cache_write: Dollars | None = Field(default=None, description="Default: as `input`.")


class WatcherConfig(PolicyBlock):
    """Dispatches a worker when a matching file appears or changes."""

    id: Text
    watch_path: Text = Field(description="A file or folder, relative to the anchor.")
    trigger_on: Text = Field(default="", description="What a file must show. Empty: any change.")
    dispatch_worker: Text = Field(description="A worker's id.")


class _WorkerName(PolicyBlock):
    id: Text = Field(description="A subagent of this type runs under these terms too.")
    task: Text = ""


class WorkerConfig(RunFields, Assignment, ScopeFields, BudgetFields, _WorkerName):
    """Named terms, for `--worker`, `default_worker`, watchers and subagents."""

    model_config = PolicyBlock.model_config


class RiskConfig(PolicyBlock):
    """Where each measured `context_risk` flag rises. 0 turns a measure off."""

    session_minutes: Minutes = Field(default=720, description="long_lived_session: age.")
    context_tokens: Count = Field(default=400_000, description="long_lived_session: context size.")
    live_subagents: Count = Field(default=12, description="high_parallelism.")
    total_subagents: Count = Field(default=45, description="subagent_heavy.")
    unsaved_calls: Count = Field(default=200, description="checkpoint_stale: calls that may write.")
    bytes_loaded: Count = Field(
        default=5_000_000, description="reload_scope_too_large: tool output since compaction."
    )
    block: Annotated[list[RiskFlag], AsList] = Field(
        default=[], description="Measured flags that block. The others warn once."
    )


class CheckConfig(PolicyBlock):
    """A formatter, linter or test that runs after an edit, once `cl trust` has approved it."""

    glob: Entries = Field(min_length=1, description="The files whose edits set it off.")
    command: Text = Field(min_length=1, description="`{files}` stands for the edited files.")
    timeout_seconds: Annotated[Seconds, Field(le=300)] = 30
    debounce_seconds: Annotated[float, Field(ge=0), Number] = Field(
        default=30, description="The least time between two runs."
    )


class ConductConfig(PolicyBlock):
    """A working protocol in the brief, and warnings about what can be observed of it."""

    enabled: bool = True
    protocol: Text = Field(default="", description="Replaces the built-in text.")
    max_files: Count = Field(default=20, description="Warn when edits spread past this many.")
    max_repeats: Count = Field(default=3, description="Warn on this attempt at a call that fails.")

    @field_validator("protocol")
    @classmethod
    def _fits_the_brief(cls, protocol: str) -> str:
        if len(protocol.strip().encode()) > MAX_PROTOCOL_BYTES:
            raise mistake(f"is longer than {MAX_PROTOCOL_BYTES:,} bytes", "shorten it.")
        return protocol.strip()


class ObservationsConfig(PolicyBlock):
    enabled: bool = Field(default=True, description="Keep tool results and a running summary.")


class InjectionConfig(Block):
    enabled: bool = Field(default=False, description="From format 0.1; has no effect.")


def _as_switch(value: Any) -> Any:
    return {"enabled": value} if isinstance(value, bool) else value


class CLConfig(Block):
    """An anchor's policy."""

    policy_keys: ClassVar = {
        **dict.fromkeys([*ScopeFields.model_fields, *BudgetFields.model_fields], "workers"),
        **policy_keys_of(guard=GuardConfig, loop=LoopConfig),
        **dict.fromkeys(("default_worker", "workers", "watchers", "checks", "conduct"), ""),
        **dict.fromkeys(("risk", "observations", "memory", "distill", "repos", "include"), ""),
        **dict.fromkeys(("daily", "prices", "snapshots", "share"), ""),
        "lease": "workers",
    }

    clp_version: ConfigVersion = FORMAT_VERSION
    repo: Text = Field(default="", description="This repository's name.")
    default_worker: Text = Field(
        default="", description="The terms of sessions that have no handoff."
    )
    guard: GuardConfig = Field(default_factory=GuardConfig)
    loop: LoopConfig = Field(default_factory=LoopConfig)
    workers: Annotated[list[WorkerConfig], AsList] = []
    watchers: Annotated[list[WatcherConfig], AsList] = []
    daily: DailyCaps = Field(default_factory=DailyCaps)
    prices: dict[str, Price] = Field(default={}, description="By model; these beat the built-in.")
    snapshots: bool = Field(default=True, description="Keep what `cl diff` and `cl undo` need.")
    share: Literal["all", "deliberate"] = Field(
        default="all",
        description="deliberate: Git gets only sessions that were started or checkpointed.",
    )
    risk: RiskConfig = Field(default_factory=RiskConfig)
    checks: Annotated[list[CheckConfig], AsList] = []
    conduct: Annotated[ConductConfig, BeforeValidator(_as_switch)] = Field(
        default_factory=lambda: ConductConfig(enabled=False)
    )
    observations: Annotated[ObservationsConfig, BeforeValidator(_as_switch)] = Field(
        default_factory=ObservationsConfig
    )
    memory: MemoryConfig = Field(default_factory=MemoryConfig)
    distill: DistillConfig = Field(default_factory=DistillConfig)
    repos: Entries = Field(default=[], description="The other repositories that this governs.")
    include: Entries = Field(default=[], description="Other manifests, by name or path.")
    injection: InjectionConfig = Field(default_factory=InjectionConfig)

    @model_validator(mode="after")
    def _names_resolve(self) -> Self:
        for block, entries in (("workers", self.workers), ("watchers", self.watchers)):
            ids = [entry.id for entry in entries]
            for index, name in enumerate(ids):
                if not name.strip() or name in ids[:index]:
                    where = (block, index, "id")
                    raise mistake("is empty or used twice", "give each its own id.", *where)
        uses: list[tuple[str, tuple[str | int, ...]]] = [
            (watcher.dispatch_worker, ("watchers", index, "dispatch_worker"))
            for index, watcher in enumerate(self.watchers)
        ]
        for name, path in [(self.default_worker, ("default_worker",)), *uses]:
            if name and self.worker(name) is None:
                raise mistake(f"names no worker ({name})", self.worker_hint(name), *path)
        return self

    def worker(self, name: str) -> WorkerConfig | None:
        return next((worker for worker in self.workers if worker.id == name), None)

    def worker_hint(self, name: str) -> str:
        """Returns the fix for a worker id that does not exist."""
        ids = [worker.id for worker in self.workers]
        near = difflib.get_close_matches(name, ids, n=1) or ids
        return f"use {' or '.join(near)}." if near else "add it under `workers:` in the config."
