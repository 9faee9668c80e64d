"""Connecting OpenCode to a store of notes, by its instructions."""

from __future__ import annotations

from collections.abc import Mapping

from context_lifecycle.hosts.host import expand
from context_lifecycle.hosts.opencode.record import CONFIG
from context_lifecycle.io.file_edit import Change


def instruction_files(env: Mapping[str, str]) -> list[str]:
    return [expand(f"{CONFIG}/AGENTS.md", env)]


def own_note_folders(
    project: str, store: str, state_file: str, env: Mapping[str, str]
) -> list[str]:
    return []


def settings_changes(
    project: str, store: str, state_file: str, connect: bool, env: Mapping[str, str]
) -> list[Change]:
    return []
