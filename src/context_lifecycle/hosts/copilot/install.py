"""Where Copilot CLI's hooks go, which there are, and having it trust the project."""

from __future__ import annotations

import contextlib
import shlex
from typing import Any

from context_lifecycle.errors import InvalidFile
from context_lifecycle.hosts.copilot import switches
from context_lifecycle.hosts.copilot.record import HOME, HOST
from context_lifecycle.hosts.installer import Installer
from context_lifecycle.hosts.settings_file import SettingsFile
from context_lifecycle.hosts.wiring import hook_argv, is_own_command
from context_lifecycle.io.file_edit import Change

GATE = "preToolUse"
HOOK_NAMES = {
    "sessionStart": "session_start",
    "userPromptSubmitted": "user_prompt_submit",
    GATE: "pre_tool_use",
    "postToolUse": "post_tool_use",
    "postToolUseFailure": "post_tool_use_failure",
    "subagentStart": "subagent_start",
    "subagentStop": "subagent_stop",
    "preCompact": "pre_compact",
    "agentStop": "stop",
    "sessionEnd": "session_end",
}
_TIMEOUT_SECONDS = 600  # a call runs when its hook times out


def handler(command: str) -> dict[str, Any]:
    return {"type": "command", "bash": command, "timeoutSec": _TIMEOUT_SECONDS}


def hooks_file(anchor: str) -> dict[str, Any]:
    commands = {e: shlex.join(hook_argv(name, HOST.name, anchor)) for e, name in HOOK_NAMES.items()}
    return {"version": 1, "hooks": {e: [handler(command)] for e, command in commands.items()}}


def own_handlers(data: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """`cl`'s handlers in a hooks file, each with its event."""
    hooks = data.get("hooks")
    lists = hooks.items() if isinstance(hooks, dict) else ()
    found = ((e, one) for e, listed in lists if isinstance(listed, list) for one in listed)
    return [(e, h) for e, h in found if isinstance(h, dict) and is_own_command(str(h.get("bash")))]


class CopilotHooks(Installer):
    """The file is named for `cl`, but whatever else someone has put into it stays."""

    host = HOST
    project_files = (".github/hooks/cl.json",)
    user_files = (f"{HOME}/hooks/cl.json",)
    needs_trust = True

    def install(self, anchor: str, *, statusline: bool = False) -> list[Change]:
        settings, wanted = _without_own(self.installed_file(anchor)), hooks_file(anchor)
        settings.data["version"] = wanted["version"]
        hooks = settings.data.setdefault("hooks", {})
        for event, handlers in wanted["hooks"].items():
            if not isinstance(hooks, dict) or not isinstance(hooks.setdefault(event, []), list):
                problem = f"{settings.path}: `hooks` must map {event} and each event to a list."
                raise InvalidFile(problem, "mend the file by hand; `cl` has changed nothing.")
            hooks[event] += handlers
        return [settings.change()]

    def uninstall(self, anchor: str) -> list[Change]:
        return [_without_own(self.installed_file(anchor)).change()]

    def has_hooks(self, path: str) -> bool:
        with contextlib.suppress(InvalidFile, OSError):
            return bool(own_handlers(SettingsFile(path).data))
        return False

    def next_step(self, anchor: str) -> str:
        if not anchor:
            return super().next_step(anchor)
        return (
            "Copilot CLI skips these hooks, silently, until it trusts this folder: "
            "say so when it asks, or run `cl init --runtime copilot --trust`."
        )

    def grant_trust(self, program: str, anchor: str) -> str:
        if not anchor:
            return self.next_step(anchor)
        switches.trust(anchor)
        return "Copilot CLI now trusts this project."


def _without_own(path: str) -> SettingsFile:
    settings = SettingsFile(path)
    for event, own in own_handlers(settings.data):
        hooks = settings.data["hooks"]
        hooks[event].remove(own)
        if not hooks[event]:
            del hooks[event]
        if not hooks and set(settings.data) <= {"version", "hooks"}:
            settings.data.clear()
    return settings


INSTALLER = CopilotHooks()
