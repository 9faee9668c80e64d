"""Which commands this user has approved on this machine. Cloning a repository runs nothing."""

from __future__ import annotations

import hashlib
import json
import os

from context_lifecycle.config.anchor import follow_move, former_paths
from context_lifecycle.config.paths import UserPaths
from context_lifecycle.io.files import read_state, remove, write_state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    Approver = Literal["person", "agent"]

_THE_CONFIG = "\0config"  # no command can be spelt so


def _file(anchor: str, command: str) -> str:
    """An approval keeps the name that it got under an earlier path of its repository."""
    keys = (json.dumps([path, command.strip()]) for path in (anchor, *former_paths(anchor)))
    folder = UserPaths(os.environ).trust
    files = [f"{folder}/{hashlib.sha256(key.encode()).hexdigest()}" for key in keys]
    return next((file for file in files if read_state(file).get("anchor") == anchor), files[0])


def approver(anchor: str, command: str) -> str:
    """Returns `person`, `agent` (whose command must still pass the guards), or nothing."""
    approval = read_state(_file(anchor, command))
    return str(approval.get("by", "")) if approval.get("anchor") == anchor else ""


def approve(anchor: str, command: str, by: Approver) -> None:
    if by == "person" or not approver(anchor, command):
        write_state(_file(anchor, command), {"by": by, "anchor": anchor})
        follow_move(anchor, has_state=True)


def withdraw(anchor: str, command: str) -> None:
    while approver(anchor, command):
        remove(_file(anchor, command))


def config_approval(anchor: str) -> str:
    """Returns the file that exists once the repository's config may loosen the user's own."""
    return _file(anchor, _THE_CONFIG)


def is_config_trusted(anchor: str) -> bool:
    return approver(anchor, _THE_CONFIG) == "person"


def trust_config(anchor: str) -> None:
    approve(anchor, _THE_CONFIG, "person")


def distrust_config(anchor: str) -> None:
    withdraw(anchor, _THE_CONFIG)
