"""Running OpenCode with nobody there to approve a call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal


def is_headless(args: Sequence[str]) -> bool:
    return "run" in args and not {"-i", "--interactive"} & set(args)


def arguments(prompt: str, fence: Literal["cl", "own", "none"]) -> list[str]:
    return ["run", "--auto", "--", prompt]


def own_sandbox_problem() -> str:
    return "OpenCode has no sandbox of its own"


def lacking_flag(args: Sequence[str]) -> str:
    return "--auto"
