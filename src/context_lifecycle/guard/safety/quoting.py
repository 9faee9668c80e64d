"""How a finding names what the agent typed."""

from __future__ import annotations

from context_lifecycle.guard.action import UNKNOWN
from context_lifecycle.guard.safety.entries import is_under
from context_lifecycle.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.guard.facts import Places

VERBS = {"read": "reads", "search": "searches", "write": "writes", "delete": "removes"}


def quote(text: str) -> str:
    from context_lifecycle.secrets import redact

    # Redacted before it is cut, since half of a secret has no shape.
    text = redact(text[:4096]).replace(UNKNOWN, "…")
    # A byte that is not UTF-8 is spelt out: a host may reject an answer that holds one.
    return f"`{one_line(text.encode(errors='backslashreplace').decode(), 120)}`"


def show(path: str, places: Places) -> str:
    """A path as short as it can be said."""
    for folder, short in ((places.checkout, ""), (places.home, "~/")):
        if is_under(path, folder):
            return quote(short + path[len(folder) + 1 :] or ".")
    return quote(path)
