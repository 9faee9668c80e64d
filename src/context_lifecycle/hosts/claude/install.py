"""Claude Code's settings: putting the hooks and the memory store in, and what would undo that."""

from __future__ import annotations

import contextlib
import glob
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from context_lifecycle.errors import Refused
from context_lifecycle.hosts import diagnosis
from context_lifecycle.hosts.claude.record import HOME, HOST
from context_lifecycle.hosts.diagnosis import REWIRE, Gate, HookFiles, Result, fault, runs_twice
from context_lifecycle.hosts.host import expand
from context_lifecycle.hosts.settings_file import SettingsFile, loaded_settings
from context_lifecycle.hosts.wiring import Events, HookSettings
from context_lifecycle.io.checkouts import checkout_of, main_checkout
from context_lifecycle.io.file_edit import Change, text_of
from context_lifecycle.io.files import read_state

STATUS_LINE = "statusLine"
_STATUS_COMMAND = shlex.join([sys.executable, "-I", "-m", "context_lifecycle", "statusline"])
_REFRESH_SECONDS = 5
_OWN_STATUS_COMMAND = re.compile(
    r"cl statusline|('[^']*'|[^\s']+) -I -m context_lifecycle statusline"
)
# With no timeout, an event gets the client's ten minutes: checks and validation run there.
_EVENTS: Events = {
    "SessionStart": {"timeout": 60},
    "UserPromptSubmit": {"timeout": 30},
    "PreToolUse": {"timeout": 60, "onFailure": "block"},
    "PreSkillShellCommand": {"timeout": 60, "onFailure": "block"},
    "PostToolUse": {},
    "PostToolUseFailure": {},
    "PostToolBatch": {"timeout": 30, "async": True},  # it only takes notes, so no call waits
    "SubagentStart": {"timeout": 60},
    "SubagentStop": {"timeout": 60},
    "PreCompact": {"timeout": 60},
    "Stop": {},
    "SessionEnd": {"timeout": 30},
    "ConfigChange": {"timeout": 30},
}
MANAGED_DIR = (
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)
_AS_FLAGS = {"CLAUDE_CODE_SIMPLE": "--bare", "CLAUDE_CODE_SAFE_MODE": "--safe-mode"}
# The values that people edit most, which can be checked where the client is not at hand.
_TYPES: dict[str, tuple[str, tuple[type, ...]]] = {
    **dict.fromkeys(("permissions", "env", "statusLine", "sandbox"), ("an object", (dict,))),
    **dict.fromkeys(("model", "outputStyle", "permissions.defaultMode"), ("a string", (str,))),
    **dict.fromkeys(("disableAllHooks", "includeCoAuthoredBy"), ("true or false", (bool,))),
    **{
        f"permissions.{key}": ("a list", (list,))
        for key in ("allow", "ask", "deny", "additionalDirectories")
    },
    "cleanupPeriodDays": ("a number", (int, float)),
}
_COMMAND_KEY = re.compile(r"(Helper|Refresh|Export)$")  # these run even under --bare
_DISCARDED = re.compile(r"did not load.*\n((?: +.*\n)+)")
_TIMEOUT_SECONDS = 30
# These drop the project's settings, but not the hooks that `cl run` passes.
_DROPS_PROJECT = r"--restricted|--setting-sources[ =](?!\S*local)[\w,]+"
MEMORY_KEY = "autoMemoryDirectory"
PASSED_SETTINGS = "run-settings.json"
_LONGEST_NAME = 200  # of a project's folder; a longer one is cut, and gets a hash


