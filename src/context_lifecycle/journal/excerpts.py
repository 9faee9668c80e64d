"""Text as the journal may hold it: short, and with no secret."""

from __future__ import annotations

from context_lifecycle.secrets import redact
from context_lifecycle.text import clip

KEPT_CHARACTERS = 500
_OUTPUT_CHARACTERS = 800
_REDACTED_CHARACTERS = 20_000  # enough that no secret is cut in two before it is recognised


def kept(text: str, characters: int = KEPT_CHARACTERS) -> str:
    return clip(redact(text[:_REDACTED_CHARACTERS]), characters)


def kept_output(text: str, characters: int = _OUTPUT_CHARACTERS) -> str:
    """A little of its start and more of its end, which is where a program says what went wrong."""
    end = redact(text[-_REDACTED_CHARACTERS:])
    if len(text) <= _REDACTED_CHARACTERS and len(end) <= characters:
        return end
    start = end if len(text) <= _REDACTED_CHARACTERS else redact(text[:_REDACTED_CHARACTERS])
    return f"{start[: characters // 5]}\n…\n{end[characters // 5 + 3 - characters :]}"
