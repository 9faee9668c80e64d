"""Copilot CLI's settings: putting the hooks in, trusting a folder, and what turns hooks off."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from context_lifecycle.errors import InvalidFile, Refused
from context_lifecycle.hosts import diagnosis
from context_lifecycle.hosts.copilot.record import CONFIG_FILE, HOME, HOST, PROJECT_SETTINGS
from context_lifecycle.hosts.diagnosis import REWIRE, Gate, Result, fault, fix_for, shown
from context_lifecycle.hosts.host import expand
from context_lifecycle.hosts.installer import USER_LEVEL, Installer
from context_lifecycle.hosts.registry import host_for
from context_lifecycle.hosts.settings_file import SettingsFile, loaded_settings
from context_lifecycle.hosts.wiring import hook_argv, is_own_command, unaltered_words
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.io.file_edit import Change

TRUST_VARIABLE = "GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS"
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


class CopilotHooks(Installer):
    """The file is named for `cl`, but whatever else someone has put into it stays."""

    host = HOST
    project_files = (".github/hooks/cl.json",)
    user_files = (f"{HOME}/hooks/cl.json",)
    instructions = f"{HOME}/copilot-instructions.md"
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
        return bool(own_handlers(loaded_settings(path)))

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
        config = SettingsFile(expand(CONFIG_FILE, os.environ), comments=True)
        trusted = config.data.setdefault("trustedFolders", [])
        if not isinstance(trusted, list):
            raise InvalidFile(f"{config.path}: `trustedFolders` is not a list.", "mend it by hand.")
        if (root := checkout_of(anchor) or anchor) not in trusted:
            trusted.append(root)
        config.change().apply()
        return "Copilot CLI now trusts this project."

    def check_client(self, anchor: str, program: str | None) -> Iterator[Result]:
        files = [path for path in self.all_files(anchor) if os.path.lexists(path)]
        if not files:
            yield Result("fault", "wiring", "The hooks are gone.", REWIRE)
            return
        try:
            for path in files:
                yield from _check_file(path, anchor)
            results = [fault("enabled", error) for error in switches_in(anchor, os.environ)]
            if self.installed_file(USER_LEVEL) not in files:
                results += _check_reach(anchor)
        except InvalidFile as error:
            results = [fault("wiring", error)]
        yield from results or [diagnosis.ALL_ON]

    def gates(self, anchor: str) -> Iterator[Gate]:
        for path in filter(self.has_hooks, self.all_files(anchor)):
            if words := _intact(SettingsFile(path).data).get(GATE):
                yield Gate(path, words, _payload, _denial, words[0])


INSTALLER = CopilotHooks()


def switches_in(folder: str, env: Mapping[str, str]) -> Iterator[Refused]:
    """It obeys the switch in the settings of the hosts whose hooks it runs, too."""
    borrowed = (name for host in HOST.runs_hooks_of for name in host_for(host).project_settings)
    names, roots = (*PROJECT_SETTINGS, *borrowed), (folder, checkout_of(folder) or folder)
    users = (expand(template, env) for template in (f"{HOME}/settings.json", CONFIG_FILE))
    for path in dict.fromkeys([*(f"{root}/{name}" for root in roots for name in names), *users]):
        if loaded_settings(path, comments=True).get("disableAllHooks"):
            problem = f"{path} sets `disableAllHooks`, so Copilot CLI runs no hooks."
            yield Refused(problem, "remove that line.")


def is_trusted(folder: str, env: Mapping[str, str]) -> bool:
    trusted = SettingsFile(expand(CONFIG_FILE, env), comments=True).data.get("trustedFolders")
    roots = (os.path.realpath(str(root)) for root in trusted) if isinstance(trusted, list) else ()
    is_listed = any(f"{folder}/".startswith(f"{root.rstrip('/')}/") for root in roots)
    return is_listed or env.get(TRUST_VARIABLE) == "true"


def handler(command: str) -> dict[str, Any]:
    return {"type": "command", "bash": command, "timeoutSec": _TIMEOUT_SECONDS}


def hooks_file(anchor: str) -> dict[str, Any]:
    commands = {e: shlex.join(hook_argv(name, HOST.name, anchor)) for e, name in HOOK_NAMES.items()}
    return {"version": 1, "hooks": {e: [handler(command)] for e, command in commands.items()}}


def own_handlers(data: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """Returns `cl`'s handlers in a hooks file, each with its event."""
    hooks = data.get("hooks")
    lists = hooks.items() if isinstance(hooks, dict) else ()
    found = ((e, one) for e, listed in lists if isinstance(listed, list) for one in listed)
    return [(e, h) for e, h in found if isinstance(h, dict) and is_own_command(str(h.get("bash")))]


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


def _intact(data: dict[str, Any]) -> dict[str, list[str]]:
    """Returns each event whose handler is as `cl` writes it, with the words of its command."""
    return {
        event: words
        for event, found in own_handlers(data)
        if found == handler(found["bash"])
        and (words := unaltered_words(found["bash"], HOOK_NAMES.get(event, ""), "copilot"))
    }


def _check_file(path: str, anchor: str) -> Iterator[Result]:
    data, name, fix = SettingsFile(path).data, shown(path, anchor), fix_for(INSTALLER, path, anchor)
    intact = _intact(data)
    if missing := [event for event in HOOK_NAMES if event not in intact]:
        yield Result("fault", "wiring", f"{name}: {', '.join(missing)} is gone or altered.", fix)
    elif data.get("version") != 1 or data.get("disableAllHooks"):
        message = f"{name} needs `version` 1 and no `disableAllHooks`, or it is skipped."
        yield Result("fault", "wiring", message, "mend it by hand.")
    else:
        yield from diagnosis.check_own_file(INSTALLER, path, intact[GATE], anchor)


def _check_reach(anchor: str) -> Iterator[Result]:
    if (checkout_of(anchor) or anchor) != anchor:
        message = "Copilot CLI reads a project's hooks only from the root of its repository."
        yield Result("fault", "enabled", message, "run `cl init --global --runtime copilot`.")
    elif not is_trusted(anchor, os.environ):
        message = f"Copilot CLI does not trust {anchor}, and skips its hooks with no message."
        yield Result("fault", "trust", message, "run `cl init --runtime copilot --trust`.")


def _payload(cwd: str, number: int) -> str:
    call = {"toolName": "bash", "toolArgs": {"command": "ls"}}
    return json.dumps({"sessionId": "probe", "cwd": cwd} | call)


def _denial(answer: dict[str, Any]) -> str:
    is_denied = answer.get("permissionDecision") == "deny"
    return str(answer.get("permissionDecisionReason", "")) if is_denied else ""
