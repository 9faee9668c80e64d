"""Moving a repository's sessions from the user's folder into its own `.context/`."""

from __future__ import annotations

import os
import shutil

from context_lifecycle.store.paths import SessionPaths, outside_dir, own_context_dir, session_ids


def bring_inside(anchor: str) -> list[str]:
    """Conversations that are under way carry on there. Returns what to tell the user."""
    outside = outside_dir(anchor)
    if not os.path.isdir(outside):
        return []
    if any(os.path.exists(SessionPaths(anchor, name).run) for name in session_ids(anchor)):
        return [f"A run is under way, so sessions stay in {outside}. `cl init` moves them later."]
    # Copied whole before it is removed, so that a kill at any point leaves one complete place.
    shutil.copytree(outside, own_context_dir(anchor), symlinks=True, dirs_exist_ok=True)
    os.rename(outside, moved := f"{outside}.moved-{os.getpid()}")
    shutil.rmtree(moved)
    return ["This repository's sessions were moved from your own folder into .context/."]
