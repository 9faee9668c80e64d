"""Where the output goes: how wide it is, and whether it takes colour."""

from __future__ import annotations

import os
import sys

from rich.console import Console

_UNBOUNDED = 10_000  # a pipe gets whole lines


def open_console() -> Console:
    """Markup is off, since most of what is printed was written by an agent."""
    is_terminal = sys.stdout.isatty()
    is_bounded = is_terminal or os.environ.get("COLUMNS", "").isdigit()
    return Console(
        color_system="auto" if is_terminal and not os.environ.get("NO_COLOR") else None,
        width=None if is_bounded else _UNBOUNDED,
        markup=False,
        emoji=False,
        highlight=False,
    )


def is_bounded(console: Console) -> bool:
    return console.width != _UNBOUNDED
