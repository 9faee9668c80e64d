"""A run's cycles, one row for each, in the same words for the terminal and the page."""

from __future__ import annotations

from datetime import datetime
from typing import Any

from context_lifecycle.secrets import redact
from context_lifecycle.text import count, one_line
from context_lifecycle.views.cost import Cost
from context_lifecycle.views.document_facts import Run
from context_lifecycle.views.gauges import duration

_SUMMARY_CHARACTERS = 120
_WAITED_FOR = {"usage-limit": "a usage limit"}


def seconds_between(start: str, end: str) -> float | None:
    try:
        return max(0, (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds())
    except (ValueError, TypeError):
        return None


def cycle_rows(run: Run) -> list[dict[str, str]]:
    """A column that is empty in every row is left out."""
    rows = [_cells(cycle, run) for cycle in run["cycles"]]
    return [{name: row[name] for name in row if any(r[name] for r in rows)} for row in rows]


def cycle_cost(cycle: dict[str, Any], run: Run) -> Cost:
    return Cost(usd=cycle["usd"], tokens=cycle["tokens"], is_estimate=run["is_estimate"])


def _cells(cycle: dict[str, Any], run: Run) -> dict[str, str]:
    cost = cycle_cost(cycle, run)
    seconds = seconds_between(cycle["started_at"], cycle["ended_at"])
    files = count(len(cycle["files"]) + cycle["unlisted_files"], "file")
    work = f"{files} {'kept' if cycle['kept'] else 'undone'}" if cycle["files"] else "no change"
    return {
        "cycle": str(cycle["number"]),
        "ended": cycle["ended"] or "unfinished",
        "work": work if cycle["ended"] else "",
        "gate": cycle["gate"] or "",
        "validation": cycle["validation"] or "",
        "time": "" if seconds is None else duration(seconds),
        "tokens": cost.in_tokens if cycle["ended"] else "",
        "cost": cost.in_dollars if cycle["ended"] else "",
    }


def waits_of(cycle: dict[str, Any]) -> str:
    """Such as `Waited 2h 10m for a usage limit, 15s for the API.`"""
    seconds: dict[str, float] = {}
    for wait in cycle["waits"]:
        cause = _WAITED_FOR.get(wait["reason"], "the API")
        seconds[cause] = seconds.get(cause, 0) + (
            seconds_between(wait["started_at"], wait["until"]) or 0
        )
    waits = ", ".join(f"{duration(amount)} for {cause}" for cause, amount in seconds.items())
    return waits and f"Waited {waits}."


def cycle_lines(run: Run) -> list[str]:
    """Empty for a lone cycle of which the verdict says everything."""
    rows = cycle_rows(run)
    is_eventful = any(cycle["waits"] or not cycle["kept"] for cycle in run["cycles"])
    if not rows or (run["max_cycles"] == 1 and not is_eventful):
        return []
    widths = {name: max(len(name), *(len(row[name]) for row in rows)) for name in rows[0]}
    lines = ["  ".join(name.ljust(width) for name, width in widths.items()).rstrip()]
    for row, cycle in zip(rows, run["cycles"], strict=True):
        cells = [row[name].ljust(width) for name, width in widths.items()]
        summary = one_line(redact(cycle["summary"][:4_000]), _SUMMARY_CHARACTERS)
        lines.append("  ".join([*cells, f"{waits_of(cycle)} {summary}".strip()]).rstrip())
    return lines
