"""The config's `guard:` block as a plain record."""

from __future__ import annotations

from context_lifecycle.record import Record


class GuardSettings(Record):
    """Built as `GuardSettings(**GuardConfig.settings())`, from values that went through JSON."""

    mode: str = "enforce"
    require_capsule: bool = False
    enforce_lease: bool = True
    unknown_commands: str = "allow"
    dangerous_commands: bool = True
    sensitive_files: bool = True
    secrets: bool = True
    internal_addresses: bool = True
