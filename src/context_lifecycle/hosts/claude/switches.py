"""What turns Claude Code's hooks off from outside a project's settings."""

from __future__ import annotations

import contextlib
import glob
import sys
from collections.abc import Iterator, Mapping

from context_lifecycle.errors import InvalidFile, Refused
from context_lifecycle.hosts.settings_file import SettingsFile

MANAGED_DIR = (
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)
_AS_FLAGS = {"CLAUDE_CODE_SIMPLE": "--bare", "CLAUDE_CODE_SAFE_MODE": "--safe-mode"}


def in_variables(variables: Mapping[str, object], source: str) -> Iterator[Refused]:
    for name, flag in _AS_FLAGS.items():
        if str(variables.get(name)).strip().lower() in ("1", "true", "yes", "on"):
            yield Refused(f"{source} sets {name}, which turns hooks off like {flag}.", "unset it.")


def in_managed_settings() -> Iterator[Refused]:
    drop_ins = sorted(glob.glob(f"{glob.escape(MANAGED_DIR)}/managed-settings.d/*.json"))
    for path in (f"{MANAGED_DIR}/managed-settings.json", *drop_ins):
        settings = {}
        with contextlib.suppress(InvalidFile, OSError):
            settings = SettingsFile(path).data
        for key in filter(settings.get, ("disableAllHooks", "allowManagedHooksOnly")):
            yield Refused(
                f"{path} sets `{key}`, so Claude Code runs none of a project's hooks.",
                "ask this machine's administrator to lift it.",
            )
