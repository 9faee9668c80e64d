"""Time that does not go back when the machine's clock does."""

from __future__ import annotations

# The kernel stamps a file with the time of its last tick, so a file's times lag by up to this.
TICK_SECONDS = 0.011
