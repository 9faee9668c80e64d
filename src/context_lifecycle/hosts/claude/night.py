"""Running Claude Code with nobody there to approve a call."""

from __future__ import annotations

import json
import re
import shutil
import sys
from collections.abc import Sequence
from typing import Literal

_EDITS = ("--permission-mode", "acceptEdits")
_OWN_SANDBOX = {"enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False}


def is_headless(args: Sequence[str]) -> bool:
    return "-p" in args or "--print" in args


def arguments(prompt: str, fence: Literal["cl", "own", "none"]) -> list[str]:
    own = ["--settings", json.dumps({"sandbox": _OWN_SANDBOX})] if fence == "own" else []
    return ["-p", prompt, *_EDITS, *own, "--allowedTools", "Bash"]


def own_sandbox_problem() -> str:
    """On Linux it needs all that `cl`'s sandbox does, and socat."""
    if sys.platform == "darwin" and shutil.which("sandbox-exec"):
        return ""
    return "Claude Code's own sandbox needs bubblewrap too"


def lacking_flag(args: Sequence[str]) -> str:
    may_edit = any("acceptEdits" in word for word in args)
    has_shell = any("Bash" in re.split("[ ,=]", word) for word in args)
    tools = f"--allowedTools {'TOOL' if has_shell else 'Bash'}"
    return " ".join([*(() if may_edit else _EDITS), tools])
