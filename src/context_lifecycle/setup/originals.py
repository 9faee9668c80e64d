"""What `cl init` keeps safe: the first bytes of a settings file, and earlier sessions."""

from __future__ import annotations

import hashlib
import os
import shutil
from dataclasses import replace

from context_lifecycle.config.paths import (
    SessionPaths,
    UserPaths,
    outside_dir,
    own_context_dir,
    preset_config_file,
    session_ids,
)
from context_lifecycle.io.file_edit import Change
from context_lifecycle.io.files import read_state, remove, write_state


def _file(path: str) -> str:
    return f"{UserPaths(os.environ).originals}/{hashlib.sha256(os.fsencode(path)).hexdigest()}"


def remember(change: Change, *, had_hooks: bool) -> None:
    """A second install keeps the first one's original, unless the file was edited in between."""
    file, original = _file(change.path), change.before
    if had_hooks:
        known = read_state(file)
        original = known["original"] if known.get("installed") == change.before else None
    if original is not None:
        os.makedirs(os.path.dirname(file), mode=0o700, exist_ok=True)  # settings may hold keys
        write_state(file, {"original": original, "installed": change.after})


def restoring(change: Change) -> Change:
    """Returns the uninstalling edit, made exact if the file is still as it was installed."""
    known = read_state(_file(change.path))
    is_untouched = change.is_needed and known.get("installed") == change.before
    return replace(change, after=known["original"]) if known and is_untouched else change


def forget(path: str) -> None:
    remove(_file(path))


def bring_inside(anchor: str) -> list[str]:
    """Moves the sessions from the user's folder into `.context/`, and says so. They carry on."""
    outside = outside_dir(anchor)
    if not os.path.isdir(outside):
        return []
    if any(os.path.exists(SessionPaths(anchor, name).run) for name in session_ids(anchor)):
        return [f"A run is under way, so sessions stay in {outside}. `cl init` moves them later."]
    # Copied whole before it is removed, so that a kill at any point leaves one complete place.
    preset = shutil.ignore_patterns(os.path.basename(preset_config_file(anchor)))
    shutil.copytree(outside, own_context_dir(anchor), True, ignore=preset, dirs_exist_ok=True)
    os.rename(outside, moved := f"{outside}.moved-{os.getpid()}")
    shutil.rmtree(moved)
    return ["This repository's sessions were moved from your own folder into .context/."]
