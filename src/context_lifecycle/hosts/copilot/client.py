"""Running Copilot CLI: passing it the hooks, who pays, and its API failures."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping

from context_lifecycle import __version__
from context_lifecycle.hosts import allowance
from context_lifecycle.hosts.allowance import ApiFailure, Kind, Payer, from_status, last_records
from context_lifecycle.hosts.command_line import take_option
from context_lifecycle.hosts.copilot import install
from context_lifecycle.hosts.copilot.install import hooks_file
from context_lifecycle.hosts.launching import Invocation, Launcher, source_folder
from context_lifecycle.io.files import write_atomic

_KINDS: dict[str, Kind] = {"authentication": "auth", "authorization": "auth", "quota": "billing"}
_AS_IF_TRUSTED = (install.TRUST_VARIABLE, "GITHUB_COPILOT_PROMPT_MODE_WORKSPACE_MCP")
_TOKENS = ("COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN")  # the first one set beats a login
_NO_LOGIN = "No authentication information found"
_TURNING_POINTS = ("session.error", "assistant.message", "user.message")


class CopilotLauncher(Launcher):
    headless_words = ("-p", "--prompt")
    approving_flag = "--allow-all-tools"

    @staticmethod
    def night_arguments(prompt: str, *, sandboxed: bool) -> list[str]:
        # Its own check of paths refuses a command that names /usr/bin/python3.
        paths = ["--allow-all-paths"] if sandboxed else []
        return ["--allow-all-tools", *paths, "--no-ask-user", f"--prompt={prompt}"]

    def prepare(self) -> None:
        self._refuse_switches(self.cwd)
        self.refuse_dead_hooks()

    def invocation(self, folder: str, variables: Mapping[str, str]) -> Invocation:
        self._refuse_switches(os.getcwd())  # a worktree has settings of its own
        plugin = f"{folder}/copilot-plugin"
        write_atomic(f"{plugin}/plugin.json", json.dumps({"name": "cl", "version": __version__}))
        write_atomic(f"{plugin}/hooks.json", json.dumps(hooks_file(self.anchor)))
        source = source_folder(os.getcwd())
        if source and install.is_trusted(source, self.command.variables):
            variables = {**dict.fromkeys(_AS_IF_TRUSTED, "true"), **variables}
        argv = [*self.command.head, "--plugin-dir", plugin, *self.command.args]
        return Invocation(argv, super().invocation(folder, variables).env)

    def _refuse_switches(self, cwd: str) -> None:
        moves, _ = take_option(self.command.args, "-C")
        folder = os.path.realpath(os.path.join(cwd, *moves[-1:]))
        for error in install.switches_in(folder, self.command.variables):
            raise error

    def who_pays(self) -> Payer:
        env = self.command.variables
        if env.get("COPILOT_PROVIDER_API_KEY") and env.get("COPILOT_PROVIDER_BASE_URL"):
            return allowance.api_key_pays(self.host, "COPILOT_PROVIDER_API_KEY", beats_login=True)
        if env.get("COPILOT_PROVIDER_BASE_URL"):
            return allowance.provider_pays(self.host, "the provider at COPILOT_PROVIDER_BASE_URL")
        source = next(filter(env.get, _TOKENS), "your GitHub login")
        return allowance.subscription_pays(self.host, source)

    @staticmethod
    def read_failure(transcript: str, output: str) -> ApiFailure | None:
        own = (each for each in last_records(transcript) if not each.get("agentId"))
        last = next((each for each in own if each.get("type") in _TURNING_POINTS), {})
        if last.get("type") != "session.error":
            return ApiFailure("auth", f"{_NO_LOGIN}.") if _NO_LOGIN in output else None
        error = last["data"]
        message, status = str(error.get("message")), error.get("statusCode")
        if kind := _KINDS.get(str(error.get("errorType"))):
            return ApiFailure(kind, message)
        return from_status(status if isinstance(status, int) else None, message)


LAUNCHER: type[Launcher] = CopilotLauncher
