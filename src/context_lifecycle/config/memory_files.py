"""The files in a store of notes."""

from __future__ import annotations

import os
import zlib

from context_lifecycle.io.files import read_bytes

INDEX_NAME = "MEMORY.md"
LEDGER_NAME = "ledger.jsonl"
LESSONS, ARCHIVE, LOGS = "lessons", "archive", "logs"  # folders in a store
LOCAL_FOLDER = ".cl"  # in a store, ignored by Git: the lock, and whose store it is on this machine
OWNER_FILE = f"{LOCAL_FOLDER}/project"
REPOSITORY_FILE = f"{LOCAL_FOLDER}/repository.json"


def owner_of(store: str) -> str:
    return os.fsdecode(read_bytes(os.path.join(store, OWNER_FILE)) or b"")


def numbered(plain: str, owner: str) -> str:
    """Returns the store of a project whose name was taken."""
    return f"{plain}-{checksum(owner)}"


def checksum(text: str) -> str:
    return f"{zlib.crc32(os.fsencode(text)):08x}"
