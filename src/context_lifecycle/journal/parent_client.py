"""The session of the client above this process, for a shell that is told no conversation's id."""

from __future__ import annotations

from collections.abc import Mapping

import psutil

from context_lifecycle.hosts.registry import record
from context_lifecycle.io.files import read_bytes
from context_lifecycle.io.processes import identify
from context_lifecycle.journal.session import Session
from context_lifecycle.store.paths import AnchorPaths, SessionPaths, is_safe_id


def session_of_parent_client(anchor: str, env: Mapping[str, str]) -> SessionPaths | None:
    for parent in psutil.Process().parents():
        named = read_bytes(f"{AnchorPaths(anchor).clients}/{parent.pid}") or b""
        if is_safe_id(session_id := named.decode(errors="replace")):
            session = Session(SessionPaths(anchor, session_id)).read()
            is_same_process = session.totals.client == identify(parent.pid)
            if is_same_process and env.get(record(session.totals.runtime).agent_variable):
                return session.paths
    return None
