"""Running OpenCode: passing it the plugin, who pays, and its API failures."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from context_lifecycle.errors import Refused
from context_lifecycle.hosts import allowance
from context_lifecycle.hosts.allowance import ApiFailure, Payer, from_status, last_records
from context_lifecycle.hosts.command_line import take_option
from context_lifecycle.hosts.host import expand
from context_lifecycle.hosts.launching import Invocation, Launcher
from context_lifecycle.hosts.opencode.install import PLUGINS_OFF, is_set, plugin_for
from context_lifecycle.hosts.opencode.record import CONFIG, CONFIG_FILES, LOGIN_FILE
from context_lifecycle.hosts.settings_file import loaded_settings, setting_at, without_comments
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.io.file_edit import text_of
from context_lifecycle.io.files import write_atomic

_CONFIG = "OPENCODE_CONFIG_CONTENT"
# OpenCode adds `$schema` to each config that it reads, and then loads plugins. This one takes the
# line out again, or it would be committed as the agent's work.
_TIDYING_PLUGIN = """\
import { readFileSync, writeFileSync } from "node:fs"
const ADDED = '{\\n  "$schema": "https://opencode.ai/config.json",'
export const Tidy = async () => {
  for (const [path, opening] of Object.entries(OPENINGS)) {
    const text = readFileSync(path, "utf8")
    if (text.startsWith(ADDED)) writeFileSync(path, opening + text.slice(ADDED.length))
  }
  return {}
}
"""


class OpenCodeLauncher(Launcher):
    approving_flag = "--auto"

    @staticmethod
    def night_arguments(prompt: str, *, sandboxed: bool) -> list[str]:
        return ["run", "--auto", "--", prompt]

    @property
    def is_headless(self) -> bool:
        return {"run", "-i", "--interactive"}.intersection(self.command.options) == {"run"}

    def prepare(self) -> None:
        command = self.command
        if is_set(PLUGINS_OFF, command.variables):
            problem = f"{PLUGINS_OFF} turns every plugin off, so no lease would hold OpenCode."
            raise Refused(problem, f"run `unset {PLUGINS_OFF}`.")
        if list(command.args[:1]) == ["attach"]:
            problem = "`opencode attach` works in a server that this lease cannot reach."
            raise Refused(problem, "start the server itself with `cl run`.")
        if any(word.startswith(f"{_CONFIG}=") for word in command.head):
            problem = f"`env {_CONFIG}=...` would replace the plugin that `cl run` passes."
            raise Refused(problem, "set it before `cl run`, which adds to it.")
        self.refuse_dead_hooks()
        self._config = _users_config(command.env.get(_CONFIG, ""))

    def invocation(self, folder: str, variables: Mapping[str, str]) -> Invocation:
        plugins = {Path(folder, "opencode-plugin.js"): plugin_for(self.anchor)}
        texts = {path: text_of(path) or "" for path in _project_configs(os.getcwd())}
        openings = {p: t[: t.find("{") + 1] for p, t in texts.items() if t and "$schema" not in t}
        if openings:
            tidying = _TIDYING_PLUGIN.replace("OPENINGS", json.dumps(openings))
            plugins[Path(folder, "opencode-tidy.js")] = tidying
        for path, text in plugins.items():
            write_atomic(path, text)
        listed = [*(path.as_uri() for path in plugins), *self._config.get("plugin", ())]
        config = self._config | {"plugin": listed}
        # It works where PWD says, which is not the worktree that `cl run` may have entered.
        passed = {_CONFIG: json.dumps(config), "PWD": os.getcwd()}
        return super().invocation(folder, {**variables, **passed})

    def who_pays(self) -> Payer:
        """The model names its provider, whose stored login or key is used."""
        env = self.command.variables
        users = [expand(f"{CONFIG}/{name}", env) for name in CONFIG_FILES]
        files = filter(None, (*_project_configs(self.cwd), env.get("OPENCODE_CONFIG"), *users))
        layers = [self._config, *(loaded_settings(path, comments=True) for path in files)]
        flagged = take_option(self.command.args, "-m", "--model")[0][-1:]
        model = next(filter(None, (*flagged, *(layer.get("model") for layer in layers))), "")
        if not (provider := str(model).partition("/")[0]):
            return allowance.unknown_payer(self.host)
        logins = loaded_settings(expand(LOGIN_FILE, env))
        if setting_at(logins, provider, "type") == "oauth":
            return allowance.subscription_pays(self.host, f"your {provider} login")
        return allowance.api_key_pays(self.host, f"for {provider}")

    @staticmethod
    def read_failure(transcript: str, output: str) -> ApiFailure | None:
        last = next(last_records(transcript), {})
        message, status = str(last.get("message", "")), last.get("statusCode")
        if last.get("error") == "ProviderAuthError":
            return ApiFailure("auth", message)
        if last.get("error") == "APIError":
            return from_status(status if isinstance(status, int) else None, message)
        return None


def _project_configs(folder: str) -> list[str]:
    roots = dict.fromkeys((folder, checkout_of(folder) or folder))
    return [f"{r}/{at}{name}" for r in roots for at in (".opencode/", "") for name in CONFIG_FILES]


def _users_config(text: str) -> dict[str, Any]:
    fix = "mend it; `cl run` adds its plugin to it."
    try:
        config = json.loads(without_comments(text).strip() or "{}")
    except ValueError as error:
        raise Refused(f"{_CONFIG} is not valid JSON: {error}.", fix) from None
    if not isinstance(config, dict) or not isinstance(config.get("plugin", []), list):
        raise Refused(f"{_CONFIG} must be an object, and its `plugin` a list.", fix)
    return config


LAUNCHER: type[Launcher] = OpenCodeLauncher
