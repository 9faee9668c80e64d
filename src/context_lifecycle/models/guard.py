"""The config's `guard:` block."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from context_lifecycle.models.base import PolicyBlock, mistake

_FOLDER_FIELDS = ("capsule_path", "checkpoint_path", "handoff_path")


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

    def settings(self) -> dict[str, Any]:
        """The fields of `GuardSettings`, as JSON values."""
        return self.model_dump(mode="json", exclude=set(_FOLDER_FIELDS))
