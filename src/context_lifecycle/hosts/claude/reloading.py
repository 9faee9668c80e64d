"""Claude Code rereads its settings while it runs, so a change could take the hooks away."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence

from context_lifecycle.errors import InvalidFile
from context_lifecycle.hosts.claude.install import INSTALLER


def harm_in(file: str, roots: Sequence[str], *, hooks_were_passed: bool) -> str:
    """What the changed file would do to this run; empty if it may be loaded."""
    if not file.endswith(".json"):
        return ""
    changed = {}
    with contextlib.suppress(InvalidFile, OSError):  # the client discards it whole
        changed = INSTALLER.read(file).data
    if changed.get("disableAllHooks"):
        return "disables all hooks"
    variables = changed["env"] if isinstance(changed.get("env"), dict) else {}
    for name in ("CL_ANCHOR", "CL_SESSION_ID"):
        if variables.get(name, os.environ.get(name)) != os.environ.get(name):
            return f"sets {name}"
    files = [file, *(path for root in roots for path in INSTALLER.all_files(root))]
    wired = {event for path in files for event in INSTALLER.handlers_in(path)}
    return "" if hooks_were_passed or wired >= set(INSTALLER.events) else "removes `cl`'s hooks"
