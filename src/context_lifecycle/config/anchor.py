"""Finding the directory that a config binds, and whose sessions are kept together."""

from __future__ import annotations

import os

from context_lifecycle.config.moves import follow
from context_lifecycle.config.paths import (
    config_file,
    context_dir,
    last_config_file,
    own_config_file,
    own_context_dir,
    preset_config_file,
)
from context_lifecycle.errors import CLError
from context_lifecycle.io.checkouts import checkout_of, main_checkout

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping


def anchor_from_env(env: Mapping[str, str]) -> str | None:
    named = env.get("CL_ANCHOR", "")
    if not named.strip():
        return None
    for spelling in (named, named.strip()):
        if os.path.isdir(spelling):
            return follow(os.path.realpath(spelling))
    raise CLError(
        f"CL_ANCHOR names {named}, which is not a directory.",
        "run `unset CL_ANCHOR CL_SESSION_ID`, or start a new session.",
    )


def configured_anchor(start: str) -> str | None:
    """Finds the closest config at or above `start`, or the place of one that a branch lacks.

    A worktree uses its main checkout's.
    """
    start = os.path.realpath(start)
    checkout = checkout_of(start)
    in_main = main_checkout(checkout) + start[len(checkout) :] if checkout else start
    for folder in dict.fromkeys((in_main, start)):
        while not _has_config(folder) and folder != "/":
            folder = os.path.dirname(folder)
        if _has_config(folder):
            return follow(folder)
    return None


def _has_config(folder: str) -> bool:
    return bool(own_config_file(folder)) or os.path.exists(last_config_file(folder))


def users_anchor(start: str) -> str | None:
    """Finds the repository around `start`, if the user's config binds it or once did."""
    checkout = checkout_of(os.path.realpath(start))
    anchor = checkout and follow(main_checkout(checkout))
    if not anchor or (config := config_file(anchor)) == preset_config_file(anchor):
        return None
    return anchor if config or is_kept_outside(anchor) else None


def runs_anchor(start: str) -> str | None:
    """Finds the place around `start` where a run saved the default preset.

    Commands look here and the hook does not, so a client that the person starts stays unguarded.
    """
    checkout = checkout_of(start := os.path.realpath(start))
    anchor = main_checkout(checkout) if checkout else start
    return anchor if os.path.exists(preset_config_file(anchor)) else None


def nearest_anchor(start: str) -> str | None:
    return configured_anchor(start) or users_anchor(start)


def is_kept_outside(anchor: str) -> bool:
    """Tells whether its state lies in the user's folder, and not in the repository."""
    return context_dir(anchor) != own_context_dir(anchor)


def find_anchor(cwd: str, env: Mapping[str, str]) -> str | None:
    return anchor_from_env(env) or nearest_anchor(cwd)
