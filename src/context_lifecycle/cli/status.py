"""`cl status`."""

from __future__ import annotations

from context_lifecycle.changes.store import store_bytes
from context_lifecycle.cli.current import SessionFlag, current_session
from context_lifecycle.cli.output import JsonFlag, emit_json
from context_lifecycle.journal.related_sessions import Descent
from context_lifecycle.journal.standing import Standing
from context_lifecycle.memory.learning import distilling_status
from context_lifecycle.views.conclusion import conclusion_of
from context_lifecycle.views.documented import past_of
from context_lifecycle.views.status import status_of
from context_lifecycle.views.workers import worker_tree


def command(session: SessionFlag = None, as_json: JsonFlag = False) -> None:
    """Show how the work stands, what it cost, what is left of its lease, and its workers."""
    current = current_session(session)
    standing, descent = Standing.of(current), Descent(current.paths.anchor)
    status, workers = status_of(current, descent), worker_tree(standing, descent)
    verdict = conclusion_of(standing)
    status["distill"] = distilling_status(current)
    status["snapshot_bytes"] = store_bytes(current.paths.anchor)
    if as_json:
        more = {"verdict": verdict.as_json(), "run": past_of(current.paths).run or verdict.run}
        emit_json({**status, **more, "workers": [worker.as_json() for worker in workers]})
    else:
        from context_lifecycle.views.status_text import print_status  # JSON has no use for Rich

        print_status(standing, status, verdict, workers)
