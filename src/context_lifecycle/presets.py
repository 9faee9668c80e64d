"""The configs that `cl init` starts from."""

from __future__ import annotations

import difflib

from context_lifecycle import shipped
from context_lifecycle.errors import UsageError


def preset_names() -> list[str]:
    return sorted(path.stem for path in shipped.PRESETS.glob("*.yaml"))


def preset_text(name: str, profile: str = "standard") -> str:
    """A profile's blocks are appended: no preset sets them, and `standard` is the defaults."""
    names = preset_names()
    if name not in names:
        near = difflib.get_close_matches(name, names, n=1) or names
        raise UsageError(f"No preset is named {name}.", f"use {' or '.join(near)}.")
    files = [f"{name}.yaml", *([] if profile == "standard" else [f"profiles/{profile}.yaml"])]
    return "\n".join((shipped.PRESETS / file).read_text(encoding="utf-8") for file in files)


def preset_purpose(name: str) -> str:
    return preset_text(name).partition("\n")[0].removeprefix("# ")
