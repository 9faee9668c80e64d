"""The anchor that a command means."""

from __future__ import annotations

import os

from context_lifecycle.config.anchor import anchor_from_env, configured_anchor, users_anchor
from context_lifecycle.config.manifest_names import anchor_at, is_path, lookup, registered
from context_lifecycle.config.paths import UserPaths
from context_lifecycle.errors import AnchorMissing


def resolve_anchor(manifest: str | None = None) -> str:
    """The anchor for a MANIFEST argument: a directory, a config file, a name, or nothing."""
    if manifest:
        is_local = is_path(manifest) or (os.path.exists(manifest) and manifest not in registered())
        return anchor_at(manifest) if is_local else lookup(manifest)
    cwd = os.getcwd()
    anchor = anchor_from_env(os.environ) or configured_anchor(cwd)
    if anchor := anchor or _registered_governor(cwd) or users_anchor(cwd):
        return anchor
    fix = "run `cl init` there."
    if os.path.lexists(UserPaths(os.environ).config_file):
        fix = f"go into a Git repository, where your own config binds, or {fix}"
    raise AnchorMissing(f"No .context/config.yaml is at or above {cwd}.", fix)


def _registered_governor(folder: str) -> str | None:
    if not registered():
        return None
    from context_lifecycle.config.governing import sole_governor  # it loads Pydantic

    return sole_governor(folder)
