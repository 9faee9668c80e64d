"""`cl status`."""

from __future__ import annotations

from context_lifecycle.cli.current import SessionFlag, current_session
from context_lifecycle.cli.output import JsonFlag, report
from context_lifecycle.session.status import status_of


def command(session: SessionFlag = None, as_json: JsonFlag = False) -> None:
    """Show a session's state and what is left of its lease."""
    status = status_of(current_session(session))
    lines = [f"{status['session_id']}: {status['state']}. {status['reason']}".strip()]
    for budget, used in status["usage"].items():
        lines.append(f"{budget}: {used} of {status['limits'][budget]}")
    report(status, "\n".join([*lines, *status["problems"]]), as_json)
