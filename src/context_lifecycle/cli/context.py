"""`cl context`."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from context_lifecycle.cli.current import SessionFlag, current_paths
from context_lifecycle.cli.output import emit_json
from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.errors import UsageError
from context_lifecycle.lifecycle import context

context_app = typer.Typer(help="Load and save context from a runtime that has no hooks.")

Lineage = Annotated[str, typer.Option(metavar="ID", help="The piece of work.")]
JsonArgument = Annotated[
    str, typer.Option(metavar="JSON", help="An object, @FILE, or - for standard input.")
]


@context_app.command()
def hydrate(
    lineage: Lineage,
    work_item: JsonArgument = "{}",
    session: SessionFlag = None,
) -> None:
    """Print a lineage's capsule, the latest checkpoint and its handoff, as JSON."""
    item = _object(work_item, "--work-item")
    emit_json(context.hydrate_from(_session(session), lineage, item).to_dict(), indent=2)


@context_app.command()
def capture(lineage: Lineage, result: JsonArgument = "{}", session: SessionFlag = None) -> None:
    """Save a result as a capsule, a checkpoint or a handoff."""
    data = _object(result, "--result")
    context.capture_into(_session(session), lineage, data)


@context_app.command()
def peek(work_item: JsonArgument = "{}", session: SessionFlag = None) -> None:
    """Print a work item's capsule as JSON, or nothing if it has none."""
    item = _object(work_item, "--work-item")
    if (capsule := context.peek_at(_session(session), item)) is not None:
        emit_json(capsule, indent=2)


def _session(session_id: str | None) -> SessionPaths:
    exported = context.exported_session() if session_id is None else None
    return exported or current_paths(session_id)


def _object(argument: str, flag: str) -> dict[str, Any]:
    text = sys.stdin.buffer.read() if argument == "-" else os.fsencode(argument)
    if argument.startswith("@"):
        text = Path(argument[1:]).expanduser().read_bytes()
    fix = """write it like '{"key": "value"}', or give @FILE."""
    try:
        data = json.loads(text if text.strip() else "{}")
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{flag} is not valid JSON: {error}.", fix) from None
    if not isinstance(data, dict):
        raise UsageError(f"{flag} is not a JSON object.", fix)
    return data
