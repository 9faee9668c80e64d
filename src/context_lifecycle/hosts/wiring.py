"""The command that starts `cl`'s hook, and the settings that map each event to it."""

from __future__ import annotations

import functools
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Mapping
from typing import Any

from context_lifecycle.errors import CLError, InvalidFile
from context_lifecycle.hosts.installer import Installer
from context_lifecycle.hosts.settings_file import SettingsFile, loaded_settings
from context_lifecycle.io.file_edit import Change

HOOK_MODULE = "context_lifecycle.hook"
_STARTER = ("-I", "-c", f"import {HOOK_MODULE}.__main__")  # `-m` would load runpy on every call
_STARTERS = (_STARTER, ("-I", "-m", HOOK_MODULE))  # the second is version 1.0's
# Where `uvx` and `pipx run` put the environments that they make.
_THROWAWAY_ENVIRONMENT = re.compile(
    r"/(archive|environments|builds)-v\d+/|/pipx/\.cache/|/(\.cache|Caches)/pipx/"
)

Hooks = dict[str, list[dict[str, Any]]]  # each event's groups of handlers
Events = Mapping[str, Mapping[str, Any]]  # each event, as the client names it, and its fields


def hook_argv(event: str, runtime: str, anchor: str) -> list[str]:
    """Returns a command that survives an upgrade. Hooks for all of a user's work name no anchor."""
    where = ["--anchor", anchor] if anchor else []
    return [sys.executable, *_STARTER, event, "--runtime", runtime, *where]


def portable_argv(event: str, runtime: str) -> list[str]:
    """Returns the command for settings that are copied by hand, and can be committed."""
    return ["cl", "hook", event, "--runtime", runtime]


def is_own_command(command: str) -> bool:
    is_portable = re.match(r"cl hook \w", command)
    return bool(is_portable) or any(f" {shlex.join(s)} " in command for s in _STARTERS)


def are_alike(one: list[str], other: list[str]) -> bool:
    """Tells whether two unaltered commands differ at most in how Python starts the hook."""
    return one[:1] + one[4:] == other[:1] + other[4:]


def unaltered_words(command: str, event: str, runtime: str) -> list[str]:
    """Returns the command's words, if it is exactly one that `cl` writes for that event."""
    try:
        words = shlex.split(command)
    except ValueError:
        return []
    wanted = [*words[:1], *hook_argv(event, runtime, anchor_in(words))[1:]]
    installed = tuple(words[1:4]) in _STARTERS and are_alike(words, wanted)
    is_known = installed or words == portable_argv(event, runtime)
    return words if is_known and shlex.join(words) == command else []


def anchor_in(words: list[str]) -> str:
    return words[-1] if words[-2:-1] == ["--anchor"] else ""


def is_this_cl(program: str) -> bool:
    """Tells whether it is `cl` from PATH, or this environment's Python under any of its names."""
    folder, name = os.path.split(program)
    is_beside = folder == os.path.dirname(sys.executable)
    return program == "cl" or bool(is_beside and re.fullmatch(r"python[\d.]*", name))


def is_in_a_cache(program: str) -> bool:
    return bool(_THROWAWAY_ENVIRONMENT.search(program))


def require_lasting_hook() -> None:
    """Requires a hook that outlives this command, since it is written into settings."""
    if is_in_a_cache(sys.executable):
        raise CLError(
            f"This `cl` runs from a cache ({sys.prefix}), so its hooks would die when that is "
            "cleaned.",
            "install it with `uv tool install` or `pipx install`, and run this command again.",
        )
    require_runnable_hook()


@functools.cache
def require_runnable_hook() -> None:
    """`-I` ignores PYTHONPATH and `pip install --user`, and a dead hook guards nothing."""
    probe = [sys.executable, "-I", "-c", f"import {HOOK_MODULE}"]
    if subprocess.run(probe, capture_output=True).returncode:
        raise CLError(
            f"The hooks would not start: `{sys.executable} -I` cannot import `cl`.",
            "install `cl` in an environment of its own, with `uv tool`, pipx or a venv.",
        )


# Settings in which `hooks` maps each event to groups of handlers, as most clients' do.


