"""Passing the hooks to one run of Codex, trusted for that run alone."""

from __future__ import annotations

import contextlib
import json
import os
import tomllib
from collections.abc import Iterator, Mapping
from typing import Any

from context_lifecycle.errors import InvalidFile, Refused
from context_lifecycle.hosts.codex.install import INSTALLER
from context_lifecycle.hosts.codex.server import codex_server, hook_keys
from context_lifecycle.hosts.command_line import CommandLine, take_option
from context_lifecycle.hosts.launching import Invocation, Launcher
from context_lifecycle.hosts.settings_file import SettingsFile

_FEATURE_NAMES = {"hooks", "codex_hooks"}


class CodexLaunch(Launcher):
    def __init__(self, program: CommandLine, anchor: str, cwd: str = ".") -> None:
        super().__init__(program, anchor, cwd)
        overrides, args = take_option(program.args, "-c", "--config")
        _refuse_switching_off(overrides, take_option(args, "--disable")[0])
        hooks: dict[str, Any] = {}
        for override in overrides:  # a later `-c hooks...` would replace ours, so they are joined
            hooks |= _parsed(override).get("hooks", {})
        state = hooks.pop("state", {})
        for event, groups in INSTALLER.hooks(anchor).items():
            hooks[event] = [*hooks.get(event, []), *groups]
        state |= _trust(program, anchor, cwd, hooks)
        others = [override for override in overrides if "hooks" not in _parsed(override)]
        # The shared background server would run the hooks without this session's variables.
        alone = [] if {"exec", "e", "review", "--no-daemon"} & set(args) else ["--no-daemon"]
        flags = _flags(hooks | {"state": state}, *others)
        self._argv = [*program.head, *flags, *alone, *args]

    def invocation(self, folder: str, variables: Mapping[str, str]) -> Invocation:
        return Invocation(self._argv, {**self.command.env, **variables})


LAUNCHER = CodexLaunch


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


def _trust(program: CommandLine, anchor: str, cwd: str, hooks: dict[str, Any]) -> dict[str, Any]:
    """Trust the hooks that are passed, and rest `cl`'s other copies: Codex would run each."""
    with codex_server(program.head, os.path.abspath(cwd), _flags(hooks), program.env) as server:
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
