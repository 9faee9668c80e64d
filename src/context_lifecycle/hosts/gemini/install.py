"""Gemini CLI's settings: putting the hooks in, trusting a folder, and what turns hooks off."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from context_lifecycle.errors import InvalidFile, Refused
from context_lifecycle.hosts import diagnosis
from context_lifecycle.hosts.diagnosis import Gate, HookFiles, Result, fault
from context_lifecycle.hosts.gemini.record import HOME, HOST, SYSTEM_FOLDERS, TRUST_FILE
from context_lifecycle.hosts.host import expand
from context_lifecycle.hosts.settings_file import SettingsFile, setting_at
from context_lifecycle.hosts.wiring import Events, HookSettings

HOOK_NAME = "cl"
TRUST_VARIABLE = "GEMINI_CLI_TRUST_WORKSPACE"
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
    "name": HOOK_NAME,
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
    instructions = f"{HOME}/GEMINI.md"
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
        rules = _trust_file(os.environ)
        rules.data[anchor] = "TRUST_FOLDER"
        rules.change().apply()
        return "Gemini CLI now trusts this project. Start it in this folder."

    def check_client(self, anchor: str, program: str | None) -> Iterator[Result]:
        files = HookFiles(self, anchor)
        yield from files.check()
        if files.handlers and not files.broken:
            results = [*_switches(files), *_reach(files), *_variables(files)]
            yield from results or [diagnosis.ALL_ON]

    def gates(self, anchor: str) -> Iterator[Gate]:
        files = HookFiles(self, anchor)
        for handler in {handler.command: handler for handler in files.copies_of(GATE)}.values():
            if words := files.words(handler):
                yield Gate(
                    handler.file, ["bash", "-c", handler.command], _payload, _denial, words[0]
                )


INSTALLER = GeminiSettings()


def setting_in_files(folder: str, env: Mapping[str, str], *keys: str) -> Iterator[tuple[str, Any]]:
    """Yields a setting in each file that has it, the most binding first."""
    system = env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH")
    machine = [system] if system else [f"{each}/settings.json" for each in SYSTEM_FOLDERS]
    project = [f"{folder}/.gemini/settings.json"] if folder else []
    for path in (*machine, *project, expand(f"{HOME}/settings.json", env)):
        value = setting_at(SettingsFile(path, comments=True).data, *keys)
        if value is not None:
            yield path, value


def switches_in(folder: str, env: Mapping[str, str], commands: Sequence[str]) -> Iterator[Refused]:
    for path, is_enabled in list(setting_in_files(folder, env, "hooksConfig", "enabled"))[:1]:
        if not is_enabled:
            yield Refused(f"{path} turns all hooks off with `hooksConfig.enabled`.", "remove it.")
    for path, names in setting_in_files(folder, env, "hooksConfig", "disabled"):
        if isinstance(names, list) and any(name in (HOOK_NAME, *commands) for name in names):
            problem = f"{path} lists `cl`'s hooks under `hooksConfig.disabled`."
            yield Refused(problem, "take them off that list.")


def is_trusted(folder: str, env: Mapping[str, str]) -> bool | None:
    """The covering rule with the longest path decides. None means that nobody has said."""
    if env.get(TRUST_VARIABLE) in ("true", "false"):
        return env[TRUST_VARIABLE] == "true"
    asks = setting_in_files("", env, "security", "folderTrust", "enabled")
    if not next((value for _, value in asks), True):
        return True
    covering = [
        (len(path), level)
        for path, level in _trust_file(env).data.items()
        for root in [os.path.realpath(os.path.dirname(path) if level == "TRUST_PARENT" else path)]
        if f"{folder}/".startswith(f"{root.rstrip('/')}/")
    ]
    return max(covering, key=lambda rule: rule[0])[1] != "DO_NOT_TRUST" if covering else None


def distrust(folder: str) -> Refused:
    problem = f"Gemini CLI does not trust {folder}, and runs no hooks there."
    return Refused(problem, "run `cl init --runtime gemini --trust`.")


def _trust_file(env: Mapping[str, str]) -> SettingsFile:
    path = env.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or expand(TRUST_FILE, env)
    return SettingsFile(path, comments=True)


def _switches(files: HookFiles) -> Iterator[Result]:
    commands = [handler.command for handler in files.handlers]
    try:
        for folder in dict.fromkeys((files.anchor, os.getcwd())):
            yield from (fault("enabled", e) for e in switches_in(folder, os.environ, commands))
        if not is_trusted(files.anchor, os.environ):
            yield fault("trust", distrust(files.anchor))
    except InvalidFile as error:
        yield fault("enabled", error)


def _reach(files: HookFiles) -> Iterator[Result]:
    if files.is_project_only and os.getcwd() != files.anchor:
        message = f"Gemini CLI loads the project's hooks only when it starts in {files.anchor}."
        fix = "start it there, or run `cl init --global --runtime gemini`."
        yield Result("fault", "enabled", message, fix)


def _variables(files: HookFiles) -> Iterator[Result]:
    wanted = INSTALLER.events[GATE]["env"]
    for path in {h.file: 0 for h in files.handlers if h.fields.get("env") != wanted}:
        message = f"{files.name(path)}: a hook's `env` was altered, so it may miss its session."
        yield Result("fault", "enabled", message, files.fix_for(path))


def _payload(cwd: str, number: int) -> str:
    call = {"tool_name": "run_shell_command", "tool_input": {"command": "ls"}}
    return json.dumps({"session_id": "probe", "cwd": cwd} | call)


def _denial(answer: dict[str, Any]) -> str:
    return str(answer.get("reason", "")) if answer.get("decision") == "deny" else ""
