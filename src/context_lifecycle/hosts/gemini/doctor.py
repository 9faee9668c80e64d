"""The ways in which Gemini CLI passes well-formed hooks by."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from typing import Any

from context_lifecycle.errors import InvalidFile
from context_lifecycle.hosts import diagnosis
from context_lifecycle.hosts.diagnosis import Gate, HookFiles, Result, fault
from context_lifecycle.hosts.gemini import switches
from context_lifecycle.hosts.gemini.install import GATE, INSTALLER


def check_client(anchor: str, program: str | None) -> Iterator[Result]:
    files = HookFiles(INSTALLER, anchor)
    yield from diagnosis.check_wiring(files)
    yield from diagnosis.check_interpreter(files)
    if files.handlers and not files.broken:
        results = [*_switches(files), *_reach(files), *_variables(files)]
        yield from results or [Result("ok", "enabled", "No setting turns the hooks off.")]


def _switches(files: HookFiles) -> Iterator[Result]:
    commands = [handler.command for handler in files.handlers]
    try:
        for folder in dict.fromkeys((files.anchor, os.getcwd())):
            yield from (
                fault("enabled", e) for e in switches.in_settings(folder, os.environ, commands)
            )
        if not switches.is_trusted(files.anchor, os.environ):
            yield fault("trust", switches.distrust(files.anchor))
    except InvalidFile as error:
        yield fault("enabled", error)


def _reach(files: HookFiles) -> Iterator[Result]:
    if files.is_project_only and os.getcwd() != files.anchor:
        message = f"Gemini CLI loads the project's hooks only when it starts in {files.anchor}."
        fix = "start it there, or run `cl init --global --runtime gemini`."
        yield Result("fault", "enabled", message, fix)


def _variables(files: HookFiles) -> Iterator[Result]:
    wanted = INSTALLER.events[GATE]["env"]
    for path in {h.file: 0 for h in files.handlers if h.fields.get("env") != wanted}:
        message = f"{files.name(path)}: a hook's `env` was altered, so it may miss its session."
        yield Result("fault", "enabled", message, files.fix_for(path))


def gates(anchor: str) -> Iterator[Gate]:
    files = HookFiles(INSTALLER, anchor)
    for handler in {handler.command: handler for handler in files.copies_of(GATE)}.values():
        if words := files.words(handler):
            yield Gate(handler.file, ["bash", "-c", handler.command], _payload, _denial, words[0])


def _payload(cwd: str, number: int) -> str:
    call = {"tool_name": "run_shell_command", "tool_input": {"command": "ls"}}
    return json.dumps({"session_id": "probe", "cwd": cwd} | call)


def _denial(answer: dict[str, Any]) -> str:
    return str(answer.get("reason", "")) if answer.get("decision") == "deny" else ""
