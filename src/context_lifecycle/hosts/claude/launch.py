"""Passing the hooks to one run of Claude Code, through `--settings`."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Mapping
from typing import Any

from context_lifecycle.errors import Refused
from context_lifecycle.hosts import wiring
from context_lifecycle.hosts.claude import status_line, switches
from context_lifecycle.hosts.claude.install import INSTALLER
from context_lifecycle.hosts.claude.validation import why_discarded
from context_lifecycle.hosts.command_line import CommandLine, take_option
from context_lifecycle.hosts.launching import Invocation, Launcher
from context_lifecycle.hosts.settings_file import SettingsFile
from context_lifecycle.hosts.wiring import is_this_cl

PASSED_SETTINGS = "run-settings.json"


class ClaudeLaunch(Launcher):
    def __init__(self, program: CommandLine, anchor: str, cwd: str = ".") -> None:
        super().__init__(program, anchor, cwd)
        given, self._args = take_option(program.args, "--settings")
        self._settings = _users_settings(given[-1]) if given else {}
        if self._settings.get("disableAllHooks"):
            raise Refused("--settings has `disableAllHooks`, so no lease would bind.", "drop it.")
        if given and (why := why_discarded(self._settings, program.head)):
            problem = f"Claude Code would discard --settings, and the hooks with it: {why}."
            raise Refused(problem, "correct that value.")
        for error in (
            *switches.in_variables(program.variables, "The environment"),
            *switches.in_variables(self._settings.get("env", {}), "--settings"),
            *switches.in_managed_settings(),
        ):
            raise error
        self.refuse_dead_hooks()
        is_headless = {"-p", "--print"}.intersection(program.options)
        if not is_headless and not INSTALLER.foreign_status_line(anchor):
            self._settings.setdefault(status_line.KEY, status_line.ticking_entry())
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


LAUNCHER = ClaudeLaunch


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
