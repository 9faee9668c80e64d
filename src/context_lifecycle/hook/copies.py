"""One answer to each event, where a host fires every copy of the hook and gives no ids."""

from __future__ import annotations

import os
import sys
import zlib

from context_lifecycle.hook.call_entry import digest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from context_lifecycle.hosts.events import Event
    from context_lifecycle.store.paths import SessionPaths

_RECENT_BYTES = 1 << 16  # about a thousand claims


def is_first_copy(event: Event, paths: SessionPaths, args: Sequence[str]) -> bool:
    """Each copy appends a claim, and the earliest wins, so no lock is needed.

    Two equal calls of one batch look like one occasion. The same copy wins both, and judges both.
    """
    subject = (event.name, event.agent_id, event.call and digest(event.call))
    claim = f"\n{event.occasion!a} {_checksum(subject)} ".encode()
    copy = _checksum((sys.executable, os.getcwd(), *args)).encode()
    os.makedirs(paths.tmp, exist_ok=True)
    with open(paths.copies, "a+b", buffering=0) as file:
        file.write(claim + copy)
        file.seek(max(0, file.tell() - _RECENT_BYTES))
        return file.read().partition(claim)[2].startswith(copy)


def _checksum(values: tuple[object, ...]) -> str:
    return f"{zlib.crc32(ascii(values).encode()):08x}"
