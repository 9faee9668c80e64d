"""A plan as a profile for Seatbelt, the sandbox of macOS. It has not been run on a Mac."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Mapping
from typing import TYPE_CHECKING

from context_lifecycle.errors import Refused
from context_lifecycle.sandbox.plan import with_parents

if TYPE_CHECKING:
    from context_lifecycle.hosts.fence import Plan

NAME = "Seatbelt"

# The last rule that matches wins, so with parents first the deepest entry does, as in the plan.
_START = (
    "(version 1)",
    "(allow default)",
    "(deny file-write*)",
    '(allow file-write* (subpath "/dev"))',
)
# A hidden path keeps its metadata, without which no path that is given back inside it resolves.
_HIDING = (
    "({verdict} file-read-data {path}) ({verdict} network-outbound (remote unix-socket {path}))"
)
_LOOPBACK_ONLY = (
    '(deny network-outbound (remote ip "*:*"))',
    '(allow network-outbound (remote ip "localhost:*"))',
)


def rules(plan: Plan, *, has_network: bool, stand_ins: Mapping[str, str]) -> bytes:
    """Returns the profile. Seatbelt cannot swap one file for another, so it ignores `stand_ins`."""
    lines = [*_START, *(() if has_network else _LOOPBACK_ONLY)]
    hidden = [f"{path}/" for path, access in plan.items() if access == "deny"]
    for path, access in plan.items():
        below = f"(subpath {_quoted(path)})"
        lines.append(f"({'allow' if access == 'write' else 'deny'} file-write* {below})")
        if f"{path}/".startswith(tuple(hidden)):
            lines.append(
                _HIDING.format(verdict="deny" if access == "deny" else "allow", path=below)
            )
    # A rule follows a name and not a file, so nothing on the way to a fenced path may be renamed.
    fenced = with_parents(path for path, access in plan.items() if access != "write")
    lines += [f"(deny file-write-unlink (literal {_quoted(path)}))" for path in sorted(fenced)]
    return os.fsencode("\n".join([*lines, ""]))


def _quoted(path: str) -> str:
    return '"{}"'.format(path.replace("\\", "\\\\").replace('"', '\\"'))


def entrance(rules_file: str, *, has_network: bool, is_tied: bool = False) -> str:
    """Returns shell text that runs "$@" under the profile. No process stays between to be tied."""
    words = [shutil.which("sandbox-exec") or "sandbox-exec", "-f", rules_file]
    return f'exec {shlex.join(words)} "$@"\n'


def why_missing() -> Refused | None:
    if shutil.which("sandbox-exec"):
        return None
    return Refused(
        "The sandbox needs `sandbox-exec`, which is not on PATH.", "add /usr/bin to PATH."
    )


def remedy() -> str:
    return "start `cl` outside any other sandbox, since Seatbelt does not nest."
