"""Codex's settings: putting the hooks and the memory store in, and having Codex trust the hooks."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import re
import signal
import subprocess
import tempfile
import threading
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from context_lifecycle import __version__
from context_lifecycle.errors import CLError, InvalidFile
from context_lifecycle.hosts import diagnosis, wiring
from context_lifecycle.hosts.codex.record import HOME, HOST
from context_lifecycle.hosts.command_line import find_client
from context_lifecycle.hosts.diagnosis import Gate, HookFiles, Result, fault, runs_twice
from context_lifecycle.hosts.host import expand
from context_lifecycle.hosts.settings_file import setting_at
from context_lifecycle.hosts.wiring import Events, HookSettings
from context_lifecycle.io.checkouts import checkout_of, main_checkout
from context_lifecycle.io.file_edit import Change, text_of
from context_lifecycle.io.files import read_bytes
from context_lifecycle.text import one_line

Json = dict[str, Any]
_TIMEOUT_SECONDS = 30
_FIX = "check that `codex app-server` starts in this directory, or update Codex."
# A call runs when its hook times out, so the gate keeps the client's ten minutes.
_EVENTS: Events = {
    "SessionStart": {"timeout": 60},
    "UserPromptSubmit": {"timeout": 30},
    "PreToolUse": {},
    "PostToolUse": {},
    "SubagentStart": {"timeout": 60},
    "SubagentStop": {"timeout": 60},
    "PreCompact": {"timeout": 60},
    "Stop": {},
    "SessionEnd": {"timeout": 3},  # the most that it allows
}
_TRUST = "run `cl init --runtime codex --trust`, or review them with /hooks in Codex."
_OURS = "added by cl memory connect"


class CodexSettings(HookSettings):
    host = HOST
    project_files = (".codex/hooks.json",)
    user_files = (f"{HOME}/hooks.json",)
    events = _EVENTS
    needs_trust = True

    def next_step(self, anchor: str) -> str:
        first, flag = ("trust the project and ", "") if anchor else ("", "--global ")
        return (
            f"Codex skips these hooks, silently, until you trust them: {first}review them "
            f"with /hooks in Codex, or run `cl init {flag}--runtime codex --trust`."
        )

    def trusting_program(self) -> str:
        if program := find_client(HOST.name):
            return program
        problem = f"`{HOST.program}` is not on PATH, and only it can grant trust."
        raise CLError(problem, "install it first.")

    def grant_trust(self, program: str, anchor: str) -> str:
        """Trusts the project and the hooks that `cl init` wrote, and no other hook."""
        installed = self.handlers_in(self.installed_file(anchor))
        commands = {h["command"] for handlers in installed.values() for h in handlers}
        with codex_server([program], anchor or os.path.expanduser("~")) as server:
            if anchor:
                server.save("projects", {checkout_of(anchor) or anchor: {"trust_level": "trusted"}})
            hooks = [hook for hook in server.own_hooks() if hook["command"] in commands]
            state = {h["key"]: {"trusted_hash": h["currentHash"], "enabled": True} for h in hooks}
            server.save("hooks.state", state)
            live = [h for h in server.own_hooks() if h["enabled"] and h["trustStatus"] == "trusted"]
        if commands - {hook["command"] for hook in live}:
            raise CLError("Codex still would not run `cl`'s hooks.", "run `cl doctor` to see why.")
        project = "this project and " if anchor else ""
        return f"Codex now trusts {project}`cl`'s {len(commands)} hooks."

    def check_client(self, anchor: str, program: str | None) -> Iterator[Result]:
        files = HookFiles(self, anchor)
        yield from files.check()
        if len(copies := files.copies_of("PreToolUse")) > 1:
            yield runs_twice([handler.file for handler in copies], anchor)
        if files.handlers:
            yield from _check_enabled(files, program)
            yield from _daemon()

    def gates(self, anchor: str) -> Iterator[Gate]:
        return diagnosis.pre_tool_use_gates(HookFiles(self, anchor), "bash")

    def hooks_off_patterns(self, command_line: str) -> list[str]:
        return [r"--disable[ =]hooks", r"features\.hooks ?= ?false"]

    def instruction_files(self, env: Mapping[str, str]) -> list[str]:
        """Lists the user's own, the loaded one first. A non-empty override hides the other."""
        plain, override = (expand(f"{HOME}/{n}", env) for n in ("AGENTS.md", "AGENTS.override.md"))
        return [override, plain] if (text_of(override) or "").strip() else [plain, override]

    def memory_changes(
        self, project: str, store: str, state_file: str, connect: bool, env: Mapping[str, str]
    ) -> list[Change]:
        return [_sandbox_change(expand(f"{HOME}/config.toml", env), store if connect else None)]


INSTALLER = CodexSettings()


class CodexServer:
    def __init__(self, ask: Callable[[str, Json], Json], cwd: str) -> None:
        self.ask, self._cwd = ask, cwd

    def own_hooks(self) -> list[Json]:
        """An untrusted project lists none of its hooks."""
        listing = self.ask("hooks/list", {"cwds": [self._cwd]})["data"][0]
        return [hook for hook in listing["hooks"] if wiring.is_own(hook)]

    def save(self, key: str, value: Json) -> None:
        """Adds to a table in the user's `config.toml`."""
        edit = {"keyPath": key, "mergeStrategy": "upsert", "value": value}
        self.ask("config/batchWrite", {"edits": [edit]})


