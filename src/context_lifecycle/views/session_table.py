"""`cl session list` for a person."""

from __future__ import annotations

from typing import Any

from rich.cells import cell_len
from rich.text import Text

from context_lifecycle.secrets import redact
from context_lifecycle.session.standing import Standing
from context_lifecycle.session.state import Session
from context_lifecycle.text import one_line
from context_lifecycle.views.gauges import duration, standing_gauges
from context_lifecycle.views.status_text import STATE_STYLES
from context_lifecycle.views.terminal import open_console

_DROPPED_FIRST = ("TOKENS", "CALLS", "COST", "ACTIVE", "NOTE")
_LEAST_TASK_WIDTH = 12


def print_sessions(sessions: list[tuple[Session, dict[str, Any]]]) -> None:
    """A narrow terminal loses columns, and never part of an id: ids get copied."""
    console, rows = open_console(), [_cells(*pair) for pair in sessions]
    widths = {
        name: max(len(name), *(cell_len(row[name].plain) for row in rows)) + 2
        for name in rows[0]
        if name != "TASK" and any(row[name] for row in rows)
    }
    for name in _DROPPED_FIRST:
        if sum(widths.values()) + _LEAST_TASK_WIDTH > console.width:
            widths.pop(name, None)
    room = console.width - sum(widths.values())
    for row in ({name: Text(name, "dim") for name in rows[0]}, *rows):
        line = Text()
        for name, width in widths.items():
            line += row[name] + " " * (width - row[name].cell_len)
        if room >= _LEAST_TASK_WIDTH:
            row["TASK"].truncate(
                room, overflow="crop" if console.options.ascii_only else "ellipsis"
            )
            line += row["TASK"]
        line.rstrip()
        console.print(line, soft_wrap=True)


def _cells(session: Session, status: dict[str, Any]) -> dict[str, Text]:
    standing = Standing.of(session)
    figures = {
        gauge.budget.name: gauge.spell_used(short=True, unknown="?")
        for gauge in standing_gauges(standing).values()
    }
    active = standing.last_active
    notes = {
        "problem": status["problems"],
        "resumed": status["resumed_as"],
        "done": status["done"],
        "running": status["client"] == "running",
        "blocked": standing.phase == "blocked",
        "archived": status["archived"],
        "no journal": not standing.has_journal,
        "interrupted": standing.was_interrupted,
        "worker": status["issuers"],
        "idle": status["client"] == "idle",
    }
    return {
        "SESSION": Text(status["session_id"]),
        "STATE": Text(status["state"].replace("_", "-"), STATE_STYLES[status["state"]]),
        "NOTE": Text(next((note for note, holds in notes.items() if holds), "")),
        "ACTIVE": Text(
            f"{duration(max(0, session.now - active)).split()[0]} ago" if active else ""
        ),
        "CALLS": Text(figures["tool_calls"]),
        "TOKENS": Text(figures["tokens"]),
        "COST": Text(figures["usd"]),
        "TASK": Text(one_line(redact((status["task"] or status["summary"])[:4_000]), 100)),
    }
