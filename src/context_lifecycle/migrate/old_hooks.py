"""The shell hooks that format 0.1's installer wired into Claude Code."""

from __future__ import annotations

import re

from context_lifecycle.hosts import wiring
from context_lifecycle.hosts.claude.install import INSTALLER
from context_lifecycle.hosts.git_exclusion import exclusion
from context_lifecycle.hosts.settings_file import SettingsFile
from context_lifecycle.io.file_edit import Change
from context_lifecycle.io.files import read_bytes

_SCRIPT = re.compile(r"\.claude/hooks/(?:pre_tool_use|stop)\.sh")
_AS_INSTALLED = 'bash "${CLAUDE_PROJECT_DIR:-.}/%s"'


def plan_replacement(anchor: str) -> list[Change]:
    """`cl`'s hooks go in before the old ones come out. Empty if there are no old ones."""

    def is_old(handler: object) -> bool:
        command = str(handler.get("command")) if isinstance(handler, dict) else ""
        if not (script := _SCRIPT.search(command)):
            return False
        # Anyone may call a script `stop.sh`.
        is_guard = b"ContextGuard" in (read_bytes(f"{anchor}/{script[0]}") or b"")
        return is_guard or command.strip() == _AS_INSTALLED % script[0]

    local, *shared = files = [SettingsFile(p) for p in INSTALLER.files(anchor)]
    for settings in files:
        wiring.remove_handlers(settings.data, is_old)
    if not any(settings.change().is_needed for settings in files):
        return []
    INSTALLER.wire(local, anchor)
    excluded = exclusion(anchor, add=[] if local.exists else [local.path], drop=[])
    return [*excluded, local.change(), *(settings.change() for settings in shared)]
