"""The settings by which Gemini CLI passes well-formed hooks by, with no message."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from context_lifecycle.errors import Refused
from context_lifecycle.hosts.gemini.record import HOME, SYSTEM_FOLDERS, TRUST_FILE
from context_lifecycle.hosts.host import expand
from context_lifecycle.hosts.settings_file import SettingsFile

HOOK_NAME = "cl"
TRUST_VARIABLE = "GEMINI_CLI_TRUST_WORKSPACE"


def _values(folder: str, env: Mapping[str, str], *keys: str) -> Iterator[tuple[str, Any]]:
    """A setting in each file that has it, the most binding first."""
    system = env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH")
    machine = [system] if system else [f"{each}/settings.json" for each in SYSTEM_FOLDERS]
    project = [f"{folder}/.gemini/settings.json"] if folder else []
    for path in (*machine, *project, expand(f"{HOME}/settings.json", env)):
        value: Any = SettingsFile(path, comments=True).data
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        if value is not None:
            yield path, value


def in_settings(folder: str, env: Mapping[str, str], commands: Sequence[str]) -> Iterator[Refused]:
    for path, is_enabled in list(_values(folder, env, "hooksConfig", "enabled"))[:1]:
        if not is_enabled:
            yield Refused(f"{path} turns all hooks off with `hooksConfig.enabled`.", "remove it.")
    for path, names in _values(folder, env, "hooksConfig", "disabled"):
        if isinstance(names, list) and any(name in (HOOK_NAME, *commands) for name in names):
            problem = f"{path} lists `cl`'s hooks under `hooksConfig.disabled`."
            yield Refused(problem, "take them off that list.")


def is_trusted(folder: str, env: Mapping[str, str]) -> bool:
    """Of the rules that cover the folder, the one with the longest path decides."""
    if env.get(TRUST_VARIABLE) in ("true", "false"):
        return env[TRUST_VARIABLE] == "true"
    asks = _values("", env, "security", "folderTrust", "enabled")
    if not next((value for _, value in asks), True):
        return True
    covering = [
        (len(path), level)
        for path, level in _trust_file(env).data.items()
        for root in [os.path.realpath(os.path.dirname(path) if level == "TRUST_PARENT" else path)]
        if f"{folder}/".startswith(f"{root.rstrip('/')}/")
    ]
    return bool(covering) and max(covering, key=lambda rule: rule[0])[1] != "DO_NOT_TRUST"


def distrust(folder: str) -> Refused:
    problem = f"Gemini CLI does not trust {folder}, and runs no hooks there."
    return Refused(problem, "run `cl init --runtime gemini --trust`.")


def trust(folder: str) -> None:
    rules = _trust_file(os.environ)
    rules.data[folder] = "TRUST_FOLDER"
    rules.change().apply()


def _trust_file(env: Mapping[str, str]) -> SettingsFile:
    path = env.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or expand(TRUST_FILE, env)
    return SettingsFile(path, comments=True)
