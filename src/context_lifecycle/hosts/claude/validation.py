"""Whether Claude Code would load some settings: one mistyped value discards them, hooks and all."""

from __future__ import annotations

import contextlib
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from typing import Any

# The values that people edit most, which can be checked where the client is not at hand.
_TYPES: dict[str, tuple[str, tuple[type, ...]]] = {
    **dict.fromkeys(("permissions", "env", "statusLine", "sandbox"), ("an object", (dict,))),
    **dict.fromkeys(("model", "outputStyle", "permissions.defaultMode"), ("a string", (str,))),
    **dict.fromkeys(("disableAllHooks", "includeCoAuthoredBy"), ("true or false", (bool,))),
    **{
        f"permissions.{key}": ("a list", (list,))
        for key in ("allow", "ask", "deny", "additionalDirectories")
    },
    "cleanupPeriodDays": ("a number", (int, float)),
}
_COMMAND_KEY = re.compile(r"(Helper|Refresh|Export)$")  # these run even under --bare
_DISCARDED = re.compile(r"did not load.*\n((?: +.*\n)+)")
_TIMEOUT_SECONDS = 30


def why_discarded(settings: dict[str, Any], program: Sequence[str] = ()) -> str:
    """Empty if they load. The client, when given, has the last word."""
    for path, (wanted, types) in _TYPES.items():
        block, _, key = path.rpartition(".")
        holder = settings.get(block) if block else settings
        if isinstance(holder, dict) and key in holder and type(holder[key]) not in types:
            return f"{path} must be {wanted}"
    return _ask_the_client(settings, program) if program else ""


def _ask_the_client(settings: dict[str, Any], program: Sequence[str]) -> str:
    """With no prompt, login or home, it reports on a copy and exits: no hook runs, nor a model."""
    copy = {
        key: ":" if _COMMAND_KEY.search(key) and isinstance(value, str) else value
        for key, value in settings.items()
        if key != "env"
    }
    with tempfile.TemporaryDirectory() as scratch, contextlib.suppress(subprocess.TimeoutExpired):
        file = f"{scratch}/checked.json"
        with open(file, "w") as stream:
            json.dump(copy, stream)
        env = {
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": os.path.expanduser("~") if program[1:] else scratch,  # a launcher has a cache
            "CLAUDE_CONFIG_DIR": scratch,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        result = subprocess.run(
            [*program, "-p", "--bare", "--setting-sources", "user", "--settings", file],
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
        if found := _DISCARDED.search(result.stderr):
            return found[1].splitlines()[0].replace(file, "").strip().rstrip(".")
    return ""
