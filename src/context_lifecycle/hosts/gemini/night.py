"""Running Gemini CLI with nobody there to approve a call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal


def is_headless(args: Sequence[str]) -> bool:
    return any(word.partition("=")[0] in ("-p", "--prompt") for word in args)


def arguments(prompt: str, fence: Literal["cl", "own", "none"]) -> list[str]:
    return ["--approval-mode", "yolo", f"--prompt={prompt}"]


def own_sandbox_problem() -> str:
    return "Gemini CLI's own sandbox would shut the hooks in too"


def lacking_flag(args: Sequence[str]) -> str:
    return "--approval-mode yolo"
