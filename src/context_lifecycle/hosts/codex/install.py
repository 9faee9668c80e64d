"""Where Codex's hooks go, which there are, and having Codex trust them."""

from __future__ import annotations

import os

from context_lifecycle.errors import CLError
from context_lifecycle.hosts.codex.record import HOME, HOST
from context_lifecycle.hosts.codex.server import codex_server
from context_lifecycle.hosts.command_line import find_client
from context_lifecycle.hosts.wiring import Events, HookSettings
from context_lifecycle.io.checkouts import checkout_of

# A call runs when its hook times out, so the gate keeps the client's ten minutes.
_EVENTS: Events = {
    "SessionStart": {"timeout": 60},
    "UserPromptSubmit": {"timeout": 30},
    "PreToolUse": {},
    "PostToolUse": {},
    "SubagentStart": {"timeout": 60},
    "SubagentStop": {"timeout": 60},
    "PreCompact": {"timeout": 60},
    "Stop": {},
    "SessionEnd": {"timeout": 3},  # the most that it allows
}


class CodexSettings(HookSettings):
    host = HOST
    project_files = (".codex/hooks.json",)
    user_files = (f"{HOME}/hooks.json",)
    events = _EVENTS
    needs_trust = True

    def next_step(self, anchor: str) -> str:
        first, flag = ("trust the project and ", "") if anchor else ("", "--global ")
        return (
            f"Codex skips these hooks, silently, until you trust them: {first}review them "
            f"with /hooks in Codex, or run `cl init {flag}--runtime codex --trust`."
        )

    def trusting_program(self) -> str:
        if program := find_client(HOST.name):
            return program
        problem = f"`{HOST.program}` is not on PATH, and only it can grant trust."
        raise CLError(problem, "install it first.")

    def grant_trust(self, program: str, anchor: str) -> str:
        """The project and the hooks that `cl init` wrote, and no other hook."""
        installed = self.handlers_in(self.installed_file(anchor))
        commands = {h["command"] for handlers in installed.values() for h in handlers}
        with codex_server([program], anchor or os.path.expanduser("~")) as server:
            if anchor:
                server.save("projects", {checkout_of(anchor) or anchor: {"trust_level": "trusted"}})
            hooks = [hook for hook in server.own_hooks() if hook["command"] in commands]
            state = {h["key"]: {"trusted_hash": h["currentHash"], "enabled": True} for h in hooks}
            server.save("hooks.state", state)
            live = [h for h in server.own_hooks() if h["enabled"] and h["trustStatus"] == "trusted"]
        if commands - {hook["command"] for hook in live}:
            raise CLError("Codex still would not run `cl`'s hooks.", "run `cl doctor` to see why.")
        project = "this project and " if anchor else ""
        return f"Codex now trusts {project}`cl`'s {len(commands)} hooks."


INSTALLER = CodexSettings()
