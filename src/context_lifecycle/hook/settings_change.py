"""Refusing a change of the client's settings that would take the hooks away mid-run."""

from __future__ import annotations

import os

from context_lifecycle.errors import InvalidFile
from context_lifecycle.guard.verdict import PREFIX
from context_lifecycle.hosts import wiring
from context_lifecycle.hosts.events import Answer, Event
from context_lifecycle.hosts.settings_file import SettingsFile
from context_lifecycle.journal.session import Session


def judge_change(event: Event, session: Session) -> Answer:
    harm = _harm(event, session) if event.file.endswith(".json") else ""
    if not harm:
        return Answer()
    reason = (
        f"{PREFIX}The change to {event.file} {harm}, so this run keeps its earlier settings. "
        "It applies from the client's next start. [hook-settings]"
    )
    observes = session.policy.guard.mode == "observe"
    with session:
        session.record("settings", decision="allow" if observes else "block", reason=reason)
    return Answer() if observes else Answer(block=reason, to_user=[reason])


def _harm(event: Event, session: Session) -> str:
    changed = _readable(event.file)
    if changed and changed.data.get("disableAllHooks"):
        return "disables all hooks"
    variables = changed.data.get("env") if changed else None
    for name in ("CL_ANCHOR", "CL_SESSION_ID") if isinstance(variables, dict) else ():
        if variables and variables.get(name, os.environ.get(name)) != os.environ.get(name):
            return f"sets {name}"
    if os.path.exists(
        session.paths.passed_settings
    ):  # `cl run` passed the hooks on the command line
        return ""
    roots = dict.fromkeys(filter(None, (event.project, session.paths.anchor)))
    files = [event.file, *(f for root in roots for f in wiring.settings_files(event.runtime, root))]
    wired = set()
    for settings in filter(None, map(_readable, files)):
        wired |= set(wiring.own_handlers(settings.data))
    return "removes `cl`'s hooks" if set(wiring.shipped_hooks(event.runtime)) - wired else ""


def _readable(path: str) -> SettingsFile | None:
    try:
        return SettingsFile(path)
    except (InvalidFile, OSError):
        return None  # the client discards it whole
