"""The bytes of files, named by their hash.

Each session has a folder of its own, so removing a session removes its bytes. Equal bytes are hard
links to one file in a pool, which is garbage once it has no other link.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import zlib

from context_lifecycle.io.files import read_bytes, write_atomic

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

_MOST_SYNCED_SINGLY = 500


def name_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:40]


class Blobs:
    """Reads from all of `folders` and writes to the last; with no `pool`, to memory alone."""

    def __init__(self, folders: Sequence[str], pool: str = "") -> None:
        self._folders, self._pool = folders, pool
        self._in_memory: dict[str, bytes] = {}

    def holds(self, name: str) -> bool:
        """Whether `put` would have nothing to add."""
        return name in self._in_memory or os.path.exists(f"{self._folders[-1]}/{name}")

    def put(self, name: str, data: bytes) -> None:
        if not self._pool:
            self._in_memory[name] = data
            return
        own, shared = f"{self._folders[-1]}/{name}", f"{self._pool}/{name}"
        if _unpacked(shared) == data:  # a crash may have left it empty
            with contextlib.suppress(OSError):
                os.link(shared, own)
                return
        write_atomic(own, zlib.compress(data, 1), sync=False)
        with contextlib.suppress(OSError):  # without the link it only takes more room
            os.link(own, shared)

    def get(self, name: str) -> bytes | None:
        """None if they were never kept, have expired, or are damaged."""
        if name in self._in_memory:
            return self._in_memory[name]
        copies = (_unpacked(f"{folder}/{name}") for folder in self._folders[::-1] if name)
        return next((data for data in copies if data is not None and name_of(data) == name), None)

    def secure(self, contents: Iterable[bytes]) -> None:
        """Have these whole and on the disk, before their only other copies are overwritten."""
        paths = []
        for data in contents:
            paths.append(own := f"{self._folders[-1]}/{name_of(data)}")
            if _unpacked(own) != data:
                write_atomic(own, zlib.compress(data, 1), sync=False)
        if len(paths) > _MOST_SYNCED_SINGLY:
            os.sync()
            return
        for path in paths:
            with open(path, "rb") as file:
                os.fsync(file.fileno())


def _unpacked(path: str) -> bytes | None:
    try:
        return zlib.decompress(read_bytes(path) or b"")
    except zlib.error:
        return None
