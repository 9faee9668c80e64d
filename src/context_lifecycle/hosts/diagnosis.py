"""What a host reports to `cl doctor`, and the examination of hooks in the usual settings."""

from __future__ import annotations

import json
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from context_lifecycle.errors import CLError, InvalidFile
from context_lifecycle.hosts import wiring
from context_lifecycle.hosts.installer import USER_LEVEL, Installer
from context_lifecycle.hosts.wiring import anchor_in, is_in_a_cache, is_this_cl
from context_lifecycle.io.files import from_home

REWIRE = "run `cl doctor --fix`."


@dataclass(frozen=True)
class Result:
    status: Literal["ok", "info", "warning", "fault"]
    check: str
    message: str
    fix: str = ""
    runtime: str = ""


@dataclass(frozen=True)
class Gate:
    """An installed hook that judges calls, and how to try it."""

    file: str
    argv: Sequence[str]  # starts it as the client would
    payload: Callable[[str, int], str]  # the nth harmless call, in the given directory
    denial: Callable[[dict[str, Any]], str]  # an answer's reason; ValueError says what is amiss
    program: str = ""  # the interpreter that the file names


ALL_ON = Result("ok", "enabled", "No setting turns the hooks off.")


def fault(check: str, error: CLError) -> Result:
    problem, _, fix = str(error).partition("\n  Fix: ")
    return Result("fault", check, problem, fix)


def shown(path: str, anchor: str) -> str:
    return os.path.relpath(path) if path.startswith(f"{anchor}/") else from_home(path)


def fix_for(installer: Installer, path: str, anchor: str) -> str:
    """`--fix` rewrites only the installer's own file in the project."""
    if path == installer.installed_file(USER_LEVEL):
        return f"run `cl init --global --runtime {installer.host.name}`."
    if path == installer.installed_file(anchor):
        return REWIRE
    return f"take `cl`'s hooks out of {shown(path, anchor)}, then run `cl init`."


def check_program(program: str, named_in: str, fix: str) -> Result:
    if program == "cl" and not shutil.which(program):
        message = f"{named_in} calls `cl`, which is not on PATH."
        return Result("fault", "interpreter", message, "put it there.")
    if not shutil.which(program):
        return Result("fault", "interpreter", f"{named_in} names {program}, which is gone.", fix)
    if is_in_a_cache(program):
        message = f"{named_in} names {program}, in a cache that will be cleaned."
        fix = f"install `cl` with `uv tool install` or `pipx install`, then {fix}"
        return Result("fault", "interpreter", message, fix)
    if not is_this_cl(program):
        message = f"{named_in} names {program}, and this `cl` runs on {sys.executable}."
        return Result("warning", "interpreter", message, fix)
    return Result("ok", "interpreter", f"{shutil.which(program)} is present.")


def check_own_file(installer: Installer, path: str, words: list[str], anchor: str) -> list[Result]:
    """Checks an intact file of `cl`'s own, whose hooks start these words."""
    name, fix = shown(path, anchor), fix_for(installer, path, anchor)
    wired = Result("ok", "wiring", f"All hooks are wired in {name}.")
    if os.path.realpath(set_up_for := anchor_in(words) or anchor) != anchor:
        message = f"{name} was set up for {set_up_for}, and the repository has moved."
        wired = Result("fault", "wiring", message, fix)
    return [wired, check_program(words[0], name, fix)]


def runs_twice(files: Sequence[str], anchor: str) -> Result:
    where = " and ".join(shown(path, anchor) for path in dict.fromkeys(files))
    message = f"The hooks run more than once ({where}). One copy answers; the others cost time."
    return Result("warning", "wiring", message, "keep one copy.")


# A call that outlasts its hook's timeout runs unjudged, and a first call validates the config.
_LEAST_TIMEOUT = {"seconds": 10, "milliseconds": 10_000}
# A client may drop an answer that has any other key, and run the call.
_KEYS = {"hookSpecificOutput", "systemMessage"}
_SPECIFIC_KEYS = {
    *("hookEventName", "additionalContext", "permissionDecision", "permissionDecisionReason")
}


@dataclass(frozen=True)
class Handler:
    file: str
    event: str
    matcher: object
    fields: dict[str, Any]

    @property
    def command(self) -> str:
        return str(self.fields["command"])


