"""Running Claude Code: passing it the hooks, who pays, its usage windows and its API failures."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from context_lifecycle.errors import Refused
from context_lifecycle.hosts import allowance, wiring
from context_lifecycle.hosts.allowance import (
    ApiFailure,
    Kind,
    Payer,
    Window,
    from_status,
    last_records,
)
from context_lifecycle.hosts.claude import install
from context_lifecycle.hosts.claude.install import (
    INSTALLER,
    MEMORY_KEY,
    PASSED_SETTINGS,
    why_discarded,
)
from context_lifecycle.hosts.command_line import take_option
from context_lifecycle.hosts.host import expand
from context_lifecycle.hosts.installer import USER_LEVEL
from context_lifecycle.hosts.launching import (
    FORMAT_ERRORS,
    Distiller,
    Invocation,
    Launcher,
    Monitor,
    RunClient,
    source_folder,
    write_private,
)
from context_lifecycle.hosts.settings_file import SettingsFile, loaded_settings, setting_at
from context_lifecycle.hosts.wiring import is_this_cl
from context_lifecycle.io.checkouts import checkout_of, main_checkout

_EDITS = ("--permission-mode", "acceptEdits")
_STREAM = ("--output-format", "stream-json", "--verbose")  # the only output that has the windows
_WINDOW_NAMES = {"five_hour": "5-hour", "seven_day": "weekly"}
_STATE_FILE = "${CLAUDE_CONFIG_DIR:-~}/.claude.json"  # trust and MCP servers, by project
_MCP_APPROVALS = ("enabledMcpjsonServers", "disabledMcpjsonServers")
_ROOTED_RULE = re.compile(r"^(Read|Edit|Write)\(/(?!/)")  # from the root of its file's project
_CLOUDS = {"BEDROCK": "Amazon Bedrock", "VERTEX": "Google Cloud", "FOUNDRY": "Microsoft Foundry"}
# The errors that no wait cures.
_FINAL_ERRORS: dict[str, Kind] = {
    **dict.fromkeys(("authentication_failed", "cloud_credential_error"), "auth"),
    **dict.fromkeys(("oauth_org_not_allowed", "verification_required"), "auth"),
    **dict.fromkeys(("billing_error", "account_on_hold"), "billing"),
    **dict.fromkeys(("invalid_request", "model_not_found"), "api-error"),
}


class ClaudeDistiller(Distiller):
    login_status = ("auth", "status")

    def ask(
        self, run: RunClient, folder: str, model: str, instructions: str, request: str
    ) -> tuple[str, str]:
        args = ["-p", "--tools", "", "--strict-mcp-config", "--safe-mode"]
        args += ["--no-session-persistence", "--output-format", "json"]
        args += ["--system-prompt", instructions, *([f"--model={model}"] if model else [])]
        output, trouble = run(args, request)
        if trouble and not output.startswith(("{", "[")):
            return "", trouble
        printed = json.loads(output)  # a list, if the client is set to be verbose
        result = printed[-1] if isinstance(printed, list) else printed
        if trouble or result.get("is_error"):
            return "", str(result.get("result") or trouble or "it reported an error.")
        return str(result["result"]), ""


class StreamMonitor(Monitor):
    """Reads the windows from `stream-json`, and shows only what plain `-p` would have printed."""

    def __init__(self) -> None:
        self._unfinished = b""
        self._windows: dict[str, Window] = {}

    def show(self, output: bytes) -> bytes:
        lines = (self._unfinished + output).split(b"\n")
        self._unfinished = lines.pop()
        shown = b"".join(self._read(line + b"\n") for line in lines)
        if not output or not self._unfinished.startswith(b"{"):
            shown, self._unfinished = shown + self._read(self._unfinished), b""
        return shown

    def _read(self, line: bytes) -> bytes:
        try:
            event = json.loads(line)
            if event["type"] == "rate_limit_event":
                self._windows = self._windows | _windows_in(event["rate_limit_info"])
            if event["type"] != "result":
                return b""
            text = event.get("result") or "\n".join(event.get("errors", ()))
            return f"{text}\n".encode(errors="replace") if text else b""
        except FORMAT_ERRORS:
            return line

    def windows(self, transcript: str) -> list[Window]:
        return list(self._windows.values())


class ClaudeLauncher(Launcher):
    headless_words = ("-p", "--print")
    distiller = ClaudeDistiller()

    @staticmethod
    def night_arguments(prompt: str, *, sandboxed: bool) -> list[str]:
        return ["-p", prompt, *_EDITS, "--allowedTools", "Bash"]

    def prepare(self) -> None:
        command, anchor = self.command, self.anchor
        given, self._args = take_option(command.args, "--settings")
        is_plain = not take_option(self._args, "--output-format")[0]
        self.keeps_reserve = self.loops and self.is_headless and is_plain
        self._settings = _users_settings(given[-1]) if given else {}
        if self._settings.get("disableAllHooks"):
            raise Refused("--settings has `disableAllHooks`, so no lease would hold.", "drop it.")
        if given and (why := why_discarded(self._settings, command.head)):
            problem = f"Claude Code would discard --settings, and the hooks with it: {why}."
            raise Refused(problem, "correct that value.")
        for error in (
            *install.switches_in_variables(command.variables, "The environment"),
            *install.switches_in_variables(self._settings.get("env", {}), "--settings"),
            *install.managed_switches(),
        ):
            raise error
        self.refuse_dead_hooks()
        if not self.is_headless and not INSTALLER.foreign_status_line(anchor):
            self._settings.setdefault(install.STATUS_LINE, install.ticking_status_line())
        hooks = self._settings.setdefault("hooks", {})
        for event, groups in _hooks(anchor).items():
            hooks[event] = [*hooks.get(event, []), *groups]

    def invocation(self, folder: str, variables: Mapping[str, str]) -> Invocation:
        env = self._settings.get("env", {}) | dict(variables)
        settings, flags = self._settings | {"disableAllHooks": False, "env": env}, []
        if source := source_folder(os.getcwd()):
            project = _project_state(source, self.command.variables)
            settings = self._with_what_the_copy_lost(settings, source, project)
            if project.get("mcpServers") and "--strict-mcp-config" not in self.command.options:
                flags = ["--mcp-config", f"{folder}/run-mcp.json"]
                write_private(flags[1], {"mcpServers": project["mcpServers"]})
        # A file, since the user's own settings may hold keys that `ps` must not show, and since
        # the client then names it in the command to resume that it prints.
        file = f"{folder}/{PASSED_SETTINGS}"
        write_private(file, settings)
        flags += ["--settings", file, *(_STREAM if self.keeps_reserve else ())]
        argv = [*self.command.head, *flags, *self._args]
        return Invocation(argv, {**self.command.env, **variables})

    def _with_what_the_copy_lost(
        self, settings: dict[str, Any], source: str, project: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Claude Code keys trust, approvals and notes by the checkout, which a copy is not."""
        layers = [loaded_settings(path) for path in _project_files(source)]
        is_trusted, copy = project.get("hasTrustDialogAccepted"), checkout_of(os.getcwd())
        permissions = dict(settings.get("permissions", {}))
        for key in ("deny", "ask", *(("allow", "additionalDirectories") if is_trusted else ())):
            rules = (rule for layer in layers for rule in _texts(layer, "permissions", key))
            moved = [_ROOTED_RULE.sub(lambda tool: f"{tool[1]}(/{copy}/", rule) for rule in rules]
            permissions[key] = [*permissions.get(key, ()), *moved]
        permissions["deny"] += [f"mcp__{name}" for name in _texts(project, "disabledMcpServers")]
        lost: dict[str, Any] = {key: _texts(project, key) for key in _MCP_APPROVALS}
        users = loaded_settings(INSTALLER.installed_file(USER_LEVEL))
        chosen = [layer[MEMORY_KEY] for layer in (*layers, users) if layer.get(MEMORY_KEY)]
        if not chosen:
            lost[MEMORY_KEY] = install.default_memory(source, self.command.variables)
        elif is_trusted:  # a stranger's repository must not choose where the agent writes
            lost[MEMORY_KEY] = str(chosen[0])
        return {k: v for k, v in lost.items() if v} | settings | {"permissions": permissions}

    def monitor(self) -> Monitor:
        return StreamMonitor() if self.keeps_reserve else Monitor()

    def who_pays(self) -> Payer:
        """Looks in the client's own order. `auth status` misses a key in a project's settings."""
        files = [*_project_files(self.cwd), INSTALLER.installed_file(USER_LEVEL)]
        layers = [*map(loaded_settings, reversed(files)), self._settings]
        env = self.command.variables
        for table in (layer["env"] for layer in layers if isinstance(layer.get("env"), dict)):
            env |= {name: str(value) for name, value in table.items()}
        for name, cloud in _CLOUDS.items():
            if install.is_on(env.get(f"CLAUDE_CODE_USE_{name}")):
                return allowance.provider_pays(self.host, cloud)
        keys = [name for name in ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY") if env.get(name)]
        if keys := keys or ["apiKeyHelper" for layer in layers if layer.get("apiKeyHelper")]:
            return allowance.api_key_pays(self.host, keys[0], beats_login=True)
        if env.get("CLAUDE_CODE_OAUTH_TOKEN"):
            return allowance.subscription_pays(self.host, "CLAUDE_CODE_OAUTH_TOKEN")
        with contextlib.suppress(*FORMAT_ERRORS):
            return self._stored_login()
        return allowance.unknown_payer(self.host)

    def _stored_login(self) -> Payer:
        status = json.loads(self.ask_client("auth", "status"))
        if not status["loggedIn"]:
            return allowance.nobody_pays(self.host, "claude auth login")
        if status["authMethod"] == "claude.ai" and not status.get("apiKeySource"):
            return allowance.subscription_pays(self.host, "your claude.ai login")
        if status["authMethod"] == "third_party":
            return allowance.provider_pays(self.host, status["apiProvider"])
        return allowance.api_key_pays(self.host, "its stored login")

    def lacking_flag(self, refused_tools: list[str]) -> str:
        may_edit = any("acceptEdits" in word for word in self.command.options)
        return shlex.join(
            [*(() if may_edit else _EDITS), "--allowedTools", ",".join(refused_tools)]
        )

    @staticmethod
    def read_failure(transcript: str, output: str) -> ApiFailure | None:
        last = next(filter(_is_reply, last_records(transcript)), {})
        if last.get("subtype") == "api_error":  # it was ended while it was still retrying
            return _while_retrying(last["error"])
        if not last.get("isApiErrorMessage"):
            return None
        message, error = _text(last), str(last.get("error"))
        if last.get("apiError") == "usage_limit_reached":
            return ApiFailure("usage-limit", message, setting_at(last, "quotaLimits", "resetsAt"))
        if error in _FINAL_ERRORS:
            return ApiFailure(_FINAL_ERRORS[error], message, is_final=True)
        return from_status(last.get("apiErrorStatus"), message)


LAUNCHER: type[Launcher] = ClaudeLauncher


def _users_settings(value: str) -> dict[str, Any]:
    fix = "mend it; `cl run` adds its hooks to it."
    if value.lstrip().startswith("{"):
        try:
            settings: dict[str, Any] = json.loads(value)
        except ValueError as error:
            raise Refused(f"--settings is not valid JSON: {error}.", fix) from None
    elif os.path.isfile(value):
        settings = SettingsFile(value).data
    else:
        raise Refused(f"--settings names {value or 'nothing'}, which is not a file.", fix)
    hooks = settings.get("hooks", {})
    if not isinstance(hooks, dict) or not all(isinstance(v, list) for v in hooks.values()):
        raise Refused("--settings: `hooks` must map each event to a list.", fix)
    return settings


def _hooks(anchor: str) -> wiring.Hooks:
    """Claude Code runs identical handlers once, so ours are spelt as any that it has already."""
    hooks = INSTALLER.hooks(anchor)
    ours = wiring.own_handlers({"hooks": hooks})
    for wired in map(INSTALLER.handlers_in, INSTALLER.all_files(anchor)):
        for event, [own] in ours.items():
            for handler in wired.get(event, ()):
                words = INSTALLER.words(event, handler["command"])
                is_same = words and handler | {"command": ""} == own | {"command": ""}
                if is_same and is_this_cl(words[0]) and shutil.which(words[0]):
                    own["command"] = handler["command"]
    return hooks


def _project_files(folder: str) -> list[str]:
    """Lists the project's settings for a client that starts here, the most binding first."""
    at_the_root = INSTALLER.installed_file(main_checkout(checkout_of(folder) or folder))
    return list(dict.fromkeys([at_the_root, *INSTALLER.files(folder)]))


def _project_state(folder: str, env: Mapping[str, str]) -> dict[str, Any]:
    """Returns what Claude Code remembers of a project. Trust in a folder covers all below it."""
    state, root = (
        loaded_settings(expand(_STATE_FILE, env)),
        main_checkout(checkout_of(folder) or folder),
    )
    covering = (root, folder, *map(str, PurePath(folder).parents))
    trust = any(setting_at(state, "projects", each, "hasTrustDialogAccepted") for each in covering)
    return {**(setting_at(state, "projects", root) or {}), "hasTrustDialogAccepted": trust}


def _texts(settings: Mapping[str, Any], *keys: str) -> list[str]:
    """Keeps only a list's texts: any other value would have the client discard the hooks too."""
    listed = setting_at(settings, *keys)
    return [each for each in listed if isinstance(each, str)] if isinstance(listed, list) else []


def _windows_in(info: Mapping[str, Any]) -> dict[str, Window]:
    """Reads the windows. The event's own figures are of the tightest, which overage pays past."""
    binding = info.get("rateLimitType") or "usage"
    readings = {binding: info} | (info.get("unifiedWindows") or {})
    found = {}
    for kind, reading in readings.items():
        is_overage = bool(info.get("isUsingOverage")) and kind == binding
        if (used := reading.get("utilization", 1 if is_overage else None)) is not None:
            name = _WINDOW_NAMES.get(kind, kind.replace("_", " "))
            found[kind] = Window(name, float(used), reading.get("resetsAt"), is_overage)
    return found


def _is_reply(record: dict[str, Any]) -> bool:
    return record.get("type") == "assistant" or record.get("subtype") == "api_error"


def _while_retrying(error: dict[str, Any]) -> ApiFailure:
    message = f"API Error: {error.get('formatted') or error['message']}"
    return from_status(error.get("status"), message)


def _text(record: dict[str, Any]) -> str:
    return " ".join(block.get("text", "") for block in record["message"]["content"]).strip()
