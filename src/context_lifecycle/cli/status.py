"""`cl status`."""

from __future__ import annotations

from dataclasses import asdict

from context_lifecycle.cli.current import SessionFlag, current_session
from context_lifecycle.cli.output import JsonFlag, emit_json
from context_lifecycle.memory.distill.backlog import backlog
from context_lifecycle.views.status import status_of
from context_lifecycle.views.status_text import print_status
from context_lifecycle.views.terminal import open_console
from context_lifecycle.views.workers import worker_tree


def command(session: SessionFlag = None, as_json: JsonFlag = False) -> None:
    """Show a session's state, what is left of its lease, and its workers."""
    current = current_session(session)
    status, workers = status_of(current), worker_tree(current)
    status["distill"] = backlog(current)
    if as_json:
        emit_json({**status, "workers": [asdict(worker) for worker in workers]})
    else:
        print_status(open_console(), current, status, workers)
