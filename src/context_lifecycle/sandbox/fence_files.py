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
        self.folder = folder
        self.plan = f"{folder}/plan.json"  # with all else that `building` decided
        self.rules = f"{folder}/rules"  # the plan, as the kernel's back end reads it
        self.check_rules = f"{folder}/check-rules"  # the same, with the person's checkout hidden
        self.shim = f"{folder}/shim/bash"
        self.environment = f"{folder}/environment"  # shell text that takes the secrets away
        self.entrance = f"{folder}/entrance"  # a line of shell that runs "$@" inside the plan
        self.held = f"{folder}/held.json"
        self.first_looks = f"{folder}/first-looks.json"
        self.client = f"{folder}/client.json"  # what `cl run` put in the client's environment
        self.excludes = f"{folder}/excludes"
        self.git_config = f"{folder}/git-config"  # names `excludes`
        self.empty_folder = f"{folder}/empty"
        self.empty_file = f"{folder}/blank"
        self.lock = f"{folder}/lock"
        self.relay = f"{folder}/relay"


def stamp(session: Session, folders: Iterable[str], credentials: Iterable[str]) -> int:
    """Changes with the terms, the names in those folders, or which credentials exist."""
    seen: list[object] = [[holder.terms.scope.given() for holder in session.holders]]
    seen += [os.access(path, os.F_OK) for path in credentials]
    for path in folders:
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
