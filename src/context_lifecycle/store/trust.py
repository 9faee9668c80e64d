"""Which commands this user has approved on this machine. Cloning a repository runs nothing."""

from __future__ import annotations

import hashlib
import json
import os

from context_lifecycle.io.files import read_state, remove, write_state
from context_lifecycle.store.paths import user_state_dir

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    Approver = Literal["person", "agent"]


def _file(anchor: str, command: str) -> str:
    digest = hashlib.sha256(json.dumps([anchor, command.strip()]).encode()).hexdigest()
    return f"{user_state_dir(os.environ)}/trust/{digest}"


def approver(anchor: str, command: str) -> str:
    """`person`, `agent` (whose command must still pass the guards), or empty."""
    return str(read_state(_file(anchor, command)).get("by", ""))


def approve(anchor: str, command: str, by: Approver) -> None:
    if by == "person" or not approver(anchor, command):
        write_state(_file(anchor, command), {"by": by, "anchor": anchor})


def withdraw(anchor: str, command: str) -> None:
    remove(_file(anchor, command))
