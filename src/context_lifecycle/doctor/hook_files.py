"""The hooks as they stand in a client's settings files."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from context_lifecycle.errors import InvalidFile
from context_lifecycle.hosts import wiring
from context_lifecycle.hosts.diagnosis import REWIRE, Result, fault, shown
from context_lifecycle.hosts.settings_file import SettingsFile

# A call that outlasts its hook's timeout runs unjudged, and a first call validates the config.
_LEAST_TIMEOUT_SECONDS = 10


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

    def __init__(self, runtime: str, anchor: str) -> None:
        self.runtime, self.anchor = runtime, anchor
        self.data: dict[str, dict[str, Any]] = {}
        self.broken: list[InvalidFile] = []
        for path in wiring.settings_files(runtime, anchor):
            try:
                if (settings := SettingsFile(path)).exists:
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

    def fix_for(self, path: str) -> str:
        """`--fix` rewrites only the installer's own file."""
        if path == wiring.installed_file(self.runtime, self.anchor):
            return REWIRE
        return f"take `cl`'s hooks out of {self.name(path)}, then run `cl init`."

    def words(self, handler: Handler) -> list[str]:
        return wiring.command_words(self.runtime, handler.event, handler.command)


def check_wiring(files: HookFiles) -> Iterator[Result]:
    for error in files.broken:
        problem = f"{error.problem} The client ignores the whole file."
        yield fault("wiring", InvalidFile(problem, "mend it by hand."))
    wanted, events = wiring.shipped_hooks(files.runtime), [h.event for h in files.handlers]
    results = []
    if (missing := [event for event in wanted if event not in events]) and not files.broken:
        what = f"No hook is wired for {', '.join(missing)}." if events else "The hooks are gone."
        results.append(Result("fault", "wiring", what, REWIRE))
    flawed: dict[tuple[str, str], list[str]] = {}
    for handler in (handler for handler in files.handlers if handler.event in wanted):
        for flaw in _flaws(files, handler, wanted[handler.event][0]["hooks"][0]):
            flawed.setdefault((handler.file, flaw), []).append(handler.event)
    for (path, flaw), names in flawed.items():
        which = "every hook" if len(names) >= len(wanted) else f"the {', '.join(names)} hook"
        message = f"{files.name(path)}: {which} {flaw}."
        results.append(Result("fault", "wiring", message, files.fix_for(path)))
    where = " and ".join(map(files.name, files.wired))
    if events and not results:
        results.append(Result("ok", "wiring", f"All {len(wanted)} hooks are wired in {where}."))
    yield from results
    gates = [handler.command for handler in files.handlers if handler.event == "PreToolUse"]
    if len(set(gates) if files.runtime == "claude" else gates) > 1:
        message = f"The hooks run more than once ({where}), so the brief arrives twice."
        yield Result("warning", "wiring", message, "keep one copy.")


def _flaws(files: HookFiles, handler: Handler, wanted: dict[str, Any]) -> Iterator[str]:
    fields, words = handler.fields, files.words(handler)
    is_projects = handler.file in wiring.project_files(files.runtime, files.anchor)
    if not words:
        yield "has a command that was altered, which can lose or spoil its answer"
    elif is_projects and "--anchor" in words and os.path.realpath(words[-1]) != files.anchor:
        yield f"was set up for {words[-1]}, and the repository has moved"
    if handler.matcher not in (None, "", "*", ".*") or "if" in fields:
        yield "has a matcher or an `if`, so some calls pass it by"
    if fields.get("type") != "command":
        yield "is not of type `command`"
    if fields.get("async") or fields.get("asyncRewake"):
        yield "is `async`, so it cannot deny"
    if wanted.get("onFailure") not in (None, fields.get("onFailure")):
        yield 'lacks `"onFailure": "block"`, so a call runs if the hook crashes'
    least = min(wanted.get("timeout", _LEAST_TIMEOUT_SECONDS), _LEAST_TIMEOUT_SECONDS)
    timeout = fields.get("timeout", 1 if handler.event == "SessionEnd" else least)
    if not isinstance(timeout, int | float) or timeout < least:
        yield f"needs a `timeout` of at least {least} seconds, or it is cut off"


def check_interpreter(files: HookFiles) -> Iterator[Result]:
    programs = {(h.file, words[0]): 0 for h in files.handlers if (words := files.words(h))}
    for path, program in programs:
        if program == "cl" and not shutil.which(program):
            message = f"{files.name(path)} calls `cl`, which is not on PATH."
            yield Result("fault", "interpreter", message, "put it there.")
        elif not shutil.which(program):
            message = f"{files.name(path)} names {program}, which is gone."
            yield Result("fault", "interpreter", message, files.fix_for(path))
        elif not wiring.is_this_cl(program):
            message = f"{files.name(path)} names {program}, and this `cl` runs on {sys.executable}."
            yield Result("warning", "interpreter", message, files.fix_for(path))
        else:
            yield Result("ok", "interpreter", f"{shutil.which(program)} is present.")
