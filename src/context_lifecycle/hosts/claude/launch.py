"""Passing the hooks to one run of Claude Code, through `--settings`."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterator
from typing import Any

from context_lifecycle.errors import InvalidFile, Refused
from context_lifecycle.hosts import wiring
from context_lifecycle.hosts.claude import switches
from context_lifecycle.hosts.claude.validation import why_discarded
from context_lifecycle.hosts.command_line import Program, refuse_flags, take_option
from context_lifecycle.hosts.settings_file import SettingsFile
from context_lifecycle.store.exports import session_variables
from context_lifecycle.store.paths import SessionPaths

_REFUSED = {
    **dict.fromkeys(("--bare", "--safe-mode"), "turns hooks off, so no lease would bind it"),
    **dict.fromkeys(
        ("--bg", "--background", "--cloud", "--environment", "--desktop", "--tmux"),
        "moves the work to a process that this lease cannot reach",
    ),
}
CONTINUES_CONTEXT = ("-c", "--continue", "-r", "--resume", "--session-id", "--from-pr")


class ClaudeLaunch:
    """Making one checks the command, and raises if the hooks would not run."""

    def __init__(self, program: Program, anchor: str) -> None:
        refuse_flags(program, _REFUSED)
        given, self._args = take_option(program.args, "--settings")
        self._head = program.head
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
        hooks = self._settings.setdefault("hooks", {})
        for event, groups in _hooks(anchor).items():
            hooks[event] = [*hooks.get(event, []), *groups]

    def argv(self, paths: SessionPaths) -> list[str]:
        variables = self._settings.get("env", {}) | session_variables(paths)
        settings = self._settings | {"disableAllHooks": False, "env": variables}
        # A file, since the user's own settings may hold keys that `ps` must not show.
        file = paths.passed_settings
        with open(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as stream:
            json.dump(settings, stream)
        return [*self._head, "--settings", file, *self._args]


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
    hooks = wiring.installed_hooks("claude", anchor)
    ours = wiring.own_handlers({"hooks": hooks})
    for event, handler in _wired(anchor):
        for own in ours.get(event, ()):
            words = wiring.command_words("claude", event, handler["command"])
            is_same = words and handler | {"command": ""} == own | {"command": ""}
            if is_same and wiring.is_this_cl(words[0]) and shutil.which(words[0]):
                own["command"] = handler["command"]
    return hooks


def _wired(anchor: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for path in wiring.settings_files("claude", anchor):
        try:
            handlers = wiring.own_handlers(SettingsFile(path).data)
        except (InvalidFile, OSError):
            continue  # the client discards it too
        yield from ((event, handler) for event in handlers for handler in handlers[event])
