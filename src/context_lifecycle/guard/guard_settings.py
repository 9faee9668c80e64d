"""The config's `guard:` block as a plain record."""

from __future__ import annotations

from context_lifecycle.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any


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
    allowed_hosts: Sequence[str] = ()
    not_sensitive: Sequence[str] = ()
    exempt: Sequence[str] = ()
    command_rules: Sequence[Mapping[str, str]] = ()  # id, command, level, message
    path_rules: Sequence[Mapping[str, Any]] = ()  # id, path, access, level, message
