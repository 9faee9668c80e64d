"""A run's cycles for the report: each one's row, how its checks failed, and its diff."""

from __future__ import annotations

from typing import Any

from context_lifecycle.journal.session import Session
from context_lifecycle.views.cycle_table import cycle_rows, waits_of
from context_lifecycle.views.documented import Run


def describe_cycles(run: Run, session: Session) -> list[dict[str, Any]]:
    return [
        cycle | {"cells": cells, "waited": waits_of(cycle), "diff": None}
        for cycle, cells in zip(run["cycles"], cycle_rows(run), strict=True)
    ]
