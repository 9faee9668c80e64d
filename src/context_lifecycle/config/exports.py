"""The shell lines that put a terminal in a session."""

from __future__ import annotations

import contextlib
import os
import re

from context_lifecycle.config.paths import SessionPaths, UserPaths, is_safe_id
from context_lifecycle.hosts.registry import client_hosts, conversation_id
from context_lifecycle.io.files import read_state, write_state

# Unquoted, `$(...)` splits on white space and expands globs before `eval` reads anything.
_MANGLED = re.compile(r"[^\S ]+| {2,}|[*?\[!\x00-\x1f\x7f-\x9f\udc80-\udcff]")

_VARIABLES = ("CL_ANCHOR", "CL_SESSION_ID")


def session_variables(paths: SessionPaths) -> dict[str, str]:
    return {"CL_ANCHOR": paths.anchor, "CL_SESSION_ID": paths.session_id}


def _terminal_variables() -> list[str]:
    """Returns the variables that keep a client in its terminal, unless the user has set them."""
    names = (name for host in client_hosts() for name in host.terminal_variables)
    return [name for name in names if not os.environ.get(name)]


def shell_variables(paths: SessionPaths) -> dict[str, str]:
    """Returns the variables for a person's shell, from which any client may be started."""
    return session_variables(paths) | dict.fromkeys(_terminal_variables(), "")


def unset_line() -> str:
    exported = (name for name in _terminal_variables() if name in os.environ)
    return " ".join(["unset CL_ANCHOR CL_SESSION_ID", *exported])


def export_lines(paths: SessionPaths) -> str:
    """Returns lines for `eval $(...)`. They work in any POSIX shell, with or without quotes."""
    return "\n".join(f"export {k}={_quoted(v)}" for k, v in shell_variables(paths).items())


def _quoted(text: str) -> str:
    if not _MANGLED.search(text):
        return '"' + re.sub(r'([$`"\\])', r"\\\1", text) + '"'
    plain = b"/._-"
    spelt = (
        chr(b) if bytes([b]).isalnum() or b in plain else f"\\{b:03o}" for b in os.fsencode(text)
    )
    return f"\"$(printf '{''.join(spelt)}')\""


# A conversation in a client's shared daemon inherits the session variables of another terminal.


def _file(host_id: str) -> str:
    return f"{UserPaths(os.environ).daemon_conversations}/{host_id}"


def disown_variables(host_id: str) -> None:
    """Drops another terminal's variables in the hook, and notes that for later `cl` commands."""
    foreign = {name: os.environ.pop(name) for name in _VARIABLES if name in os.environ}
    if foreign and is_safe_id(host_id) and read_state(_file(host_id)) != foreign:
        with contextlib.suppress(OSError):
            write_state(_file(host_id), foreign)


def drop_disowned_variables() -> None:
    """Drops the variables that the hook disowned. A sandbox may hide the daemon from us."""
    given = {name: os.environ[name] for name in _VARIABLES if name in os.environ}
    host_id = conversation_id(os.environ) if given else ""
    if is_safe_id(host_id) and read_state(_file(host_id)) == given:
        for name in given:
            del os.environ[name]
