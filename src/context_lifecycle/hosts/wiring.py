"""Putting `cl`'s hooks into a client's settings and taking them out, sparing everyone else's."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from typing import Any

from context_lifecycle import shipped
from context_lifecycle.errors import CLError, InvalidFile
from context_lifecycle.hosts.registry import CLIENTS
from context_lifecycle.hosts.settings_file import SettingsFile
from context_lifecycle.io.checkouts import checkout_of, common_git_dir
from context_lifecycle.io.file_edit import Change
from context_lifecycle.io.files import read_bytes

Hooks = dict[str, list[dict[str, Any]]]  # each event's groups of handlers

HOOK_MODULE = "context_lifecycle.hook"
_OWN_COMMAND = re.compile(rf"^cl hook \w+| -I -m {re.escape(HOOK_MODULE)} ")
_EXCLUDED_BY = "# cl: names this machine's interpreter"


def shipped_hooks(runtime: str) -> Hooks:
    """The settings in `adapters/`, whose commands call `cl hook` from PATH."""
    hooks: Hooks = json.loads((shipped.ADAPTERS / CLIENTS[runtime][0]).read_bytes())["hooks"]
    return hooks


def installed_hooks(runtime: str, anchor: str) -> Hooks:
    """The same, naming this interpreter and the anchor. An upgrade in place changes neither."""
    hooks = shipped_hooks(runtime)
    for handlers in own_handlers({"hooks": hooks}).values():
        for handler in handlers:
            arguments = [*handler["command"].split()[2:], "--anchor", anchor]
            handler["command"] = shlex.join([sys.executable, "-I", "-m", HOOK_MODULE, *arguments])
    return hooks


def installed_file(runtime: str, anchor: str) -> str:
    return os.path.join(anchor, CLIENTS[runtime][1])


def project_files(runtime: str, anchor: str) -> list[str]:
    """The installer's file, and the one that a set-up by hand copies."""
    copied = os.path.join(anchor, CLIENTS[runtime][0].partition("/")[2])
    return list(dict.fromkeys([installed_file(runtime, anchor), copied]))