class HookSettings(Installer):
    """Puts `cl`'s hooks in and takes them out, sparing everyone else's."""

    events: Events
    allows_comments = False
    timeout_unit = "seconds"

    def hook_name(self, event: str) -> str:
        """Returns what `cl hook` calls the client's event."""
        return snake_case(event)

    def command(self, event: str, anchor: str) -> str:
        return shlex.join(hook_argv(self.hook_name(event), self.host.name, anchor))

    def words(self, event: str, command: str) -> list[str]:
        """Returns the command's words, if it is exactly one that `cl` writes for that event."""
        return unaltered_words(command, self.hook_name(event), self.host.name)

    def hooks(self, anchor: str) -> Hooks:
        return {
            event: [
                {"hooks": [{"type": "command", "command": self.command(event, anchor), **fields}]}
            ]
            for event, fields in self.events.items()
        }

    def read(self, path: str) -> SettingsFile:
        return SettingsFile(path, comments=self.allows_comments)

    def handlers_in(self, path: str) -> Hooks:
        return own_handlers(loaded_settings(path, comments=self.allows_comments))

    def has_hooks(self, path: str) -> bool:
        return bool(self.handlers_in(path))

    def install(self, anchor: str, *, statusline: bool = False) -> list[Change]:
        settings = self.read(self.installed_file(anchor))
        self.wire(settings, anchor, statusline=statusline)
        return [settings.change()]

    def uninstall(self, anchor: str) -> list[Change]:
        files = [self.read(path) for path in self.files(anchor)]
        for settings in files:
            self.unwire(settings)
        return [settings.change() for settings in files]

    def wire(self, settings: SettingsFile, anchor: str, *, statusline: bool = False) -> None:
        """Ours are updated where they stand, or appended: a client may trust by position."""
        hooks, current = settings.data.setdefault("hooks", {}), []
        for event, [wanted] in self.hooks(anchor).items():
            if not isinstance(hooks, dict) or not isinstance(hooks.setdefault(event, []), list):
                problem = f"{settings.path}: `hooks` must map each event to a list; see {event}."
                raise InvalidFile(problem, "mend the file by hand; `cl` has changed nothing.")
            whole = (g for e, g in _groups(settings.data) if e == event and not g.get("matcher"))
            handler = next((h for group in whole for h in group["hooks"] if is_own(h)), None)
            if handler is None:
                hooks[event].append(wanted)
            else:
                fields = wanted["hooks"][0]
                if self.needs_trust and self._is_current(event, handler, fields):
                    fields = dict(handler)  # a new spelling would lose the trust, silently
                handler.clear()
                handler.update(fields)
            current.append(handler or wanted["hooks"][0])
        _remove_own(settings.data, keeping=current)

    def _is_current(self, event: str, handler: dict[str, Any], wanted: dict[str, Any]) -> bool:
        spellings = (self.words(event, each["command"]) for each in (handler, wanted))
        has_same_fields = handler | {"command": ""} == wanted | {"command": ""}
        return has_same_fields and are_alike(*spellings)

    def unwire(self, settings: SettingsFile) -> None:
        _remove_own(settings.data, keeping=[])


def snake_case(event: str) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", "_", event).lower()


def is_own(handler: object) -> bool:
    return isinstance(handler, dict) and is_own_command(str(handler.get("command")))


def _groups(settings: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """Returns every well-formed group of handlers, with its event."""
    hooks = settings.get("hooks")
    events = hooks.items() if isinstance(hooks, dict) else ()
    groups = [(e, group) for e, listed in events if isinstance(listed, list) for group in listed]
    return [(e, g) for e, g in groups if isinstance(g, dict) and isinstance(g.get("hooks"), list)]


def own_handlers(settings: dict[str, Any]) -> Hooks:
    """Returns `cl`'s handlers in a client's settings, by event."""
    found: Hooks = {}
    for event, group in _groups(settings):
        for handler in filter(is_own, group["hooks"]):
            found.setdefault(event, []).append(handler)
    return found


def own_positions(settings: dict[str, Any]) -> list[tuple[str, int, int]]:
    """Returns the event, group index and handler index of each."""
    return [
        (event, next(n for n, other in enumerate(settings["hooks"][event]) if other is group), at)
        for event, group in _groups(settings)
        for at, handler in enumerate(group["hooks"])
        if is_own(handler)
    ]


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
