"""The ways in which Codex passes well-formed hooks by."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from context_lifecycle.errors import CLError, InvalidFile
from context_lifecycle.hosts import diagnosis
from context_lifecycle.hosts.codex.install import INSTALLER
from context_lifecycle.hosts.codex.record import HOME, HOST
from context_lifecycle.hosts.codex.server import codex_server, hook_keys
from context_lifecycle.hosts.diagnosis import Gate, HookFiles, Result, fault, runs_twice
from context_lifecycle.hosts.host import expand
from context_lifecycle.io.checkouts import checkout_of, main_checkout
from context_lifecycle.io.files import read_bytes

_TRUST = "run `cl init --runtime codex --trust`, or review them with /hooks in Codex."


def check_client(anchor: str, program: str | None) -> Iterator[Result]:
    files = HookFiles(INSTALLER, anchor)
    yield from diagnosis.check_wiring(files)
    if len(copies := files.copies_of("PreToolUse")) > 1:
        yield runs_twice([handler.file for handler in copies], anchor)
    yield from diagnosis.check_interpreter(files)
    if files.handlers:
        yield from _check_enabled(files, program)
        yield from _daemon()


def gates(anchor: str) -> Iterator[Gate]:
    return diagnosis.pre_tool_use_gates(HookFiles(INSTALLER, anchor), "bash")


def hooks_off_patterns(command_line: str) -> list[str]:
    return [r"--disable[ =]hooks", r"features\.hooks ?= ?false"]


def _check_enabled(files: HookFiles, program: str | None) -> Iterator[Result]:
    personal = expand(f"{HOME}/config.toml", os.environ)
    try:
        configs = {p: _config(p) for p in (f"{files.anchor}/.codex/config.toml", personal)}
        switches = [*_switches(files, configs), *_worktree(files)]
        yield from switches or [Result("ok", "enabled", "No setting turns the hooks off.")]
        if not switches:
            yield _trust(files, configs[personal], program)
    except CLError as error:
        yield fault("enabled", error)


def _config(path: str) -> dict[str, Any]:
    try:
        return tomllib.loads((read_bytes(path) or b"").decode("utf-8-sig"))
    except ValueError as error:
        raise InvalidFile(f"{path} is not valid TOML: {error}.", "mend it by hand.") from None


def _at(table: Any, *keys: str) -> Any:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table


def _switches(files: HookFiles, configs: dict[str, dict[str, Any]]) -> Iterator[Result]:
    stated = {path: _at(config, "features", "hooks") for path, config in configs.items()}
    for path in [path for path in stated if stated[path] is not None][:1]:
        if stated[path] is False:
            message = f"{files.name(path)} sets `hooks = false` under [features]."
            yield Result("fault", "enabled", message, "remove that line.")
    for path in files.wired:
        for key in sorted(set(files.data[path]) - {"hooks", "description"}):
            message = f"Codex discards all of {files.name(path)} for its unknown key `{key}`."
            yield Result("fault", "enabled", message, "remove that key.")


def _daemon() -> Iterator[Result]:
    """A session's variables reach the hooks only if Codex stays out of its shared daemon."""
    [variable] = HOST.terminal_variables
    if os.environ.get("CL_SESSION_ID") and variable not in os.environ:
        links = Path(expand(HOME, os.environ)).glob("app-server-*/*")
        message = "An interactive `codex` would run in its shared daemon, outside this session."
        fix = f"run `export {variable}=`, or start it with `cl run -- codex`."
        is_running = any(link.is_socket() for link in links)
        yield Result("fault" if is_running else "info", "daemon", message, fix)


def _worktree(files: HookFiles) -> Iterator[Result]:
    checkout = checkout_of(os.getcwd())
    is_linked = checkout and main_checkout(checkout) != checkout
    if is_linked and files.is_project_only and not os.path.isdir(f"{checkout}/.codex"):
        message = "This worktree has no .codex/ directory, so Codex runs no project hooks in it."
        yield Result("fault", "enabled", message, "create it, or start Codex through `cl run`.")


def _trust(files: HookFiles, personal: dict[str, Any], program: str | None) -> Result:
    """Codex has the last word; without it, only the absence of trust can be told."""
    roots = (files.anchor, checkout_of(files.anchor) or "")
    levels = (_at(personal, "projects", root, "trust_level") for root in roots)
    is_untrusted = files.is_project_only and "trusted" not in levels
    states = _ask_codex(program) if program else _saved_states(files, personal)
    if is_untrusted and not (program and states):
        return Result("fault", "trust", "Codex does not trust this project.", _TRUST)
    if not states:
        fix = "look for a profile, or an administrator's requirements.toml, that turns hooks off."
        return Result("fault", "trust", "Codex lists none of `cl`'s hooks.", fix)
    skipped = {state for copies in states.values() if "trusted" not in copies for state in copies}
    if skipped:
        many = sum("trusted" not in copies for copies in states.values())
        message = f"Codex skips {many} of the hooks as {' or '.join(sorted(skipped))}."
        return Result("fault", "trust", message, _TRUST)
    if not program:
        message = "Trust is saved, but only Codex can tell whether it fits today's hooks."
        return Result("warning", "trust", message, "put `codex` on PATH.")
    return Result("ok", "trust", f"Codex trusts all {len(states)} hooks.")


def _ask_codex(program: str) -> dict[str, set[str]]:
    """For each event, the state of each copy of its hook."""
    states: dict[str, set[str]] = {}
    with codex_server([program], os.getcwd()) as server:
        for hook in server.own_hooks():
            state = "trusted" if hook.get("isManaged") else hook["trustStatus"]
            states.setdefault(hook["eventName"], set()).add(
                state if hook["enabled"] else "disabled"
            )
    return states


def _saved_states(files: HookFiles, personal: dict[str, Any]) -> dict[str, set[str]]:
    states: dict[str, set[str]] = {}
    for path in files.wired:
        for event, key in hook_keys(path, files.data[path]):
            saved = _at(personal, "hooks", "state", key)
            state = "trusted" if _at(saved, "trusted_hash") else "untrusted"
            states.setdefault(event, set()).add(
                "disabled" if _at(saved, "enabled") is False else state
            )
    return states