class HookFiles:
    """One client's settings files that exist, the most binding first."""

    def __init__(self, installer: wiring.HookSettings, anchor: str) -> None:
        self.installer, self.anchor = installer, anchor
        self.data: dict[str, dict[str, Any]] = {}
        self.broken: list[InvalidFile] = []
        for path in installer.all_files(anchor):
            try:
                if (settings := installer.read(path)).exists:
                    self.data[path] = settings.data
            except InvalidFile as error:
                self.broken.append(error)
            except OSError as error:
                self.broken.append(InvalidFile(f"{path}: {error.strerror}.", "make it readable."))
        self.handlers = [
            Handler(path, event, group.get("matcher"), group["hooks"][at])
            for path, data in self.data.items()
            for event, number, at in wiring.own_positions(data)
            for group in [data["hooks"][event][number]]
        ]
        self.wired = list(dict.fromkeys(handler.file for handler in self.handlers))

    def name(self, path: str) -> str:
        return shown(path, self.anchor)

    @property
    def is_project_only(self) -> bool:
        return set(self.wired) <= set(self.installer.files(self.anchor))

    def fix_for(self, path: str) -> str:
        return fix_for(self.installer, path, self.anchor)

    def check(self) -> Iterator[Result]:
        """Tells whether the hooks are all there, as `cl` wrote them, and can start."""
        yield from _check_wiring(self)
        for path, program in {(h.file, w[0]): 0 for h in self.handlers if (w := self.words(h))}:
            yield check_program(program, self.name(path), self.fix_for(path))

    @property
    def fix_for_missing(self) -> str:
        """Where only the user's settings are wired, nothing is to be written into the project."""
        users = self.installer.installed_file(USER_LEVEL)
        return self.fix_for(users) if self.wired == [users] else REWIRE

    def words(self, handler: Handler) -> list[str]:
        return self.installer.words(handler.event, handler.command)

    def copies_of(self, event: str) -> list[Handler]:
        return [handler for handler in self.handlers if handler.event == event]


def _check_wiring(files: HookFiles) -> Iterator[Result]:
    for error in files.broken:
        problem = f"{error.problem} The client ignores the whole file."
        yield fault("wiring", InvalidFile(problem, "mend it by hand."))
    wanted, events = files.installer.events, [h.event for h in files.handlers]
    results = []
    if (missing := [event for event in wanted if event not in events]) and not files.broken:
        what = f"No hook is wired for {', '.join(missing)}." if events else "The hooks are gone."
        results.append(Result("fault", "wiring", what, files.fix_for_missing))
    flawed: dict[tuple[str, str], list[str]] = {}
    for handler in (handler for handler in files.handlers if handler.event in wanted):
        for flaw in _flaws(files, handler, wanted[handler.event]):
            flawed.setdefault((handler.file, flaw), []).append(handler.event)
    for (path, flaw), names in flawed.items():
        which = "every hook" if len(names) >= len(wanted) else f"the {', '.join(names)} hook"
        message = f"{files.name(path)}: {which} {flaw}."
        results.append(Result("fault", "wiring", message, files.fix_for(path)))
    where = " and ".join(map(files.name, files.wired))
    if events and not results:
        results.append(Result("ok", "wiring", f"All {len(wanted)} hooks are wired in {where}."))
    yield from results


def _flaws(files: HookFiles, handler: Handler, wanted: Mapping[str, Any]) -> Iterator[str]:
    fields, words = handler.fields, files.words(handler)
    is_projects = handler.file in files.installer.files(files.anchor)
    set_up_for = anchor_in(words) or files.anchor
    if not words:
        yield "has a command that was altered, which can lose or spoil its answer"
    elif is_projects and os.path.realpath(set_up_for) != files.anchor:
        yield f"was set up for {set_up_for}, and the repository has moved"
    if handler.matcher not in (None, "", "*", ".*") or "if" in fields:
        yield "has a matcher or an `if`, so some calls pass it by"
    if fields.get("type") != "command":
        yield "is not of type `command`"
    if (fields.get("async") and not wanted.get("async")) or fields.get("asyncRewake"):
        yield "is `async`, so it cannot deny"
    if wanted.get("onFailure") not in (None, fields.get("onFailure")):
        yield 'lacks `"onFailure": "block"`, so a call runs if the hook crashes'
    unit = files.installer.timeout_unit
    least = min(wanted.get("timeout", _LEAST_TIMEOUT[unit]), _LEAST_TIMEOUT[unit])
    timeout = fields.get("timeout", 1 if handler.event == "SessionEnd" else least)
    if not isinstance(timeout, int | float) or timeout < least:
        yield f"needs a `timeout` of at least {least} {unit}, or it is cut off"


def pre_tool_use_gates(files: HookFiles, shell: str) -> Iterator[Gate]:
    """Returns the gates of a client whose payloads and answers are those of `hosts.events`."""
    for handler in {h.command: h for h in files.copies_of("PreToolUse")}.values():
        if words := files.words(handler):
            argv = [shell, "-c", handler.command]
            yield Gate(handler.file, argv, _payload, _denial, program=words[0])


def _payload(cwd: str, number: int) -> str:
    call = {"tool_name": "Bash", "tool_input": {"command": "ls"}, "tool_use_id": f"probe-{number}"}
    return json.dumps({"hook_event_name": "PreToolUse", "session_id": "probe", "cwd": cwd} | call)


def _denial(answer: dict[str, Any]) -> str:
    specific = dict(answer.get("hookSpecificOutput", {}))
    if specific.get("permissionDecision") != "deny":
        return ""
    is_exact = specific.get("hookEventName") == "PreToolUse" and set(specific) <= _SPECIFIC_KEYS
    if not is_exact or not set(answer) <= _KEYS:
        raise ValueError("denies in a form that a client may ignore")
    return str(specific.get("permissionDecisionReason", ""))
