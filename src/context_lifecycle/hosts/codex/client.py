"""Running Codex: passing it the hooks, who pays, its usage windows and its API failures."""

from __future__ import annotations

import contextlib
import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import takewhile
from pathlib import Path
from typing import Any

from context_lifecycle.errors import InvalidFile, Refused
from context_lifecycle.hosts.api_failure import ApiFailure, from_status, last_records
from context_lifecycle.hosts.codex.install import INSTALLER, codex_server, hook_keys
from context_lifecycle.hosts.command_line import CommandLine, take_option
from context_lifecycle.hosts.launching import Distiller, Invocation, Launcher, RunClient
from context_lifecycle.hosts.settings_file import SettingsFile

_FEATURE_NAMES = {"hooks", "codex_hooks"}
_EDITING_MODES = ("workspace-write", "danger-full-access")
_FINAL_ERRORS = ("bad_request", "context_window_exceeded", "cyber_policy")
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
        stopped = ",".join(
            f"{json.dumps(s['name'])}={{enabled=false}}" for s in json.loads(servers)
        )
        settings = [
            *_TOOLLESS_SETTINGS,
            f"mcp_servers={{{stopped}}}",
            f"model_catalog_json={catalogue}",
        ]
        args = ["exec", "--sandbox", "read-only", "--ephemeral", "--skip-git-repo-check"]
        args += [f"--model={model}"] if model else []
        args += [word for setting in settings for word in ("-c", setting)]
        return run([*args, "-"], f"{instructions}\n\n{request}")


class CodexLauncher(Launcher):
    distiller = CodexDistiller()

    @staticmethod
    def night_arguments(prompt: str, *, sandboxed: bool) -> list[str]:
        """Under `cl`'s sandbox, the mode is translated into a profile."""
        mode = "workspace-write" if sandboxed else "danger-full-access"
        return ["exec", "--sandbox", mode, prompt]

    @staticmethod
    def is_headless_with(args: Sequence[str]) -> bool:
        return bool({"exec", "e", "review"} & set(args))

    def prepare(self) -> None:
        command, anchor, cwd = self.command, self.anchor, self.cwd
        overrides, args = take_option(command.args, "-c", "--config")
        _refuse_switching_off(overrides, take_option(args, "--disable")[0])
        hooks: dict[str, Any] = {}
        for override in overrides:  # a later `-c hooks...` would replace ours, so they are joined
            hooks |= _parsed(override).get("hooks", {})
        state = hooks.pop("state", {})
        for event, groups in INSTALLER.hooks(anchor).items():
            hooks[event] = [*hooks.get(event, []), *groups]
        state |= _trust(command, anchor, cwd, hooks)
        others = [override for override in overrides if "hooks" not in _parsed(override)]
        # The shared background server would run the hooks without this session's variables.
        alone = [] if {"exec", "e", "review", "--no-daemon"} & set(args) else ["--no-daemon"]
        flags = _flags(hooks | {"state": state}, *others)
        self._argv = [*command.head, *flags, *alone, *args]

    def invocation(self, folder: str, variables: Mapping[str, str]) -> Invocation:
        return Invocation(self._argv, {**self.command.env, **variables})

    def lacking_flag(self) -> str:
        """With that one, it still refuses what it takes for dangerous, such as `rm -rf`."""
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
            return ApiFailure(
                "usage-limit", message, max(_resets(turn), default=_stated_time(message))
            )
        if name == "unauthorized":
            return ApiFailure("auth", message)
        if name in _FINAL_ERRORS or "invalid_request_error" in message:
            return ApiFailure("api-error", message, is_final=True)
        stated = re.search(r"status:? (\d{3})\b", message)
        return from_status(details.get("http_status_code") or (stated and int(stated[1])), message)


LAUNCHER: type[Launcher] = CodexLauncher


def _parsed(override: str) -> dict[str, Any]:
    """Empty for a value that Codex would take as a plain string."""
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
        raise Refused(f"`codex {culprit}` turns hooks off, so no lease would bind it.", "drop it.")


def _flags(hooks: dict[str, Any], *others: str) -> list[str]:
    overrides = [
        *others,
        "features.hooks=true",
        *(f"hooks.{k}={toml_value(hooks[k])}" for k in hooks),
    ]
    return [word for override in overrides for word in ("-c", override)]


def toml_value(value: Any) -> str:
    """On one line, as `-c` takes it. TOML spells its scalars as JSON does."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{toml_value(k)}={toml_value(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(toml_value, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def _trust(command: CommandLine, anchor: str, cwd: str, hooks: dict[str, Any]) -> dict[str, Any]:
    """Trust the hooks that are passed, and rest `cl`'s other copies: Codex would run each."""
    with codex_server(command.head, os.path.abspath(cwd), _flags(hooks), command.env) as server:
        listed = server.own_hooks()
    passed = [hook for hook in listed if hook["source"] == "sessionFlags"]
    if len(passed) < len(INSTALLER.events):
        raise Refused(
            "This Codex does not take `cl`'s hooks, so no lease would bind it.",
            "update Codex; if it is managed, ask its administrator to allow hooks.",
        )
    copies = [*(hook["key"] for hook in listed), *_keys_in_files(anchor)]
    state: dict[str, Any] = {key: {"enabled": False} for key in copies}
    return state | {h["key"]: {"enabled": True, "trusted_hash": h["currentHash"]} for h in passed}


def _keys_in_files(anchor: str) -> Iterator[str]:
    """Codex lists nothing of an untrusted project, which the command itself may yet trust."""
    for path in INSTALLER.files(anchor):
        with contextlib.suppress(InvalidFile, OSError):
            yield from (key for _, key in hook_keys(path, SettingsFile(path).data))


def _resets(turn: list[dict[str, Any]]) -> Iterator[float]:
    """When each window that is used up opens again."""
    limits: dict[str, Any] = next((p["rate_limits"] for p in turn if p.get("rate_limits")), {})
    windows = [w for name in ("primary", "secondary") if (w := limits.get(name))]
    return (w["resets_at"] for w in windows if w["used_percent"] >= 100 and w.get("resets_at"))


def _stated_time(message: str) -> float | None:
    """The end of the minute that the message names. It is local, and has no date if it is today."""
    if not (found := _TRY_AGAIN.search(message)):
        return None
    day = found[1] + found[2] if found[1] else datetime.now().strftime("%b %d, %Y")
    minute = datetime.strptime(f"{day} {found[3]}", "%b %d, %Y %I:%M %p")
    return (minute + timedelta(minutes=1)).timestamp()