class ClaudeSettings(HookSettings):
    host = HOST
    project_files = (".claude/settings.local.json", ".claude/settings.json")
    user_files = (f"{HOME}/settings.json",)
    events = _EVENTS
    has_status_line = True

    def foreign_status_line(self, anchor: str) -> str:
        """The user's counts too, since one in the project would hide it."""
        entries = ((p, loaded_settings(p).get(STATUS_LINE)) for p in self.all_files(anchor))
        return next((p for p, entry in entries if entry and not _is_own_status_line(entry)), "")

    def wire(self, settings: SettingsFile, anchor: str, *, statusline: bool = False) -> None:
        super().wire(settings, anchor)
        if _is_own_status_line(settings.data.get(STATUS_LINE)):  # it follows the interpreter
            settings.data[STATUS_LINE]["command"] = _STATUS_COMMAND
        elif statusline and not self.foreign_status_line(anchor):
            settings.data[STATUS_LINE] = {"type": "command", "command": _STATUS_COMMAND}

    def unwire(self, settings: SettingsFile) -> None:
        super().unwire(settings)
        if _is_own_status_line(settings.data.get(STATUS_LINE)):
            del settings.data[STATUS_LINE]

    def check_client(self, anchor: str, program: str | None) -> Iterator[Result]:
        files = HookFiles(self, anchor)
        yield from files.check()
        copies = files.copies_of("PreToolUse")
        if len({handler.command for handler in copies}) > 1:  # it runs identical commands once
            yield runs_twice([handler.file for handler in copies], anchor)
        if files.handlers:
            results = [*_switches(files), *_discarded(files, program), *_reach(files)]
            yield from results or [diagnosis.ALL_ON]

    def gates(self, anchor: str) -> Iterator[Gate]:
        return diagnosis.pre_tool_use_gates(HookFiles(self, anchor), "sh")

    def hooks_off_patterns(self, command_line: str) -> list[str]:
        is_under_cl = "cl run " in command_line or PASSED_SETTINGS in command_line
        return [] if is_under_cl else [_DROPS_PROJECT]

    def harm_in(self, file: str, roots: Sequence[str], *, hooks_were_passed: bool) -> str:
        """Claude Code rereads its settings while it runs."""
        if not file.endswith(".json"):
            return ""
        changed = loaded_settings(file)
        if changed.get("disableAllHooks"):
            return "disables all hooks"
        variables = changed["env"] if isinstance(changed.get("env"), dict) else {}
        for name in ("CL_ANCHOR", "CL_SESSION_ID"):
            if variables.get(name, os.environ.get(name)) != os.environ.get(name):
                return f"sets {name}"
        files = [file, *(path for root in roots for path in self.all_files(root))]
        wired = {event for path in files for event in self.handlers_in(path)}
        return "" if hooks_were_passed or wired >= set(self.events) else "removes `cl`'s hooks"

    def own_note_folders(
        self, project: str, store: str, state_file: str, env: Mapping[str, str]
    ) -> list[str]:
        """Returns the folder that the user chose, or else its default one."""
        local = _local_settings(project)
        is_connected = _is_connected(project, store)
        chosen = [
            read_state(state_file).get(local)
            if is_connected
            else SettingsFile(local).data.get(MEMORY_KEY),
            read_state(expand(f"{HOME}/settings.json", env)).get(MEMORY_KEY),
        ]
        if folder := next((each for each in chosen if each and isinstance(each, str)), None):
            return [expand(folder, env)]
        return list(filter(os.path.isdir, [default_memory(project, env)]))

    def memory_changes(
        self, project: str, store: str, state_file: str, connect: bool, env: Mapping[str, str]
    ) -> list[Change]:
        """`state_file` keeps the folder that the user had chosen, for disconnecting."""
        settings = SettingsFile(_local_settings(project))
        displaced, present = read_state(state_file), settings.data.get(MEMORY_KEY)
        if connect == _is_connected(project, store):
            return []
        if not connect:
            settings.data[MEMORY_KEY] = displaced.get(settings.path)
            if settings.data[MEMORY_KEY] is None:
                del settings.data[MEMORY_KEY]
            return [settings.change()]
        settings.data[MEMORY_KEY] = store
        if displaced.get(settings.path) == present:
            return [settings.change()]
        kept = json.dumps({**displaced, settings.path: present}) + "\n"
        return [Change(state_file, text_of(state_file), kept), settings.change()]


INSTALLER = ClaudeSettings()


def _is_own_status_line(entry: object) -> bool:
    return isinstance(entry, dict) and bool(
        _OWN_STATUS_COMMAND.fullmatch(str(entry.get("command")))
    )


def ticking_status_line() -> dict[str, object]:
    """Returns a status line for one run, whose clock has to move while the client is idle."""
    return {"type": "command", "command": _STATUS_COMMAND, "refreshInterval": _REFRESH_SECONDS}


def is_on(value: object) -> bool:
    return str(value).strip().lower() in ("1", "true", "yes", "on")


def switches_in_variables(variables: Mapping[str, object], source: str) -> Iterator[Refused]:
    for name, flag in _AS_FLAGS.items():
        if is_on(variables.get(name)):
            yield Refused(f"{source} sets {name}, which turns hooks off like {flag}.", "unset it.")


def managed_switches() -> Iterator[Refused]:
    drop_ins = sorted(glob.glob(f"{glob.escape(MANAGED_DIR)}/managed-settings.d/*.json"))
    for path in (f"{MANAGED_DIR}/managed-settings.json", *drop_ins):
        settings = loaded_settings(path)
        for key in filter(settings.get, ("disableAllHooks", "allowManagedHooksOnly")):
            yield Refused(
                f"{path} sets `{key}`, so Claude Code runs none of a project's hooks.",
                "ask this machine's administrator to lift it.",
            )


