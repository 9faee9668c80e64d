"""Running Claude Code: passing it the hooks, who pays, its usage windows and its API failures."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from typing import Any

from context_lifecycle.errors import Refused
from context_lifecycle.hosts import wiring
from context_lifecycle.hosts.api_failure import ApiFailure, Kind, from_status, last_records
from context_lifecycle.hosts.claude import install
from context_lifecycle.hosts.claude.install import INSTALLER, PASSED_SETTINGS, why_discarded
from context_lifecycle.hosts.command_line import take_option
from context_lifecycle.hosts.launching import Distiller, Invocation, Launcher, RunClient
from context_lifecycle.hosts.settings_file import SettingsFile
from context_lifecycle.hosts.wiring import is_this_cl

_EDITS = ("--permission-mode", "acceptEdits")
_KINDS: dict[str, Kind] = {"authentication_failed": "auth", "billing_error": "billing"}
_FINAL_ERRORS = ("invalid_request", "model_not_found")


class ClaudeDistiller(Distiller):
    login_status = ("auth", "status")

    def ask(
        self, run: RunClient, folder: str, model: str, instructions: str, request: str
    ) -> tuple[str, str]:
        args = [
            "-p",
            "--tools",
            "",
            "--strict-mcp-config",
            "--safe-mode",
            "--no-session-persistence",
        ]
        args += ["--output-format", "json", "--system-prompt", instructions]
        output, trouble = run([*args, *([f"--model={model}"] if model else [])], request)
        if trouble and not output.startswith(("{", "[")):
            return "", trouble
        printed = json.loads(output)
        result = (
            printed[-1] if isinstance(printed, list) else printed
        )  # a list, if set to be verbose
        if trouble or result.get("is_error"):
            return "", str(result.get("result") or trouble or "it reported an error.")
        return str(result["result"]), ""


class ClaudeLauncher(Launcher):
    distiller = ClaudeDistiller()

    @staticmethod
    def night_arguments(prompt: str, *, sandboxed: bool) -> list[str]:
        return ["-p", prompt, *_EDITS, "--allowedTools", "Bash"]

    @staticmethod
    def is_headless_with(args: Sequence[str]) -> bool:
        return "-p" in args or "--print" in args

    def prepare(self) -> None:
        command, anchor = self.command, self.anchor
        given, self._args = take_option(command.args, "--settings")
        self._settings = _users_settings(given[-1]) if given else {}
        if self._settings.get("disableAllHooks"):
            raise Refused("--settings has `disableAllHooks`, so no lease would bind.", "drop it.")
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
        settings = self._settings | {"disableAllHooks": False, "env": env}
        # A file, since the user's own settings may hold keys that `ps` must not show, and since
        # the client then names it in the command to resume that it prints.
        file = f"{folder}/{PASSED_SETTINGS}"
        with open(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as stream:
            json.dump(settings, stream)
        argv = [*self.command.head, "--settings", file, *self._args]
        return Invocation(argv, {**self.command.env, **variables})

    def lacking_flag(self) -> str:
        may_edit = any("acceptEdits" in word for word in self.command.options)
        has_shell = any("Bash" in re.split("[ ,=]", word) for word in self.command.options)
        tools = f"--allowedTools {'TOOL' if has_shell else 'Bash'}"
        return " ".join([*(() if may_edit else _EDITS), tools])

    @staticmethod
    def read_failure(transcript: str, output: str) -> ApiFailure | None:
        last = next(filter(_is_reply, last_records(transcript)), {})
        if last.get("subtype") == "api_error":  # it was ended while it was still retrying
            return _while_retrying(last["error"])
        if not last.get("isApiErrorMessage"):
            return None
        message, error = _text(last), str(last.get("error"))
        if last.get("apiError") == "usage_limit_reached":
            return ApiFailure(
                "usage-limit", message, (last.get("quotaLimits") or {}).get("resetsAt")
            )
        if error in _KINDS or error in _FINAL_ERRORS:
            return ApiFailure(_KINDS.get(error, "api-error"), message, is_final=True)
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


def _is_reply(record: dict[str, Any]) -> bool:
    return record.get("type") == "assistant" or record.get("subtype") == "api_error"


def _while_retrying(error: dict[str, Any]) -> ApiFailure:
    message = f"API Error: {error.get('formatted') or error['message']}"
    return from_status(error.get("status"), message)


def _text(record: dict[str, Any]) -> str:
    return " ".join(block.get("text", "") for block in record["message"]["content"]).strip()
