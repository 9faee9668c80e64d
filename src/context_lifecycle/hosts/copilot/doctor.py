"""Whether Copilot CLI's hooks are whole, and the ways in which it passes them by."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from typing import Any

from context_lifecycle.errors import InvalidFile
from context_lifecycle.hosts.copilot import switches
from context_lifecycle.hosts.copilot.install import (
    GATE,
    HOOK_NAMES,
    INSTALLER,
    handler,
    own_handlers,
)
from context_lifecycle.hosts.diagnosis import (
    REWIRE,
    Gate,
    Result,
    check_program,
    fault,
    fix_for,
    shown,
)
from context_lifecycle.hosts.installer import USER_LEVEL
from context_lifecycle.hosts.settings_file import SettingsFile
from context_lifecycle.hosts.wiring import anchor_in, unaltered_words
from context_lifecycle.io.checkouts import checkout_of


def check_client(anchor: str, program: str | None) -> Iterator[Result]:
    files = [path for path in INSTALLER.all_files(anchor) if os.path.lexists(path)]
    if not files:
        yield Result("fault", "wiring", "The hooks are gone.", REWIRE)
        return
    try:
        for path in files:
            yield from _check_file(path, anchor)
        results = [fault("enabled", error) for error in switches.in_settings(anchor, os.environ)]
        if INSTALLER.installed_file(USER_LEVEL) not in files:
            results += _check_reach(anchor)
    except InvalidFile as error:
        results = [fault("wiring", error)]
    yield from results or [Result("ok", "enabled", "No setting turns the hooks off.")]


def _intact(data: dict[str, Any]) -> dict[str, list[str]]:
    """Each event whose handler is as `cl` writes it, with the words of its command."""
    return {
        event: words
        for event, found in own_handlers(data)
        if found == handler(found["bash"])
        and (words := unaltered_words(found["bash"], HOOK_NAMES.get(event, ""), "copilot"))
    }


def _check_file(path: str, anchor: str) -> Iterator[Result]:
    data, name, fix = SettingsFile(path).data, shown(path, anchor), fix_for(INSTALLER, path, anchor)
    intact = _intact(data)
    set_up_for = anchor_in(intact.get(GATE, [])) or anchor
    if missing := [event for event in HOOK_NAMES if event not in intact]:
        yield Result("fault", "wiring", f"{name}: {', '.join(missing)} is gone or altered.", fix)
    elif data.get("version") != 1 or data.get("disableAllHooks"):
        message = f"{name} needs `version` 1 and no `disableAllHooks`, or it is skipped."
        yield Result("fault", "wiring", message, "mend it by hand.")
    elif os.path.realpath(set_up_for) != anchor:
        message = f"{name} was set up for {set_up_for}, and the repository has moved."
        yield Result("fault", "wiring", message, fix)
    else:
        yield Result("ok", "wiring", f"All {len(intact)} hooks are wired in {name}.")
    for program in dict.fromkeys(words[0] for words in intact.values()):
        yield check_program(program, name, fix)


def _check_reach(anchor: str) -> Iterator[Result]:
    if (checkout_of(anchor) or anchor) != anchor:
        message = "Copilot CLI reads a project's hooks only from the root of its repository."
        yield Result("fault", "enabled", message, "run `cl init --global --runtime copilot`.")
    elif not switches.is_trusted(anchor, os.environ):
        message = f"Copilot CLI does not trust {anchor}, and skips its hooks with no message."
        yield Result("fault", "trust", message, "run `cl init --runtime copilot --trust`.")


def gates(anchor: str) -> Iterator[Gate]:
    for path in filter(INSTALLER.has_hooks, INSTALLER.all_files(anchor)):
        if words := _intact(SettingsFile(path).data).get(GATE):
            yield Gate(path, words, _payload, _denial, words[0])


def _payload(cwd: str, number: int) -> str:
    call = {"toolName": "bash", "toolArgs": {"command": "ls"}}
    return json.dumps({"sessionId": "probe", "cwd": cwd} | call)


def _denial(answer: dict[str, Any]) -> str:
    is_denied = answer.get("permissionDecision") == "deny"
    return str(answer.get("permissionDecisionReason", "")) if is_denied else ""
