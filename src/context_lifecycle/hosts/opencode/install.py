"""OpenCode has no command hooks, so `cl` installs a plugin that starts them, and examines it."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from context_lifecycle import presets
from context_lifecycle.errors import InvalidFile
from context_lifecycle.hosts import diagnosis
from context_lifecycle.hosts.diagnosis import REWIRE, Gate, Result, fix_for, shown
from context_lifecycle.hosts.installer import USER_LEVEL, Installer
from context_lifecycle.hosts.opencode.record import CONFIG, HOST
from context_lifecycle.hosts.wiring import hook_argv, unaltered_words
from context_lifecycle.io.file_edit import Change
from context_lifecycle.io.files import read_bytes

EVENT = "EVENT"  # the plugin puts an event's name in this word's place
_PLUGIN = ".opencode/plugins/cl.js"
_MARK = "// ContextGuard for OpenCode"
_COMMAND = re.compile(r"^const COMMAND = (\[.*\])$", re.MULTILINE)
PLUGINS_OFF = "OPENCODE_PURE"
_PROJECT_OFF = "OPENCODE_DISABLE_PROJECT_CONFIG"


class OpenCodePlugin(Installer):
    host = HOST
    project_files = (_PLUGIN,)
    user_files = (f"{CONFIG}/plugins/cl.js",)
    instructions = f"{CONFIG}/AGENTS.md"

    def install(self, anchor: str, *, statusline: bool = False) -> list[Change]:
        path = self.installed_file(anchor)
        before = read_plugin(path)
        if before and _MARK not in before:
            problem = f"{path} is not `cl`'s plugin, and `cl` needs that name."
            raise InvalidFile(problem, "rename the file; `cl` has changed nothing.")
        return [Change(path, before, plugin_for(anchor))]

    def uninstall(self, anchor: str) -> list[Change]:
        path = self.installed_file(anchor)
        before = read_plugin(path)
        return [Change(path, before, None if _MARK in (before or "") else before)]

    def has_hooks(self, path: str) -> bool:
        with contextlib.suppress(OSError):
            return _MARK in (read_plugin(path) or "")
        return False

    def check_client(self, anchor: str, program: str | None) -> Iterator[Result]:
        files = _plugins(anchor)
        if not files:
            yield Result("fault", "wiring", "The plugin is gone.", REWIRE)
            return
        for path in files:
            if words := _intact_command(path):
                yield from diagnosis.check_own_file(self, path, words, anchor)
            else:
                message = f"{shown(path, anchor)} was altered, or is another version's."
                yield Result("fault", "wiring", message, fix_for(self, path, anchor))
        is_users = self.installed_file(USER_LEVEL) in files
        results = [
            Result("fault", "enabled", f"{name} turns the plugin off.", f"run `unset {name}`.")
            for name in (PLUGINS_OFF, *([] if is_users else [_PROJECT_OFF]))
            if is_set(name, os.environ)
        ]
        yield from results or [diagnosis.ALL_ON]

    def gates(self, anchor: str) -> Iterator[Gate]:
        for path in _plugins(anchor):
            if words := _intact_command(path):
                argv = ["pre_tool_use" if word == EVENT else word for word in words]
                yield Gate(path, argv, _payload, _denial, words[0])


INSTALLER = OpenCodePlugin()


def plugin_for(anchor: str) -> str:
    return plugin_with(hook_argv(EVENT, HOST.name, anchor))


def plugin_with(command: list[str]) -> str:
    text = (presets.ADAPTERS / HOST.name / _PLUGIN).read_text(encoding="utf-8")
    return _COMMAND.sub(lambda _: f"const COMMAND = {json.dumps(command)}", text)


def command_in(plugin: str) -> list[str]:
    """Returns nothing if it cannot be made out."""
    with contextlib.suppress(ValueError, IndexError):
        return list(map(str, json.loads(_COMMAND.findall(plugin)[0])))
    return []


def read_plugin(path: str) -> str | None:
    raw = read_bytes(path)
    return None if raw is None else raw.decode(errors="surrogateescape")


def _plugins(anchor: str) -> list[str]:
    return list(filter(INSTALLER.has_hooks, INSTALLER.all_files(anchor)))


def _intact_command(path: str) -> list[str]:
    """Empty unless the plugin is as this version writes it: OpenCode skips a broken one."""
    text = (read_plugin(path) or "").replace("\r\n", "\n")
    words = unaltered_words(shlex.join(command_in(text)), EVENT, "opencode")
    return words if words and text == plugin_with(words) else []


def _payload(cwd: str, number: int) -> str:
    call = {"tool": "bash", "sessionID": "probe", "callID": f"probe-{number}"}
    return json.dumps({"directory": cwd, "input": call, "output": {"args": {"command": "ls"}}})


def _denial(answer: dict[str, Any]) -> str:
    return str(answer.get("block", ""))


def is_set(name: str, env: Mapping[str, str]) -> bool:
    return env.get(name, "").lower() in ("1", "true")
