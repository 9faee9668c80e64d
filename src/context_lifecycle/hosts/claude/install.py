"""Where Claude Code's hooks go, and which there are."""

from __future__ import annotations

from context_lifecycle.hosts.claude import status_line
from context_lifecycle.hosts.claude.record import HOME, HOST
from context_lifecycle.hosts.settings_file import SettingsFile
from context_lifecycle.hosts.wiring import Events, HookSettings

# With no timeout, an event gets the client's ten minutes: checks and validation run there.
_EVENTS: Events = {
    "SessionStart": {"timeout": 60},
    "UserPromptSubmit": {"timeout": 30},
    "PreToolUse": {"timeout": 60, "onFailure": "block"},
    "PreSkillShellCommand": {"timeout": 60, "onFailure": "block"},
    "PostToolUse": {},
    "PostToolUseFailure": {},
    "PostToolBatch": {"timeout": 30, "async": True},  # it only takes notes, so no call waits
    "SubagentStart": {"timeout": 60},
    "SubagentStop": {"timeout": 60},
    "PreCompact": {"timeout": 60},
    "Stop": {},
    "SessionEnd": {"timeout": 30},
    "ConfigChange": {"timeout": 30},
}


class ClaudeSettings(HookSettings):
    host = HOST
    project_files = (".claude/settings.local.json", ".claude/settings.json")
    user_files = (f"{HOME}/settings.json",)
    events = _EVENTS
    has_status_line = True

    def foreign_status_line(self, anchor: str) -> str:
        return status_line.taken_in(self.all_files(anchor))

    def wire(self, settings: SettingsFile, anchor: str, *, statusline: bool = False) -> None:
        super().wire(settings, anchor)
        status_line.wire(settings, is_wanted=statusline and not self.foreign_status_line(anchor))

    def unwire(self, settings: SettingsFile) -> None:
        super().unwire(settings)
        status_line.unwire(settings)


INSTALLER = ClaudeSettings()
