"""Cheap marks of what a cached policy was compiled from, which differ once that has changed."""

from __future__ import annotations

import os
import zlib

from context_lifecycle.io.files import list_names, read_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_FINGERPRINTED_BYTES = 1 << 20  # more than any document may hold


def file_fingerprint(path: str) -> Any:
    try:
        data = read_bytes(path, _FINGERPRINTED_BYTES)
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


def link_target(path: str) -> str | None:
    try:
        return os.readlink(path)
    except OSError:
        return None


FINGERPRINTS: dict[str, Callable[[str], Any]] = {
    "file": file_fingerprint,
    "names": list_names,
    "stamp": folder_stamp,
    "link": link_target,
    "variable": os.getenv,
}
