"""Chooses how to reach a model: by an API key, or else through a logged-in client.

A key is read from the environment, and is never printed or stored.
"""

from __future__ import annotations

import os
import shutil
from importlib.util import find_spec

from context_lifecycle.errors import CLError
from context_lifecycle.hosts.registry import distilling_clients, host_for
from context_lifecycle.record import Record
from context_lifecycle.secrets import REDACTED

KEY_VARIABLES = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY"}
_SHORTEST_SECRET = 8  # a local server's `none` or `ollama` is a word like any other

CLIENT_LANES = distilling_clients()
_INSTALL = "reinstall `cl` from its clone as `'.[distill]'`"
_LOG_IN = f"install {' or '.join(f'`{name}`' for name in CLIENT_LANES)} and log in"


def key_for(lane: str) -> str:
    return os.environ.get(KEY_VARIABLES[lane], "").strip()


def without_keys(text: str) -> str:
    """A gateway's key has no shape to be known by, and a server may quote it in an error."""
    for key in map(key_for, KEY_VARIABLES):
        if len(key) >= _SHORTEST_SECRET:
            text = text.replace(key, REDACTED)
    return text


class LaneDown(CLError):
    """No model can be reached now, so another day's log would fare no better."""


class Lane(Record):
    name: str
    model: str = ""  # empty: the lane's own
    base_url: str = ""
    seconds: float


def candidates(wanted: str) -> list[str]:
    """Returns the lanes that look usable, best first. This starts nothing and sends nothing."""
    found = [name for name in KEY_VARIABLES if key_for(name) and find_spec(name)]
    found += (name for name in CLIENT_LANES if shutil.which(host_for(name).program))
    return [name for name in found if wanted in ("auto", name)]


def what_to_do(wanted: str) -> str:
    """Returns what the person must do when no lane is ready."""
    if wanted in CLIENT_LANES:
        return f"install `{wanted}` and log in."
    names = [name for name in KEY_VARIABLES if wanted in ("auto", name)]
    variables = " or ".join(KEY_VARIABLES[name] for name in names)
    steps = [] if any(map(key_for, names)) else [f"set {variables}"]
    steps += [] if all(map(find_spec, names)) else [_INSTALL]
    return " and ".join(steps) + (f", or {_LOG_IN}." if wanted == "auto" else ".")
