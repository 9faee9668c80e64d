"""The anchor that a command means."""

from __future__ import annotations

import os

from context_lifecycle.config.anchor import (
    anchor_from_env,
    configured_anchor,
    runs_anchor,
    users_anchor,
)
from context_lifecycle.config.manifest_names import anchor_at, is_path, lookup, registered
from context_lifecycle.config.paths import (
    UserPaths,
    config_candidates,
    config_file,
    make_tmp_dir,
    own_context_dir,
    preset_config_file,
)
from context_lifecycle.errors import AnchorMissing
from context_lifecycle.io.files import write_atomic


def resolve_anchor(manifest: str | None = None) -> str:
    """Finds the anchor for a MANIFEST argument: a directory, a config file, a name, or nothing."""
    if manifest:
        is_local = is_path(manifest) or (os.path.exists(manifest) and manifest not in registered())
        return anchor_at(manifest) if is_local else lookup(manifest)
    cwd = os.getcwd()
    anchor = anchor_from_env(os.environ) or configured_anchor(cwd)
    if anchor := anchor or _registered_governor(cwd) or users_anchor(cwd) or runs_anchor(cwd):
        return anchor
    fix = "run `cl init` there."
    if os.path.lexists(UserPaths(os.environ).config_file):
        fix = f"go into a Git repository, where your own config applies, or {fix}"
    raise AnchorMissing(f"No .context/config.yaml is at or above {cwd}.", fix)


def use_default_preset(anchor: str) -> None:
    """Gives an anchor with no config the default preset, and makes no `.context/` for it."""
    from context_lifecycle.presets import preset_text

    if not config_file(anchor):
        has_own = os.path.isdir(own_context_dir(anchor))  # whose sessions have to stay in sight
        path = config_candidates(anchor)[0] if has_own else preset_config_file(anchor)
        write_atomic(path, preset_text("default"))
    make_tmp_dir(anchor)


def _registered_governor(folder: str) -> str | None:
    if not registered():
        return None
    from context_lifecycle.config.governing import sole_governor  # it loads Pydantic

    return sole_governor(folder)
