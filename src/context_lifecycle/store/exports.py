"""The shell lines that put a terminal in a session."""

from __future__ import annotations

import os
import re

from context_lifecycle.hosts.registry import records
from context_lifecycle.store.paths import SessionPaths

# Unquoted, `$(...)` splits on white space and expands globs before `eval` reads anything.
_MANGLED = re.compile(r"[^\S ]+| {2,}|[*?\[!\x00-\x1f\x7f-\x9f\udc80-\udcff]")


def session_variables(paths: SessionPaths) -> dict[str, str]:
    return {"CL_ANCHOR": paths.anchor, "CL_SESSION_ID": paths.session_id}


def _terminal_variables() -> list[str]:
    """Those that keep a client in its terminal, unless the user has set them to something."""
    names = (name for host in records() for name in host.terminal_variables)
    return [name for name in names if not os.environ.get(name)]


def shell_variables(paths: SessionPaths) -> dict[str, str]:
    """For a person's shell, from which any client may be started."""
    return session_variables(paths) | dict.fromkeys(_terminal_variables(), "")


def unset_line() -> str:
    exported = (name for name in _terminal_variables() if name in os.environ)
    return " ".join(["unset CL_ANCHOR CL_SESSION_ID", *exported])


def export_lines(paths: SessionPaths) -> str:
    """For `eval $(...)`, with or without quotes, in any POSIX shell and for any path."""
    return "\n".join(f"export {k}={_quoted(v)}" for k, v in shell_variables(paths).items())


def _quoted(text: str) -> str:
    if not _MANGLED.search(text):
        return '"' + re.sub(r'([$`"\\])', r"\\\1", text) + '"'
    plain = b"/._-"
    spelt = (
        chr(b) if bytes([b]).isalnum() or b in plain else f"\\{b:03o}" for b in os.fsencode(text)
    )
    return f"\"$(printf '{''.join(spelt)}')\""
