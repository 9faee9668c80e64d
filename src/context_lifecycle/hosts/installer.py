"""The edits that set an anchor's hooks up or take them away. Planning one writes nothing."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable

from context_lifecycle.errors import InvalidFile
from context_lifecycle.hosts import wiring
from context_lifecycle.hosts.claude import status_line
from context_lifecycle.hosts.registry import CLIENTS
from context_lifecycle.hosts.settings_file import SettingsFile
from context_lifecycle.io.file_edit import Change


def plan_install(anchor: str, runtimes: Iterable[str], *, statusline: bool = False) -> list[Change]:
    """Git's exclusion comes first, so that no crash leaves a new file there to be committed."""
    changes = []
    for runtime in dict.fromkeys(runtimes):
        settings = SettingsFile(wiring.installed_file(runtime, anchor))
        wiring.wire(settings, runtime, anchor)
        if runtime == "claude":
            status_line.wire(settings, anchor, was_asked=statusline)
        changes.append(settings.change())
    created = [change.path for change in changes if change.before is None]
    return [*wiring.exclusion(anchor, add=created, drop=[]), *changes]


def plan_uninstall(anchor: str, runtimes: Iterable[str]) -> list[Change]:
    """Entries that were copied in by hand go too. The user's own settings are left alone."""
    changes = []
    for runtime in dict.fromkeys(runtimes):
        for path in wiring.project_files(runtime, anchor):
            settings = SettingsFile(path)
            wiring.unwire(settings)
            status_line.unwire(settings)
            changes.append(settings.change())
    return [*changes, *wiring.exclusion(anchor, add=[], drop=[change.path for change in changes])]


def wired_runtimes(anchor: str) -> list[str]:
    """The clients whose settings hold any of `cl`'s hooks."""
    return [r for r in CLIENTS if any(map(_has_hooks, wiring.settings_files(r, anchor)))]


def _has_hooks(path: str) -> bool:
    with contextlib.suppress(InvalidFile, OSError):
        return bool(wiring.own_handlers(SettingsFile(path).data))
    return False
