"""`cl status`."""

from __future__ import annotations

from context_lifecycle.cli.current import SessionFlag, current_session
from context_lifecycle.cli.output import JsonFlag
from context_lifecycle.views.status_command import show_status


def command(session: SessionFlag = None, as_json: JsonFlag = False) -> None:
    """Show how the work stands, what it cost, what is left of its lease, and its workers."""
    show_status(current_session(session), as_json=as_json)
