"""Finding the directory whose `.context/` holds the state."""

from __future__ import annotations

import os

from context_lifecycle.errors import AnchorInvalid
from context_lifecycle.io.checkouts import checkout_of, main_checkout
from context_lifecycle.store.paths import config_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping


def anchor_from_env(env: Mapping[str, str]) -> str | None:
    named = env.get("CL_ANCHOR", "")
    if not named.strip():
        return None
    for spelling in (named, named.strip()):
        if os.path.isdir(spelling):
            return os.path.realpath(spelling)
    raise AnchorInvalid(
        f"CL_ANCHOR names {named}, which is not a directory.",
        "run `unset CL_ANCHOR CL_SESSION_ID`, or start a new session.",
    )


def nearest_anchor(start: str) -> str | None:
    """The closest config at or above `start`. A worktree uses its main checkout's."""
    start = os.path.realpath(start)
    checkout = checkout_of(start)
    in_main = main_checkout(checkout) + start[len(checkout) :] if checkout else start
    for folder in dict.fromkeys((in_main, start)):
        while not config_file(folder) and folder != "/":
            folder = os.path.dirname(folder)
        if config_file(folder):
            return folder
    return None


def find_anchor(cwd: str, env: Mapping[str, str]) -> str | None:
    return anchor_from_env(env) or nearest_anchor(cwd)
