"""The configs that `cl init` starts from."""

from __future__ import annotations

import difflib
from pathlib import Path

from context_lifecycle.errors import UsageError

_PACKAGE = Path(__file__).parent
# The wheel carries copies; an editable install reads the checkout's own.
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent.parent

ADAPTERS = _ROOT / "adapters"
PRESETS = _ROOT / "presets"


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


def preset_text(name: str, profile: str = "standard") -> str:
    """A profile's blocks are appended: no preset sets them, and `standard` is the defaults."""
    names = preset_names()
    if name not in names:
        near = difflib.get_close_matches(name, names, n=1) or names
        raise UsageError(f"No preset is named {name}.", f"use {' or '.join(near)}.")
    files = [f"{name}.yaml", *([] if profile == "standard" else [f"profiles/{profile}.yaml"])]
    return "\n".join((PRESETS / file).read_text(encoding="utf-8") for file in files)


def preset_purpose(name: str) -> str:
    return preset_text(name).partition("\n")[0].removeprefix("# ")
