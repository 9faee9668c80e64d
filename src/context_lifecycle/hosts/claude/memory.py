"""Connecting Claude Code to a store of notes, which it then loads and writes by itself."""

from __future__ import annotations

import glob
import json
import os
import re
from collections.abc import Mapping

from context_lifecycle.hosts.claude.record import HOME
from context_lifecycle.hosts.host import expand
from context_lifecycle.hosts.settings_file import SettingsFile
from context_lifecycle.io.checkouts import checkout_of, main_checkout
from context_lifecycle.io.file_edit import Change, text_of
from context_lifecycle.io.files import read_state

SUBAGENTS = ".claude/agents"  # where `cl role export` writes, from the project's root
_KEY = "autoMemoryDirectory"
_LONGEST_NAME = 200  # of a project's folder; a longer one is cut, and gets a hash


def own_note_folders(
    project: str, store: str, state_file: str, env: Mapping[str, str]
) -> list[str]:
    """The folder that it used before it was connected: one that the user chose, or its default."""
    local = _local_settings(project)
    is_connected = _is_connected(project, store)
    chosen = [
        read_state(state_file).get(local) if is_connected else SettingsFile(local).data.get(_KEY),
        read_state(expand(f"{HOME}/settings.json", env)).get(_KEY),
    ]
    if folder := next((each for each in chosen if each and isinstance(each, str)), None):
        return [expand(folder, env)]
    checkout = checkout_of(project)
    name = re.sub(r"[^A-Za-z0-9]", "-", main_checkout(checkout) if checkout else project)
    pattern = name[:_LONGEST_NAME] + "-*" * (len(name) > _LONGEST_NAME)
    folders = glob.glob(f"{glob.escape(expand(HOME, env))}/projects/{pattern}/memory")
    return folders if len(folders) == 1 else []


def settings_changes(
    project: str, store: str, state_file: str, connect: bool, env: Mapping[str, str]
) -> list[Change]:
    """A folder that the user had chosen is kept in `state_file`, and put back on disconnecting."""
    settings = SettingsFile(_local_settings(project))
    displaced, present = read_state(state_file), settings.data.get(_KEY)
    if connect == _is_connected(project, store):
        return []
    if not connect:
        settings.data[_KEY] = displaced.get(settings.path)
        if settings.data[_KEY] is None:
            del settings.data[_KEY]
        return [settings.change()]
    settings.data[_KEY] = store
    if displaced.get(settings.path) == present:
        return [settings.change()]
    kept = json.dumps({**displaced, settings.path: present}) + "\n"
    return [Change(state_file, text_of(state_file), kept), settings.change()]


def _is_connected(project: str, store: str) -> bool:
    present = SettingsFile(_local_settings(project)).data.get(_KEY)
    return isinstance(present, str) and os.path.realpath(os.path.expanduser(present)) == store


def _local_settings(project: str) -> str:
    return os.path.join(project, ".claude", "settings.local.json")
