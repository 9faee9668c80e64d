"""Facts from a session's documents, kept for as long as those stay the same.

Reading one document loads Pydantic and YAML, which take longer than all else in `cl status`.
"""

from __future__ import annotations

import contextlib
import os
import zlib

from context_lifecycle.io.files import list_names, read_state, write_state
from context_lifecycle.store.fingerprints import file_fingerprint

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from context_lifecycle.store.paths import SessionPaths


class Sources(dict[str, object]):
    """Each file and folder that some facts come from. Name one before reading it, so that a
    change in between costs only the cache."""

    is_settled = True  # false if the facts can change while every source stays the same

    def watch(self, *paths: str) -> None:
        self.update({path: _fingerprint(path) for path in paths})


def _fingerprint(path: str) -> object:
    if not os.path.isdir(path):
        return file_fingerprint(path)
    try:
        return zlib.crc32(os.fsencode("/".join(list_names(path))))
    except OSError as error:
        return error.strerror


def cached(
    paths: SessionPaths, name: str, read: Callable[[Sources], dict[str, Any]]
) -> dict[str, Any]:
    """What `read` returns, which must be JSON's own types."""
    file = paths.cache(name)
    key = [paths.root, os.stat(__file__).st_mtime_ns]  # an upgrade is a miss
    stored = read_state(file)
    if stored.get("key") == key and all(_fingerprint(p) == s for p, s in stored["sources"].items()):
        return dict(stored["facts"])
    sources = Sources()
    facts = read(sources)
    if sources.is_settled and os.path.isdir(paths.tmp):
        with contextlib.suppress(OSError):  # the next look is slower, and that is all
            write_state(file, {"key": key, "sources": sources, "facts": facts})
    return facts
