"""The presets and hook settings that come with `cl`."""

from __future__ import annotations

from pathlib import Path

_PACKAGE = Path(__file__).parent
# The wheel carries copies; an editable install reads the checkout's own.
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent.parent

ADAPTERS = _ROOT / "adapters"
PRESETS = _ROOT / "presets"
