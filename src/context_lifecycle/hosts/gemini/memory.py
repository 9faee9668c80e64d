"""Connecting Gemini CLI to a store of notes, by its instructions."""

from __future__ import annotations

from collections.abc import Mapping

from context_lifecycle.hosts.gemini.record import HOME
from context_lifecycle.hosts.host import expand


def instruction_files(env: Mapping[str, str]) -> list[str]:
    return [expand(f"{HOME}/GEMINI.md", env)]
