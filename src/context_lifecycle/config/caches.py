"""Caches facts from a session's documents for as long as their sources stay the same.

Reading one document loads Pydantic and YAML, which take longer than all else in a hook.
"""

from __future__ import annotations

import os
import zlib

from context_lifecycle.io import compact_json
from context_lifecycle.io.files import list_names, read_bytes, write_atomic

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from context_lifecycle.config.paths import SessionPaths

_FINGERPRINTED_BYTES = 1 << 20  # more than any document may hold


def file_fingerprint(path: str) -> Any:
    """Sums up a file's bytes, or the names in a folder."""
    try:
        try:
            data = read_bytes(path, _FINGERPRINTED_BYTES)
        except IsADirectoryError:
            data = os.fsencode("/".join(["", *list_names(path)]))
    except OSError as error:
        return error.strerror
    return None if data is None else [len(data), zlib.crc32(data), zlib.adler32(data)]


def folder_stamp(path: str) -> Any:
    """Changes when a file is added or removed, however many the folder holds."""
    try:
        stat = os.stat(path)
    except OSError:
        return None
    return [stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns]


def _link_target(path: str) -> str | None:
    try:
        return os.readlink(path)
    except OSError:
        return None


_FINGERPRINTS: dict[str, Callable[[str], Any]] = {
    "content": file_fingerprint,
    "stamp": folder_stamp,
    "link": _link_target,
    "variable": os.getenv,
}


class Sources(list[object]):
    """Lists what some facts come from, each with its fingerprint.

    Watch a source before reading it, so that a change in between costs only the cache.
    """

    is_settled = True  # false if the facts can change while every source stays the same

    def watch(self, *names: str, by: str = "content") -> None:
        self.extend((by, name, _FINGERPRINTS[by](name)) for name in names)


def cached(
    paths: SessionPaths, name: str, read: Callable[[Sources], dict[str, Any]]
) -> dict[str, Any]:
    """Returns what `read` returns, as JSON's own types whether it was cached or not."""
    file = paths.cache(name)
    # The code's own stamp is in the key, so that an upgrade, or a cache from elsewhere, is a miss.
    key = [paths.root, folder_stamp(__file__)]
    if (facts := _fresh_facts(file, key)) is not None:
        return facts
    sources = Sources()
    read_now = read(sources)
    body = compact_json.dumps({"key": key, "sources": [*sources], "facts": read_now}).encode()
    try:
        if sources.is_settled and os.path.isdir(paths.tmp):
            write_atomic(file, b"%08x" % zlib.crc32(body) + body, sync=False)
    except OSError:
        pass  # without a cache the next call is slower, and that is all
    return dict(compact_json.loads(body)["facts"])


def _fresh_facts(file: str, key: list[Any]) -> dict[str, Any] | None:
    try:
        stored = read_bytes(file) or b""
    except OSError:
        return None
    body = stored[8:]
    if not body or stored[:8] != b"%08x" % zlib.crc32(body):
        return None
    cache = compact_json.loads(body)
    is_fresh = cache["key"] == key and all(
        _FINGERPRINTS[by](name) == seen for by, name, seen in cache["sources"]
    )
    return cache["facts"] if is_fresh else None