def why_discarded(settings: dict[str, Any], program: Sequence[str] = ()) -> str:
    """Returns nothing if they load. The client, when given, has the last word."""
    for path, (wanted, types) in _TYPES.items():
        block, _, key = path.rpartition(".")
        holder = settings.get(block) if block else settings
        if isinstance(holder, dict) and key in holder and type(holder[key]) not in types:
            return f"{path} must be {wanted}"
    return _ask_the_client(settings, program) if program else ""


def _ask_the_client(settings: dict[str, Any], program: Sequence[str]) -> str:
    """With no prompt, login or home, it reports on a copy and exits: no hook runs, nor a model."""
    copy = {
        key: ":" if _COMMAND_KEY.search(key) and isinstance(value, str) else value
        for key, value in settings.items()
        if key != "env"
    }
    with tempfile.TemporaryDirectory() as scratch, contextlib.suppress(subprocess.TimeoutExpired):
        file = f"{scratch}/checked.json"
        with open(file, "w") as stream:
            json.dump(copy, stream)
        env = {
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": os.path.expanduser("~") if program[1:] else scratch,  # a launcher has a cache
            "CLAUDE_CONFIG_DIR": scratch,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        result = subprocess.run(
            [*program, "-p", "--bare", "--setting-sources", "user", "--settings", file],
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
        if found := _DISCARDED.search(result.stderr):
            return found[1].splitlines()[0].replace(file, "").strip().rstrip(".")
    return ""


def _switches(files: HookFiles) -> Iterator[Result]:
    errors = [
        *managed_switches(),
        *switches_in_variables(os.environ, "The environment"),
    ]
    for path in [path for path, data in files.data.items() if "disableAllHooks" in data][:1]:
        if files.data[path]["disableAllHooks"] is True:
            message = f"{files.name(path)} sets `disableAllHooks`."
            yield Result("fault", "enabled", message, "remove that line.")
    for path, data in files.data.items():
        variables = data["env"] if isinstance(data.get("env"), dict) else {}
        errors += switches_in_variables(variables, files.name(path))
        for name in sorted({"CL_ANCHOR", "CL_SESSION_ID"} & set(variables)):
            message = f"{files.name(path)} sets {name}, which overrides the session that you start."
            yield Result("fault", "enabled", message, "remove it from `env`.")
    yield from (fault("enabled", error) for error in errors)


def _discarded(files: HookFiles, program: str | None) -> Iterator[Result]:
    ours = {"hooks": INSTALLER.hooks(files.anchor)}
    for path in (path for path in files.wired if files.data[path] != ours):
        if why := why_discarded(files.data[path], [program] if program else ()):
            message = f"Claude Code discards all of {files.name(path)}, hooks included: {why}."
            yield Result("fault", "enabled", message, "correct that value.")


def _reach(files: HookFiles) -> Iterator[Result]:
    """Only the user's file, and the local one at Git's root, are read from every directory."""
    checkout, here = checkout_of(files.anchor), os.getcwd()
    is_at_root = checkout and main_checkout(checkout) == files.anchor
    is_local = INSTALLER.installed_file(files.anchor) in files.wired
    if not files.is_project_only or (is_at_root and is_local):
        return
    yield Result(
        "warning" if here == files.anchor else "fault",
        "enabled",
        f"Claude Code loads {files.name(files.wired[0])} only when it starts in {files.anchor}.",
        REWIRE if is_at_root else "start it there, or through `cl run`.",
    )


def default_memory(project: str, env: Mapping[str, str]) -> str:
    """Returns the folder in which Claude Code keeps a project's notes; empty if unknown."""
    checkout, projects = checkout_of(project), f"{expand(HOME, env)}/projects"
    name = re.sub(r"[^A-Za-z0-9]", "-", main_checkout(checkout) if checkout else project)
    if len(name) <= _LONGEST_NAME:
        return f"{projects}/{name}/memory"
    folders = glob.glob(f"{glob.escape(projects)}/{name[:_LONGEST_NAME]}-*/memory")
    return folders[0] if len(folders) == 1 else ""


def _is_connected(project: str, store: str) -> bool:
    present = SettingsFile(_local_settings(project)).data.get(MEMORY_KEY)
    return isinstance(present, str) and os.path.realpath(os.path.expanduser(present)) == store


def _local_settings(project: str) -> str:
    return os.path.join(project, ".claude", "settings.local.json")
