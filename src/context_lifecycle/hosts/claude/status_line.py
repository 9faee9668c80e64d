"""Claude Code has one status line, so `cl` takes it only when asked and when it is free."""

from __future__ import annotations

import contextlib
import re
import shlex
import sys
from collections.abc import Iterable

from context_lifecycle.errors import InvalidFile
from context_lifecycle.hosts.settings_file import SettingsFile

KEY = "statusLine"
_COMMAND = shlex.join([sys.executable, "-I", "-m", "context_lifecycle", "statusline"])
_REFRESH_SECONDS = 5
_OWN_COMMAND = re.compile(r"cl statusline|('[^']*'|[^\s']+) -I -m context_lifecycle statusline")


def _is_own(entry: object) -> bool:
    return isinstance(entry, dict) and bool(_OWN_COMMAND.fullmatch(str(entry.get("command"))))


def taken_in(files: Iterable[str]) -> str:
    """The file that sets someone else's. The user's counts too, since the project's hides it."""
    for path in files:
        with contextlib.suppress(InvalidFile, OSError):
            entry = SettingsFile(path).data.get(KEY)
            if entry and not _is_own(entry):
                return path
    return ""


def ticking_entry() -> dict[str, object]:
    """For one run, whose clock has to move while the client is idle."""
    return {"type": "command", "command": _COMMAND, "refreshInterval": _REFRESH_SECONDS}


def wire(settings: SettingsFile, *, is_wanted: bool) -> None:
    """One that is there already follows the interpreter, as the hooks do."""
    if _is_own(settings.data.get(KEY)):
        settings.data[KEY]["command"] = _COMMAND
    elif is_wanted:
        settings.data[KEY] = {"type": "command", "command": _COMMAND}


def unwire(settings: SettingsFile) -> None:
    if _is_own(settings.data.get(KEY)):
        del settings.data[KEY]
