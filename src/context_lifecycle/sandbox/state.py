"""A session's sandbox on disk, and whether it is still current. The hook loads this."""

from __future__ import annotations

import os
import zlib

from context_lifecycle.hosts.fence import ARGUMENTS_NAME
from context_lifecycle.io.files import read_state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from context_lifecycle.journal.session import Session


class FenceFiles:
    def __init__(self, folder: str) -> None:
        self.arguments = f"{folder}/{ARGUMENTS_NAME}"
        self.first_looks = f"{folder}/first-looks.json"
        self.stamp = f"{folder}/stamp.json"
        self.client = f"{folder}/client.json"  # what `cl run` put in the client's environment
        self.excludes = f"{folder}/excludes"
        self.empty = f"{folder}/empty"
        self.lock = f"{folder}/lock"
        self.relay = f"{folder}/relay"


def stamp(session: Session, watched: Iterable[str]) -> int:
    """Changes with the terms, the names in a watched folder, or the size of a watched file."""
    seen: list[object] = [[holder.terms.scope.given() for holder in session.holders]]
    for path in watched:
        try:
            seen.append(sorted(os.listdir(path)) if os.path.isdir(path) else os.path.getsize(path))
        except OSError:
            seen.append(None)
    return zlib.crc32(ascii(seen).encode())


def keep_current(session: Session, cwd: str) -> None:
    """Make the plan again if it no longer fits the disk, or `cwd` is in a new worktree."""
    saved = read_state(FenceFiles(session.paths.sandbox).stamp)
    is_known = session.places(cwd).checkout in saved.get("checkouts", ())
    if not is_known or saved["stamp"] != stamp(session, saved["watched"]):
        from context_lifecycle.sandbox.building import build

        build(session, cwd)
