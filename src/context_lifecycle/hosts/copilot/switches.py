"""The settings by which Copilot CLI passes well-formed hooks by, with no message."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping

from context_lifecycle.errors import InvalidFile, Refused
from context_lifecycle.hosts.copilot.record import CONFIG_FILE, HOME, HOST, PROJECT_SETTINGS
from context_lifecycle.hosts.host import expand
from context_lifecycle.hosts.registry import record
from context_lifecycle.hosts.settings_file import SettingsFile
from context_lifecycle.io.checkouts import checkout_of

_TRUST_VARIABLE = "GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS"


def in_settings(folder: str, env: Mapping[str, str]) -> Iterator[Refused]:
    """It obeys the switch in the settings of the hosts whose hooks it runs, too."""
    borrowed = (name for host in HOST.runs_hooks_of for name in record(host).project_settings)
    names, roots = (*PROJECT_SETTINGS, *borrowed), (folder, checkout_of(folder) or folder)
    users = (expand(template, env) for template in (f"{HOME}/settings.json", CONFIG_FILE))
    for path in dict.fromkeys([*(f"{root}/{name}" for root in roots for name in names), *users]):
        with contextlib.suppress(InvalidFile, OSError):  # the client skips such a file
            if SettingsFile(path, comments=True).data.get("disableAllHooks"):
                problem = f"{path} sets `disableAllHooks`, so Copilot CLI runs no hooks."
                yield Refused(problem, "remove that line.")


def is_trusted(folder: str, env: Mapping[str, str]) -> bool:
    trusted = SettingsFile(expand(CONFIG_FILE, env), comments=True).data.get("trustedFolders")
    roots = (os.path.realpath(str(root)) for root in trusted) if isinstance(trusted, list) else ()
    is_listed = any(f"{folder}/".startswith(f"{root.rstrip('/')}/") for root in roots)
    return is_listed or env.get(_TRUST_VARIABLE) == "true"


def trust(folder: str) -> None:
    config = SettingsFile(expand(CONFIG_FILE, os.environ), comments=True)
    trusted = config.data.setdefault("trustedFolders", [])
    if not isinstance(trusted, list):
        raise InvalidFile(f"{config.path}: `trustedFolders` is not a list.", "mend it by hand.")
    if (root := checkout_of(folder) or folder) not in trusted:
        trusted.append(root)
    config.change().apply()
