"""Conversations in a client's shared daemon, whose session variables are another terminal's."""

from __future__ import annotations

import contextlib
import os

from context_lifecycle.hosts.registry import conversation_id
from context_lifecycle.io.files import read_state, write_state
from context_lifecycle.store.paths import UserPaths, is_safe_id

_VARIABLES = ("CL_ANCHOR", "CL_SESSION_ID")


def _file(host_id: str) -> str:
    return f"{UserPaths(os.environ).daemon_conversations}/{host_id}"


def disown_variables(host_id: str) -> None:
    """In the hook: drop them, and leave word for the `cl` commands that the conversation runs."""
    foreign = {name: os.environ.pop(name) for name in _VARIABLES if name in os.environ}
    if foreign and is_safe_id(host_id) and read_state(_file(host_id)) != foreign:
        with contextlib.suppress(OSError):
            write_state(_file(host_id), foreign)


def drop_disowned_variables() -> None:
    """In a command, which a sandbox may keep from seeing that the daemon started it."""
    given = {name: os.environ[name] for name in _VARIABLES if name in os.environ}
    host_id = conversation_id(os.environ) if given else ""
    if is_safe_id(host_id) and read_state(_file(host_id)) == given:
        for name in given:
            del os.environ[name]
