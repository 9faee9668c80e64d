"""Running Codex: passing it the hooks, who pays, its usage windows and its API failures."""

from __future__ import annotations

import contextlib
import json
import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from itertools import takewhile
from pathlib import Path
from typing import Any

from context_lifecycle.errors import CLError, Refused
from context_lifecycle.hosts import allowance
from context_lifecycle.hosts.allowance import (
    ApiFailure,
    Kind,
    Payer,
    Window,
    from_status,
    last_records,
)
from context_lifecycle.hosts.codex.install import (
    INSTALLER,
    CodexServer,
    codex_server,
    hook_keys,
    read_config,
)
from context_lifecycle.hosts.codex.record import HOME
from context_lifecycle.hosts.command_line import take_option
from context_lifecycle.hosts.host import expand
from context_lifecycle.hosts.launching import (
    FORMAT_ERRORS,
    Distiller,
    Invocation,
    Launcher,
    Monitor,
    RunClient,
    source_folder,
)
from context_lifecycle.hosts.settings_file import loaded_settings, setting_at
from context_lifecycle.io.checkouts import checkout_of, main_checkout

_FEATURE_NAMES = {"hooks", "codex_hooks"}
_EDITING_MODES = ("workspace-write", "danger-full-access")
_WINDOW_NAMES = {300: "5-hour", 10_080: "weekly"}  # by their minutes
# The errors that no wait cures.
_FINAL_ERRORS: dict[str, Kind] = {
    "unauthorized": "auth",
    **{f"{of}_spend_limit_exceeded": "billing" for of in ("api_key", "project", "organization")},
    **dict.fromkeys(("bad_request", "invalid_prompt", "model_not_found"), "api-error"),
    **dict.fromkeys(("context_window_exceeded", "session_budget_exceeded"), "api-error"),
    **dict.fromkeys(("cyber_policy", "bio_policy", "misalignment_policy_violation"), "api-error"),
    **dict.fromkeys(("inference_hook_denied", "too_many_denials", "sandbox_error"), "api-error"),
}
_TRY_AGAIN = re.compile(r"again at (?:(\w{3} \d+)\w\w(, \d{4}) )?(\d+:\d\d [AP]M)")
_TOOL_FEATURES = """
    apps browser_use code_mode code_mode_only computer_use goals hooks image_generation multi_agent
    multi_agent_v2 plugins shell_tool sleep_tool tool_suggest unified_exec view_image
"""
_TOOLLESS_SETTINGS = (
    *(f"features.{feature}=false" for feature in _TOOL_FEATURES.split()),
    *("agents.enabled=false", "notify=[]", 'web_search="disabled"'),
    *("tools.experimental_request_user_input.enabled=false", "tools.update_plan.enabled=false"),
)
# Codex has no switch for the tools that its catalogue gives each model, so it gets one without.
_TOOLLESS_MODEL: dict[str, object] = {
    "shell_type": "disabled",
    "apply_patch_tool_type": None,
    "experimental_supported_tools": [],
    "supports_search_tool": False,
    "tool_mode": None,
    "multi_agent_version": None,
}


class CodexDistiller(Distiller):
    login_status = ("login", "status")

    def ask(
        self, run: RunClient, folder: str, model: str, instructions: str, request: str
    ) -> tuple[str, str]:
        models, trouble = run(["debug", "models"], "")
        servers, later_trouble = run(["-c", "features.plugins=false", "mcp", "list", "--json"], "")
        if trouble or later_trouble:
            return "", trouble or later_trouble
        catalogue = Path(folder, "models.json")
        toolless = [each | _TOOLLESS_MODEL for each in json.loads(models)["models"]]
        catalogue.write_text(json.dumps({"models": toolless}))
        stopped = toml_value({each["name"]: {"enabled": False} for each in json.loads(servers)})
        settings = [f"mcp_servers={stopped}", f"model_catalog_json={catalogue}"]
        args = ["exec", "--sandbox", "read-only", "--ephemeral", "--skip-git-repo-check"]
        args += [f"--model={model}"] if model else []
        args += config_flags([*_TOOLLESS_SETTINGS, *settings])
        return run([*args, "-"], f"{instructions}\n\n{request}")


class RolloutMonitor(Monitor):
    """Each response leaves a reading of one limit, so the latest of each limit is kept."""

    def __init__(self) -> None:
        self._size = 0
        self._windows: dict[str, Window] = {}

    def windows(self, transcript: str) -> list[Window]:
        with contextlib.suppress(OSError, *FORMAT_ERRORS):
            if (size := os.path.getsize(transcript)) != self._size:
                self._size, records = size, reversed(list(last_records(transcript)))
                for limits in (setting_at(each, "payload", "rate_limits") for each in records):
                    self._windows |= {window.name: window for window in _windows_in(limits or {})}
        return list(self._windows.values())


