"""Decides what Git may carry of a session, and makes its text fit for other machines."""

from __future__ import annotations

import os
import re
from typing import Any

from context_lifecycle.io.files import write_atomic
from context_lifecycle.secrets import redact
from context_lifecycle.text import clip

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.config.paths import SessionPaths


MAX_TEXT_CHARACTERS = 50_000
_CUT_PATH = re.compile(r"(?<![\w./-])(/[^\s…]{0,4096}+)…")

_IGNORE_ALL = "# Nobody started a lease for this conversation or checkpointed it.\n*\n"


class Portable:
    """Redacts secrets, and names this machine's checkouts and home without their absolute paths."""

    def __init__(self, *checkouts: str) -> None:
        roots = dict.fromkeys(checkouts, "") | {os.path.expanduser("~"): "~/"}
        self._prefixes = {root.rstrip("/"): short for root, short in roots.items() if root != "/"}
        longest_first = sorted(self._prefixes, key=len, reverse=True)
        self._root = re.compile(
            rf"(?<![\w./-])({'|'.join(map(re.escape, longest_first))})(/|(?![\w.-]*\w))"
        )

    def _shorten(self, found: re.Match[str]) -> str:
        short = self._prefixes.get(found[1], found[1] + "/")
        has_more = found[2] and found.string[found.end() : found.end() + 1].strip(" '\"")
        return short if has_more else short.rstrip("/") or "."

    def text(self, text: str, characters: int = MAX_TEXT_CHARACTERS) -> str:
        encodable = text.encode(errors="backslashreplace").decode()
        whole = self._root.sub(self._shorten, redact(encodable))
        return clip(_CUT_PATH.sub(self._drop_cut_root, whole), characters)

    def _drop_cut_root(self, found: re.Match[str]) -> str:
        """Text that was clipped earlier may end part-way through a root."""
        return "…" if any(root.startswith(found[1]) for root in self._prefixes) else found[0]

    def command(self, command: str) -> str:
        """Shortens the paths in a command for the checkout's root. `~` would not survive quotes."""

        def shorten(found: re.Match[str]) -> str:
            return found[0] if self._prefixes.get(found[1], "~") else "." + found[2]

        return self._root.sub(shorten, command)

    def data(self, value: Any) -> Any:
        """Does as `text` does, to every string in a document."""
        if isinstance(value, dict):
            return {self.data(key): self.data(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.data(item) for item in value]
        return self.text(value) if isinstance(value, str) else value


# `share: deliberate`: a conversation stays out of Git until someone means to keep it.


def hide_from_git(paths: SessionPaths) -> None:
    """Marks a new session's folder as ignored. The mark moves with it when it is archived."""
    if is_private(paths) and not os.path.isdir(paths.root):
        write_atomic(paths.private_mark, _IGNORE_ALL)


def is_private(paths: SessionPaths) -> bool:
    """Tells whether Git has never been shown the session."""
    if os.path.exists(paths.private_mark):
        return True
    return not any(map(os.path.exists, (paths.root, paths.was_durable, paths.kept("handoff"))))