def settings_files(runtime: str, anchor: str) -> list[str]:
    """Every file that a client takes hooks from: the project's, then the user's."""
    folder, name = os.path.split(CLIENTS[runtime][0].partition("/")[2])
    variable = {"claude": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME"}[runtime]
    personal = os.environ.get(variable) or os.path.expanduser(f"~/{folder}")
    return list(dict.fromkeys([*project_files(runtime, anchor), os.path.join(personal, name)]))


def is_own(handler: object) -> bool:
    return isinstance(handler, dict) and bool(_OWN_COMMAND.search(str(handler.get("command"))))


def _groups(settings: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """Every well-formed group of handlers, with its event."""
    hooks = settings.get("hooks")
    events = hooks.items() if isinstance(hooks, dict) else ()
    groups = [(e, group) for e, listed in events if isinstance(listed, list) for group in listed]
    return [(e, g) for e, g in groups if isinstance(g, dict) and isinstance(g.get("hooks"), list)]


def own_handlers(settings: dict[str, Any]) -> Hooks:
    """`cl`'s handlers in a client's settings, by event."""
    found: Hooks = {}
    for event, group in _groups(settings):
        for handler in filter(is_own, group["hooks"]):
            found.setdefault(event, []).append(handler)
    return found


def own_positions(settings: dict[str, Any]) -> list[tuple[str, int, int]]:
    """The event, group index and handler index of each, which is how Codex names a hook."""
    return [
        (event, next(n for n, other in enumerate(settings["hooks"][event]) if other is group), at)
        for event, group in _groups(settings)
        for at, handler in enumerate(group["hooks"])
        if is_own(handler)
    ]


def command_words(runtime: str, event: str, command: str) -> list[str]:
    """The command's words, if it is one that `cl` writes for that event and nothing more."""
    try:
        words = shlex.split(command)
        plain = shipped_hooks(runtime)[event][0]["hooks"][0]["command"].split()
    except (ValueError, KeyError):
        return []
    installed = [*words[:1], "-I", "-m", HOOK_MODULE, *plain[2:], "--anchor"]
    is_known = words == plain or words[:-1] == installed
    return words if is_known and shlex.join(words) == command else []


def is_this_cl(program: str) -> bool:
    """`cl` from PATH, or this environment's Python under any of its names."""
    folder, name = os.path.split(program)
    is_beside = folder == os.path.dirname(sys.executable)
    return program == "cl" or bool(is_beside and re.fullmatch(r"python[\d.]*", name))


def _remove_own(settings: dict[str, Any], keeping: list[dict[str, Any]]) -> None:
    remove_handlers(settings, lambda h: is_own(h) and not any(h is kept for kept in keeping))


def remove_handlers(settings: dict[str, Any], is_unwanted: Callable[[object], bool]) -> None:
    for event, group in _groups(settings):
        before = group["hooks"]
        group["hooks"] = [h for h in before if not is_unwanted(h)]
        if before and not group["hooks"]:
            hooks = settings["hooks"]
            hooks[event] = [other for other in hooks[event] if other is not group]
            if not hooks[event]:
                del hooks[event]
            if not hooks:
                del settings["hooks"]


def wire(settings: SettingsFile, runtime: str, anchor: str) -> None:
    """Ours are updated where they stand, or appended: Codex trusts a hook by its position."""
    hooks, current = settings.data.setdefault("hooks", {}), []
    for event, [wanted] in installed_hooks(runtime, anchor).items():
        if not isinstance(hooks, dict) or not isinstance(hooks.setdefault(event, []), list):
            problem = f"{settings.path}: `hooks` must map each event, such as {event}, to a list."
            raise InvalidFile(problem, "mend the file by hand; `cl` has changed nothing.")
        whole = (g for e, g in _groups(settings.data) if e == event and not g.get("matcher"))
        handler = next((h for group in whole for h in group["hooks"] if is_own(h)), None)
        if handler is None:
            hooks[event].append(wanted)
        else:
            handler.clear()
            handler.update(wanted["hooks"][0])
        current.append(handler or wanted["hooks"][0])
    _remove_own(settings.data, keeping=current)


def unwire(settings: SettingsFile) -> None:
    _remove_own(settings.data, keeping=[])


def exclusion(anchor: str, *, add: list[str], drop: list[str]) -> list[Change]:
    """The edit to Git's own exclude list, which is not a tracked file."""
    checkout = checkout_of(anchor)
    if not checkout:
        return []
    path = f"{common_git_dir(checkout)}/info/exclude"
    raw = read_bytes(path)
    before = None if raw is None else os.fsdecode(raw)
    text = before or ""

    def entry(file: str) -> str:
        pattern = re.sub(r"([*?\[\\])", r"\\\1", os.path.relpath(file, checkout))
        return f"{_EXCLUDED_BY}\n/{pattern}\n"

    for file in drop:
        text = text.replace(entry(file), "")
    for file in (file for file in add if entry(file) not in text):
        text += ("" if text[-1:] in ("", "\n") else "\n") + entry(file)
    return [Change(path, before, text)] if text != (before or "") else []


def find_client(runtime: str) -> str | None:
    """CLAUDE_BIN or CODEX_BIN names one that is not on PATH."""
    found = shutil.which(os.environ.get(f"{runtime.upper()}_BIN") or runtime)
    return found and os.path.abspath(found)


def require_runnable_hook() -> None:
    """`-I` ignores PYTHONPATH and `pip install --user`, and a dead hook guards nothing."""
    probe = [sys.executable, "-I", "-c", f"import {HOOK_MODULE}"]
    if subprocess.run(probe, capture_output=True).returncode:
        raise CLError(
            f"The hooks would not start: `{sys.executable} -I` cannot import `cl`.",
            "install `cl` in an environment of its own, with `uv tool`, pipx or a venv.",
        )