@contextlib.contextmanager
def codex_server(
    program: Sequence[str],
    cwd: str,
    flags: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
) -> Iterator[CodexServer]:
    numbers, pipe = itertools.count(), subprocess.PIPE
    argv = [*program, "app-server", *flags]
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(
            argv, cwd=cwd, env=env, stdin=pipe, stdout=pipe, stderr=errors, start_new_session=True
        ) as process,
    ):
        assert process.stdin and process.stdout
        requests, replies = process.stdin, process.stdout

        def send(message: Json) -> None:
            with contextlib.suppress(BrokenPipeError):  # the missing reply reports it
                os.write(requests.fileno(), json.dumps(message).encode() + b"\n")

        def ask(method: str, params: Json) -> Json:
            send({"id": (number := next(numbers)), "method": method, "params": params})
            for line in replies:
                reply = json.loads(line) if line.startswith(b"{") else {}
                if reply.get("id") == number and "error" in reply:
                    raise CLError(f"Codex refused {method}: {reply['error']['message']}", _FIX)
                if reply.get("id") == number and "result" in reply:
                    return dict(reply["result"])
            errors.seek(0)
            said = one_line(errors.read()[-400:].decode(errors="replace"), 400)
            raise CLError(f"`codex app-server` did not answer {method}. {said}".strip(), _FIX)

        def kill() -> None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)

        timer = threading.Timer(_TIMEOUT_SECONDS, kill)
        timer.start()
        try:
            ask("initialize", {"clientInfo": {"name": "cl", "version": __version__}})
            send({"method": "initialized"})
            yield CodexServer(ask, cwd)
        finally:
            requests.close()
            process.wait()
            timer.cancel()
            timer.join()


def hook_keys(path: str, settings: Json) -> Iterator[tuple[str, str]]:
    """Yields the event of each of `cl`'s hooks in a file, and the name that Codex gives it."""
    for event, group, at in wiring.own_positions(settings):
        yield event, f"{path}:{wiring.snake_case(event)}:{group}:{at}"


def _check_enabled(files: HookFiles, program: str | None) -> Iterator[Result]:
    personal = expand(f"{HOME}/config.toml", os.environ)
    try:
        configs = {p: read_config(p) for p in (f"{files.anchor}/.codex/config.toml", personal)}
        switches = [*_switches(files, configs), *_worktree(files)]
        yield from switches or [diagnosis.ALL_ON]
        if not switches:
            yield _trust(files, configs[personal], program)
    except CLError as error:
        yield fault("enabled", error)


def read_config(path: str) -> dict[str, Any]:
    try:
        return tomllib.loads((read_bytes(path) or b"").decode("utf-8-sig"))
    except ValueError as error:
        raise InvalidFile(f"{path} is not valid TOML: {error}.", "mend it by hand.") from None


def _switches(files: HookFiles, configs: dict[str, dict[str, Any]]) -> Iterator[Result]:
    stated = {path: setting_at(config, "features", "hooks") for path, config in configs.items()}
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
    levels = (setting_at(personal, "projects", root, "trust_level") for root in roots)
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
    """Asks Codex for the state of each copy of each event's hook."""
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
            saved = setting_at(personal, "hooks", "state", key)
            state = "trusted" if setting_at(saved, "trusted_hash") else "untrusted"
            states.setdefault(event, set()).add(
                "disabled" if setting_at(saved, "enabled") is False else state
            )
    return states


def _sandbox_change(path: str, store: str | None) -> Change:
    """Each root that `cl` adds is marked by a comment, so that the user's own are never removed."""
    import tomlkit  # every launch loads this file, and only this function needs it
    from tomlkit.exceptions import TOMLKitError

    before = text_of(path)
    try:
        config = tomlkit.parse((before or "").removeprefix("\ufeff"))
        if store is None:
            return Change(path, before, before and _without_our_roots(before))
        if "sandbox_workspace_write" not in config:
            config["sandbox_workspace_write"] = tomlkit.table().comment(_OURS)
        roots = config["sandbox_workspace_write"].setdefault("writable_roots", tomlkit.array())
        if store in roots:
            return Change(path, before, before)
        roots.add_line(store, comment=_OURS)
        roots.add_line(indent="")
        tomlkit.parse(after := tomlkit.dumps(config))
    except (TOMLKitError, AttributeError, TypeError) as error:
        problem = f"{path}: cannot edit sandbox_workspace_write.writable_roots: {error}."
        raise InvalidFile(problem, "mend the file by hand. Nothing was changed.") from None
    return Change(path, before, after)


def _without_our_roots(text: str) -> str | None:
    text = re.sub(rf'\r?\n[ \t]*".*",? # {_OURS}(\r?\n(?=\]))?', "", text)
    emptied = rf"(\r?\n)?\[sandbox_workspace_write\] # {_OURS}\s*writable_roots = \[\s*\]\s*?"
    return re.sub(rf"{emptied}(\Z|(?=\n\[))", "", text) or None
