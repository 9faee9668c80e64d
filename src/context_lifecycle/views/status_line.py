"""One line for a client's status line. It runs after every message, so it imports little."""

from __future__ import annotations

import json
import os
import sys

from context_lifecycle.config.anchor import find_anchor
from context_lifecycle.errors import CLError
from context_lifecycle.session.bindings import bound_session, existing_session, exported_session_id
from context_lifecycle.session.state import Session
from context_lifecycle.text import clip, one_line
from context_lifecycle.views.gauges import Gauge, gauges_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from context_lifecycle.config.paths import SessionPaths

_SEPARATOR = " | "


def print_status_line() -> None:
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    print(status_line()["line"])


def status_line(session_id: str | None = None) -> dict[str, Any]:
    """A fault is shown in the line, since the client shows nothing of a command that fails."""
    columns = os.environ.get("COLUMNS", "")
    width = max(2, int(columns)) if columns.isdecimal() else 200
    try:
        paths = _find_session(session_id)
        if not paths:
            return {"session_id": None, "line": clip("cl: no session", width)}
        session = Session(paths).read()
    except (CLError, OSError) as error:
        return {"session_id": None, "line": one_line(f"cl: {error}", width)}
    return {"session_id": paths.session_id, "line": _line(session, width)}


def _find_session(session_id: str | None) -> SessionPaths | None:
    """Finds the client's own session, or without a payload the current one."""
    payload = {} if session_id else _payload()
    workspace = payload.get("workspace")
    folders = [workspace.get("project_dir")] if isinstance(workspace, dict) else []
    folders += [payload.get("cwd"), "."]
    anchors = (find_anchor(f, os.environ) for f in folders if isinstance(f, str) and f)
    anchor = next(filter(None, anchors), None)
    if not anchor:
        return None
    if named := session_id or exported_session_id(os.environ):
        return existing_session(anchor, named, "--session" if session_id else "CL_SESSION_ID")
    if payload.get("session_id"):
        return bound_session(anchor, str(payload["session_id"]))
    from context_lifecycle.session import directory

    return directory.named_session(anchor, os.environ) or directory.implied_session(anchor)[0]


def _payload() -> dict[str, Any]:
    try:
        payload = json.loads(sys.stdin.buffer.read()) if sys.stdin and not os.isatty(0) else {}
    except (ValueError, RecursionError):
        return {}
    return payload if isinstance(payload, dict) else {}


def _line(session: Session, width: int) -> str:
    """When it does not fit, the budgets that are furthest from their limits go first."""
    state, totals = session.state.replace("_", "-"), session.totals
    if session.policy.problem:
        state = "blocked: see `cl check`"
    elif session.policy.guard.mode == "observe":
        state += " (observe)"
    shown = [
        gauge
        for gauge in gauges_of(session, totals.at if totals.closed else session.now).values()
        if gauge.used or (gauge.limit is not None and gauge.budget.rule)
    ]
    shown.sort(key=lambda gauge: gauge.budget.unit != "dollar")  # what people look for first
    while len(line := _SEPARATOR.join([f"cl {state}", *map(_figures, shown)])) > width and shown:
        shown.remove(min(shown, key=lambda gauge: gauge.share or 0))
    return clip(line, width)


def _figures(gauge: Gauge) -> str:
    used = gauge.spell_used(short=True, unknown="?")
    limit = "" if gauge.limit is None else f"/{gauge.spell(gauge.limit, short=True)}"
    return f"{gauge.label} {used}{limit}{'' if gauge.level == 'fine' else '!'}"