class CodexLauncher(Launcher):
    headless_words = ("exec", "e", "review")
    distiller = CodexDistiller()
    keeps_reserve = True

    @staticmethod
    def night_arguments(prompt: str, *, sandboxed: bool) -> list[str]:
        """Under `cl`'s sandbox, the mode is translated into a profile."""
        mode = "workspace-write" if sandboxed else "danger-full-access"
        return ["exec", "--sandbox", mode, prompt]

    def prepare(self) -> None:
        overrides, self._args = take_option(self.command.args, "-c", "--config")
        _refuse_switching_off(overrides, take_option(self._args, "--disable")[0])
        self._hooks: dict[str, Any] = {}
        for override in overrides:  # a later `-c hooks...` would replace ours, so they are joined
            self._hooks |= _parsed(override).get("hooks", {})
        self._overrides = [override for override in overrides if "hooks" not in _parsed(override)]
        given = self._hooks.pop("state", {})
        for event, groups in INSTALLER.hooks(self.anchor).items():
            self._hooks[event] = [*self._hooks.get(event, []), *groups]
        self._hook_states = given | self._trusted_hooks()

    def _trusted_hooks(self) -> dict[str, Any]:
        """Trusts the hooks that are passed, and rests `cl`'s other copies: Codex would run each."""
        with self._server(_hook_settings(self._hooks)) as server:
            listed = server.own_hooks()
        passed = [hook for hook in listed if hook["source"] == "sessionFlags"]
        if len(passed) < len(INSTALLER.events):
            raise Refused(
                "This Codex does not take `cl`'s hooks, so no lease would hold.",
                "update Codex; if it is managed, ask its administrator to allow hooks.",
            )
        # Codex lists nothing of an untrusted project, which the command itself may yet trust.
        files = INSTALLER.files(self.anchor)
        in_files = (key for path in files for _, key in hook_keys(path, loaded_settings(path)))
        copies = [*(hook["key"] for hook in listed), *in_files]
        trusted = {h["key"]: {"enabled": True, "trusted_hash": h["currentHash"]} for h in passed}
        return {key: {"enabled": False} for key in copies} | trusted

    def _server(self, settings: Sequence[str]) -> contextlib.AbstractContextManager[CodexServer]:
        return codex_server(self.command.head, self.cwd, config_flags(settings), self.command.env)

    def invocation(self, folder: str, variables: Mapping[str, str]) -> Invocation:
        trust, states = self._trust_for_the_copy()
        hooks = _hook_settings(self._hooks | {"state": states | self._hook_states})
        # The shared background server would run the hooks without this session's variables.
        alone = [] if self.is_headless or "--no-daemon" in self._args else ["--no-daemon"]
        flags = [*config_flags([*trust, *self._overrides, *hooks]), *alone]
        argv = [*self.command.head, *flags, *self._args]
        return Invocation(argv, {**self.command.env, **variables})

    def _trust_for_the_copy(self) -> tuple[list[str], dict[str, Any]]:
        """Codex keys its trust in a project and in that project's hooks by their paths."""
        copy = checkout_of(os.getcwd())
        if not copy or not (source := source_folder(copy)):
            return [], {}
        config, main = self._user_config("config"), main_checkout(source)
        levels = (setting_at(config, "projects", each, "trust_level") for each in (source, main))
        if not (level := next(filter(None, levels), "")):
            return [], {}
        states = (setting_at(config, "hooks", "state") or {}) | self._hook_states
        moved = {copy + k[len(main) :]: v for k, v in states.items() if k.startswith(f"{main}/")}
        return [f"projects={toml_value({copy: {'trust_level': level}})}"], moved

    def _user_config(self, name: str) -> dict[str, Any]:
        return read_config(expand(f"{HOME}/{name}.toml", self.command.variables))

    def _account_settings(self) -> list[str]:
        """Returns the provider's settings. The server takes no profile, so it is read here."""
        profiles = take_option(self._args, "-p", "--profile")[0]
        layer = self._user_config(f"{profiles[-1]}.config") if profiles else {}
        keys = [key for key in ("model_provider", "model_providers") if key in layer]
        return [*(f"{key}={toml_value(layer[key])}" for key in keys), *self._overrides]

    def who_pays(self) -> Payer:
        if "--oss" in self.command.options:
            return Payer("Codex uses a local model, which nobody charges for.")
        with self._server(self._account_settings()) as server:
            config = server.ask("config/read", {"cwd": self.cwd})["config"]
        provider, env = config.get("model_provider") or "openai", self.command.variables
        terms = setting_at(config, "model_providers", provider) or {}
        if variable := terms.get("env_key"):
            if not env.get(variable):
                return Payer(f"Codex needs {variable} for {provider}: set it.", is_logged_in=False)
            return allowance.api_key_pays(self.host, f"{variable}, for {provider}")
        if provider != "openai" and not terms.get("requires_openai_auth"):
            return allowance.provider_pays(self.host, provider)
        if env.get("CODEX_API_KEY") and self.is_headless:
            return allowance.api_key_pays(self.host, "CODEX_API_KEY", beats_login=True)
        status = self.ask_client("login", "status")  # it shows part of a key, so it is never quoted
        if "using ChatGPT" in status:
            return allowance.subscription_pays(self.host, "your ChatGPT login")
        if "API key" in status:
            return allowance.api_key_pays(self.host, "its stored login")
        if "Not logged in" in status and not env.get("OPENAI_API_KEY"):
            return allowance.nobody_pays(self.host, "codex login")
        return allowance.unknown_payer(self.host)

    def ask_windows(self) -> list[Window]:
        """Asks only for the main limit: the others are for models that this run may never use."""
        with contextlib.suppress(CLError, *FORMAT_ERRORS):  # the first response will tell
            if self.who_pays().is_subscription:
                with self._server(self._account_settings()) as server:
                    limits = server.ask("account/rateLimits/read", {})["rateLimits"]
                return _windows_in(limits)
        return []

    def monitor(self) -> Monitor:
        return RolloutMonitor()

    def lacking_flag(self, refused_tools: list[str]) -> str:
        """Returns the flag. Codex still refuses what it takes for dangerous, like `rm -rf`."""
        may_edit = any(mode in word for word in self.command.options for mode in _EDITING_MODES)
        return "" if may_edit else "--sandbox workspace-write"

    @staticmethod
    def read_failure(transcript: str, output: str) -> ApiFailure | None:
        payloads = (record.get("payload") or {} for record in last_records(transcript))
        turn = list(takewhile(lambda payload: payload.get("type") != "task_started", payloads))
        error = next((p.get("error") for p in turn if p.get("type") == "task_complete"), None)
        if not error:
            return None
        message, info = error["message"], error.get("codex_error_info") or ""
        name, details = next(iter(info.items())) if isinstance(info, dict) else (info, {})
        if name == "usage_limit_exceeded":
            if "usage limit" not in message:  # it has the same name for an account with no credit
                return ApiFailure("billing", message)
            limits = next(filter(None, (p.get("rate_limits") for p in turn)), None) or {}
            resets = (w.resets_at for w in _windows_in(limits) if w.used >= 1 and w.resets_at)
            return ApiFailure("usage-limit", message, max(resets, default=_stated_time(message)))
        if message.startswith("Missing environment variable"):  # the provider's key
            return ApiFailure("auth", message)
        if name in _FINAL_ERRORS or "invalid_request_error" in message:
            return ApiFailure(_FINAL_ERRORS.get(name, "api-error"), message, is_final=True)
        stated = re.search(r"status:? (\d{3})\b", message)
        return from_status(details.get("http_status_code") or (stated and int(stated[1])), message)


