"""Where Gemini CLI's hooks go, which there are, and having it trust the project."""

from __future__ import annotations

from context_lifecycle.hosts.gemini import switches
from context_lifecycle.hosts.gemini.record import HOME, HOST
from context_lifecycle.hosts.wiring import Events, HookSettings

GATE = "BeforeTool"
_HOOK_NAMES = {
    "SessionStart": "session_start",
    "BeforeAgent": "user_prompt_submit",
    GATE: "pre_tool_use",
    "AfterTool": "post_tool_use",
    "AfterAgent": "stop",
    "SessionEnd": "session_end",
}
# In GitHub Actions a hook gets only the variables that its handler names.
_PASSED = ("CL_ANCHOR", "CL_SESSION_ID", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")
_FIELDS = {
    "name": switches.HOOK_NAME,
    "timeout": 600_000,  # milliseconds; a call runs when its hook times out
    "env": {name: f"${{{name}:-}}" for name in _PASSED},
}
# A call also runs when its hook exits 1, as Python does, or is killed.
_OR_DENY = (
    " || { echo 'ContextGuard: The hook failed, so this call is blocked."
    " Ask the user to run cl doctor. [guard-fault]' >&2; exit 2; }"
)


class GeminiSettings(HookSettings):
    host = HOST
    project_files = (".gemini/settings.json",)
    user_files = (f"{HOME}/settings.json",)
    events: Events = dict.fromkeys(_HOOK_NAMES, _FIELDS)
    allows_comments = True
    timeout_unit = "milliseconds"
    needs_trust = True

    def hook_name(self, event: str) -> str:
        return _HOOK_NAMES.get(event, "")

    def command(self, event: str, anchor: str) -> str:
        return super().command(event, anchor) + (_OR_DENY if event == GATE else "")

    def words(self, event: str, command: str) -> list[str]:
        if event == GATE and not command.endswith(_OR_DENY):
            return []
        return super().words(event, command.removesuffix(_OR_DENY) if event == GATE else command)

    def next_step(self, anchor: str) -> str:
        if not anchor:
            return "Gemini CLI runs these hooks in every folder that it trusts, and in no other."
        return (
            "Gemini CLI runs these hooks only when it starts in this folder, and trusts it: "
            "say so when it asks, or run `cl init --runtime gemini --trust`."
        )

    def grant_trust(self, program: str, anchor: str) -> str:
        if not anchor:
            return self.next_step(anchor)
        switches.trust(anchor)
        return "Gemini CLI now trusts this project. Start it in this folder."


INSTALLER = GeminiSettings()
