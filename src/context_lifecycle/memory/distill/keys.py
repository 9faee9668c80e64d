"""The API keys in the environment, which are never printed or stored."""

from __future__ import annotations

import os

from context_lifecycle.secrets import REDACTED

VARIABLES = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY"}
_SHORTEST_SECRET = 8  # a local server's `none` or `ollama` is a word like any other


def key_for(lane: str) -> str:
    return os.environ.get(VARIABLES[lane], "").strip()


def without_keys(text: str) -> str:
    """A gateway's key has no shape to be known by, and a server may quote it in an error."""
    for key in map(key_for, VARIABLES):
        if len(key) >= _SHORTEST_SECRET:
            text = text.replace(key, REDACTED)
    return text