LAUNCHER: type[Launcher] = CodexLauncher


def _parsed(override: str) -> dict[str, Any]:
    """Returns nothing for a value that Codex would take as a plain string."""
    try:
        parsed = tomllib.loads(override)
    except tomllib.TOMLDecodeError:
        return {}
    return {key: value for key, value in parsed.items() if isinstance(value, dict)}


def _refuse_switching_off(overrides: list[str], disabled: list[str]) -> None:
    culprits = [f"--disable {name}" for name in disabled if _FEATURE_NAMES & set(name.split(","))]
    for override in overrides:
        features = _parsed(override).get("features", {})
        if not all(features.get(name, True) for name in _FEATURE_NAMES):
            culprits.append(f"-c {override}")
    for culprit in culprits:
        raise Refused(f"`codex {culprit}` turns hooks off, so no lease would hold.", "drop it.")


def _hook_settings(hooks: dict[str, Any]) -> list[str]:
    return ["features.hooks=true", *(f"hooks.{key}={toml_value(hooks[key])}" for key in hooks)]


def config_flags(settings: Sequence[str]) -> list[str]:
    return [word for setting in settings for word in ("-c", setting)]


def toml_value(value: Any) -> str:
    """Spells the value on one line, as `-c` takes it. TOML spells its scalars as JSON does."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{toml_value(k)}={toml_value(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(toml_value, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def _windows_in(limits: Mapping[str, Any]) -> list[Window]:
    """Reads one limit's windows, as the rollout or the server has them. Credits pay past them."""

    def either(table: Mapping[str, Any] | None, *keys: str) -> Any:
        return next((table[key] for key in keys if table and key in table), None)

    limit, found = either(limits, "limit_id", "limitId"), []
    has_credits = bool(either(limits.get("credits"), "has_credits", "hasCredits"))
    for window in filter(None, (limits.get("primary"), limits.get("secondary"))):
        minutes = either(window, "window_minutes", "windowDurationMins")
        name = _WINDOW_NAMES.get(minutes, f"{minutes}-minute" if minutes else "usage")
        name = name if limit in (None, "codex") else f"{limit} {name}"
        used = either(window, "used_percent", "usedPercent") / 100
        resets_at = either(window, "resets_at", "resetsAt")
        found.append(Window(name, used, resets_at, is_overage=has_credits and used >= 1))
    return found


def _stated_time(message: str) -> float | None:
    """Returns the end of the minute that the message names: local, with no date if today."""
    if not (found := _TRY_AGAIN.search(message)):
        return None
    day = found[1] + found[2] if found[1] else datetime.now().strftime("%b %d, %Y")
    minute = datetime.strptime(f"{day} {found[3]}", "%b %d, %Y %I:%M %p")
    return (minute + timedelta(minutes=1)).timestamp()
