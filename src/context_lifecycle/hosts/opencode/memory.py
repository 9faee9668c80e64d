"""Connecting OpenCode to a store of notes, by its instructions."""

from __future__ import annotations

from collections.abc import Mapping

from context_lifecycle.hosts.host import expand
from context_lifecycle.hosts.opencode.record import CONFIG


def instruction_files(env: Mapping[str, str]) -> list[str]:
    return [expand(f"{CONFIG}/AGENTS.md", env)]
