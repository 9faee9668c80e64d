"""The bytes that a settings file had before `cl init`, for `cl uninstall` to put back."""

from __future__ import annotations

import hashlib
import os
from dataclasses import replace

from context_lifecycle.io.file_edit import Change
from context_lifecycle.io.files import read_state, remove, write_state
from context_lifecycle.store.paths import UserPaths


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
    """The uninstalling edit, made exact if the file is still as it was installed."""
    known = read_state(_file(change.path))
    is_untouched = change.is_needed and known.get("installed") == change.before
    return replace(change, after=known["original"]) if known and is_untouched else change


def forget(path: str) -> None:
    remove(_file(path))
