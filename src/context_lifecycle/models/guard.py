"""The config's `guard:` block."""

from __future__ import annotations

import difflib
import ipaddress
import re
import shlex
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from context_lifecycle.guard.safety.rule_ids import FIXED, RULES
from context_lifecycle.models.base import AsList, Entries, PolicyBlock, Text, mistake

_FOLDER_FIELDS = ("capsule_path", "checkpoint_path", "handoff_path")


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
        """The fields of `GuardSettings`, as JSON values."""
        return self.model_dump(mode="json", exclude=set(_FOLDER_FIELDS))
