"""Whether OpenCode's plugin is whole, and the ways in which the client passes it by."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Iterator
from typing import Any

from context_lifecycle.hosts.diagnosis import REWIRE, Gate, Result, check_program, fix_for, shown
from context_lifecycle.hosts.installer import USER_LEVEL
from context_lifecycle.hosts.opencode.install import (
    EVENT,
    INSTALLER,
    command_in,
    plugin_with,
    read_plugin,
)
from context_lifecycle.hosts.opencode.launch import PLUGINS_OFF, is_set
from context_lifecycle.hosts.wiring import anchor_in, unaltered_words

_PROJECT_OFF = "OPENCODE_DISABLE_PROJECT_CONFIG"


def check_client(anchor: str, program: str | None) -> Iterator[Result]:
    files = _plugins(anchor)
    if not files:
        yield Result("fault", "wiring", "The plugin is gone.", REWIRE)
        return
    for path in files:
        yield from _check_plugin(path, anchor)
    is_users = INSTALLER.installed_file(USER_LEVEL) in files
    results = [
        Result("fault", "enabled", f"{name} turns the plugin off.", f"run `unset {name}`.")
        for name in (PLUGINS_OFF, *([] if is_users else [_PROJECT_OFF]))
        if is_set(name, os.environ)
    ]
    yield from results or [Result("ok", "enabled", "No variable turns the plugin off.")]


def _plugins(anchor: str) -> list[str]:
    return list(filter(INSTALLER.has_hooks, INSTALLER.all_files(anchor)))


def _command(path: str) -> list[str]:
    """Empty unless the plugin is as this version writes it: OpenCode skips a broken one."""
    text = (read_plugin(path) or "").replace("\r\n", "\n")
    words = unaltered_words(shlex.join(command_in(text)), EVENT, "opencode")
    return words if words and text == plugin_with(words) else []


def _check_plugin(path: str, anchor: str) -> Iterator[Result]:
    words, name, fix = _command(path), shown(path, anchor), fix_for(INSTALLER, path, anchor)
    if not words:
        message = f"{name} was altered, or is another version's. OpenCode skips a broken plugin."
        yield Result("fault", "wiring", message, fix)
        return
    if os.path.realpath(set_up_for := anchor_in(words) or anchor) != anchor:
        message = f"{name} was set up for {set_up_for}, and the repository has moved."
        yield Result("fault", "wiring", message, fix)
    else:
        yield Result("ok", "wiring", f"The plugin is in {name}.")
    yield check_program(words[0], name, fix)


def gates(anchor: str) -> Iterator[Gate]:
    for path in _plugins(anchor):
        if words := _command(path):
            argv = ["pre_tool_use" if word == EVENT else word for word in words]
            yield Gate(path, argv, _payload, _denial, words[0])


def _payload(cwd: str, number: int) -> str:
    call = {"tool": "bash", "sessionID": "probe", "callID": f"probe-{number}"}
    return json.dumps({"directory": cwd, "input": call, "output": {"args": {"command": "ls"}}})


def _denial(answer: dict[str, Any]) -> str:
    return str(answer.get("block", ""))
