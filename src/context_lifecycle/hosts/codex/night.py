"""Running Codex with nobody there to approve a call."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Sequence
from typing import Literal

# Under `cl`'s sandbox, the mode is translated into a profile.
_MODES = {"cl": "workspace-write", "own": "workspace-write", "none": "danger-full-access"}


def is_headless(args: Sequence[str]) -> bool:
    return bool({"exec", "e", "review"} & set(args))


def arguments(prompt: str, fence: Literal["cl", "own", "none"]) -> list[str]:
    return ["exec", "--sandbox", _MODES[fence], prompt]


def own_sandbox_problem() -> str:
    """`cl`'s sandbox for Codex is a profile of this one, so on Linux they fail together."""
    if sys.platform == "darwin" and shutil.which("sandbox-exec"):
        return ""
    return "Codex's own sandbox needs user namespaces too"


def lacking_flag(args: Sequence[str]) -> str:
    """With that one, it still refuses what it takes for dangerous, such as `rm -rf`."""
    may_edit = any(mode in word for word in args for mode in _MODES.values())
    return "" if may_edit else "--sandbox workspace-write"
