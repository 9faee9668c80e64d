"""`cl brief`."""

from __future__ import annotations

from typing import Annotated

import typer

from context_lifecycle.cli.current import SessionFlag, current_session
from context_lifecycle.cli.output import JsonFlag, report
from context_lifecycle.lifecycle.brief import build_brief


def command(
    full: Annotated[bool, typer.Option("--full", help="Leave nothing out.")] = False,
    session: SessionFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Print what a fresh context is told."""
    current = current_session(session)
    brief = build_brief(current, full=full)
    report({"session_id": current.paths.session_id, "brief": brief}, brief, as_json)
