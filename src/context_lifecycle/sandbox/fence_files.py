"""A session's sandbox on disk, and the digests that show when it is out of date."""

from __future__ import annotations

import os
import zlib

from context_lifecycle.io.files import read_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from context_lifecycle.session.state import Session


class FenceFiles:
    def __init__(self, folder: str) -> None:
        self.arguments = f"{folder}/arguments"  # the plan, as bubblewrap reads it
        self.entrance = f"{folder}/entrance"  # a line of shell that runs "$@" inside the plan
        self.held = f"{folder}/held.json"
        self.first_looks = f"{folder}/first-looks.json"
        self.stamp = f"{folder}/stamp.json"
        self.client = f"{folder}/client.json"  # what `cl run` put in the client's environment
        self.excludes = f"{folder}/excludes"
        self.empty = f"{folder}/empty"
        self.lock = f"{folder}/lock"
        self.relay = f"{folder}/relay"


def stamp(session: Session, watched: Iterable[str]) -> int:
    """Changes with the terms, or with the names in a watched folder."""
    seen: list[object] = [[holder.terms.scope.given() for holder in session.holders]]
    for path in watched:
        try:
            seen.append(sorted(os.listdir(path)))
        except OSError:
            seen.append(None)
    return zlib.crc32(ascii(seen).encode())


def held_mounts(pid: str) -> int:
    try:
        return zlib.crc32(read_bytes(f"/proc/{pid}/mountinfo") or b"")
    except OSError:  # the holder has ended
        return 0
