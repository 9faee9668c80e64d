"""`cl status`. In its bare form it runs before Typer loads, which would double its time."""

from __future__ import annotations

import json
import os
import sys

from context_lifecycle.changes.snapshot_log import store_bytes
from context_lifecycle.config.anchor import find_anchor
from context_lifecycle.hosts.registry import conversation_id
from context_lifecycle.memory.learning import distilling_status
from context_lifecycle.session import directory
from context_lifecycle.session.lineage import SessionIndex
from context_lifecycle.session.standing import Standing
from context_lifecycle.session.state import Session
from context_lifecycle.views.conclusion import conclusion_of
from context_lifecycle.views.document_facts import earlier_work_of
from context_lifecycle.views.status import status_of
from context_lifecycle.views.workers import worker_tree


def show_status(session: Session, *, as_json: bool) -> None:
    standing, index = Standing.of(session), SessionIndex(session.paths.anchor)
    status, workers = status_of(session, index), worker_tree(standing, index)
    verdict = conclusion_of(standing)
    status["distill"] = distilling_status(session)
    status["snapshot_bytes"] = store_bytes(session.paths.anchor)
    if as_json:
        more = {
            "verdict": verdict.as_json(),
            "run": earlier_work_of(session.paths).run or verdict.run,
        }
        print(json.dumps(status | more | {"workers": [worker.as_json() for worker in workers]}))
    else:
        from context_lifecycle.views.status_text import print_status  # JSON has no use for Rich

        print_status(standing, status, verdict, workers)


def show_bare_status(*, as_json: bool) -> bool:
    """False if anything is amiss: the full command then meets it again, and says what it is."""
    try:
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        anchor = find_anchor(os.getcwd(), os.environ)
        named = directory.named_session(anchor, os.environ) if anchor else None
        if not anchor or (not named and conversation_id(os.environ)):
            return False
        paths, remark = (named, "") if named else directory.implied_session(anchor)
        if remark:
            print(remark, file=sys.stderr)
        show_status(Session(paths).read(), as_json=as_json)
        sys.stdout.flush()
    except Exception:
        return False
    return True
