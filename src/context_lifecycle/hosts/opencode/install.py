"""OpenCode has no command hooks, so `cl` installs a plugin that starts them."""

from __future__ import annotations

import contextlib
import json
import re

from context_lifecycle import presets
from context_lifecycle.errors import InvalidFile
from context_lifecycle.hosts.installer import Installer
from context_lifecycle.hosts.opencode.record import CONFIG, HOST
from context_lifecycle.hosts.wiring import hook_argv
from context_lifecycle.io.file_edit import Change
from context_lifecycle.io.files import read_bytes

EVENT = "EVENT"  # the plugin puts an event's name in this word's place
_PLUGIN = ".opencode/plugins/cl.js"
_MARK = "// ContextGuard for OpenCode"
_COMMAND = re.compile(r"^const COMMAND = (\[.*\])$", re.MULTILINE)


def plugin_for(anchor: str) -> str:
    return plugin_with(hook_argv(EVENT, HOST.name, anchor))


def plugin_with(command: list[str]) -> str:
    text = (presets.ADAPTERS / HOST.name / _PLUGIN).read_text(encoding="utf-8")
    return _COMMAND.sub(lambda _: f"const COMMAND = {json.dumps(command)}", text)


def command_in(plugin: str) -> list[str]:
    """Empty if it cannot be made out."""
    with contextlib.suppress(ValueError, IndexError):
        return list(map(str, json.loads(_COMMAND.findall(plugin)[0])))
    return []


def read_plugin(path: str) -> str | None:
    raw = read_bytes(path)
    return None if raw is None else raw.decode(errors="surrogateescape")


class OpenCodePlugin(Installer):
    host = HOST
    project_files = (_PLUGIN,)
    user_files = (f"{CONFIG}/plugins/cl.js",)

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


INSTALLER = OpenCodePlugin()
