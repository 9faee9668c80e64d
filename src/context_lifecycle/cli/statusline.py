"""`cl statusline`. With no option, `__main__` runs it before Typer loads."""

from __future__ import annotations

from context_lifecycle.cli.current import SessionFlag
from context_lifecycle.cli.output import JsonFlag, report
from context_lifecycle.views.status_line import status_line


def command(session: SessionFlag = None, as_json: JsonFlag = False) -> None:
    """Print the lease in one line, for the client's status line: `cl init --statusline`."""
    shown = status_line(session)
    report(shown, shown["line"], as_json)
