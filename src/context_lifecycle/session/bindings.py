"""Which session each host's conversation belongs to."""

from __future__ import annotations

import os
import time

from context_lifecycle.config.anchor import is_kept_outside
from context_lifecycle.config.paths import (
    AnchorPaths,
    SessionPaths,
    file_name,
    git_state_dir,
    is_safe_id,
    make_tmp_dir,
    new_id,
)
from context_lifecycle.errors import SessionNotStarted
from context_lifecycle.hosts.registry import client_hosts
from context_lifecycle.io.files import Lock, read_bytes, write_atomic
from context_lifecycle.session.state import open_journal, write_record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping


def in_agent_shell(env: Mapping[str, str]) -> bool:
    marks = (name for host in client_hosts() for name in (host.agent_variable, host.id_variable))
    return any(env.get(name) for name in ("CL_BRIEF_FILE", *marks))


def exported_session_id(env: Mapping[str, str]) -> str:
    return env.get("CL_SESSION_ID", "").strip()


def existing_session(anchor: str, session_id: str, named_by: str) -> SessionPaths:
    paths = SessionPaths(anchor, session_id)
    if not paths.exists():
        from context_lifecycle.config.binding_documents import restore_spares

        restore_spares(paths)
    if not paths.exists():
        raise SessionNotStarted(
            f"{named_by} names {session_id}, but {anchor} has no such session.",
            "see `cl session list`, or start one with `eval $(cl session start)`.",
        )
    return paths


def binding_files(anchor: str, host_id: str) -> list[str]:
    """A copy lies in the Git directory, so that deleting `tmp/` is not a way to a fresh lease."""
    name = file_name(host_id)
    in_git = "" if is_kept_outside(anchor) else git_state_dir(anchor)
    spare = [f"{in_git}/hosts/{name}"] if in_git else []
    return [f"{AnchorPaths(anchor).bindings}/{name}", *spare]


def bound_session(anchor: str, host_id: str) -> SessionPaths | None:
    for path in binding_files(anchor, host_id):
        session_id = (read_bytes(path) or b"").decode(errors="replace")
        if is_safe_id(session_id):
            return SessionPaths(anchor, session_id)
    return None


def bind(paths: SessionPaths, host_id: str) -> None:
    make_tmp_dir(paths.anchor)
    own, *spares = binding_files(paths.anchor, host_id)
    for spare in spares:
        try:
            write_atomic(spare, paths.session_id, sync=False)
        except OSError:
            pass  # a read-only Git directory costs only the spare
    write_atomic(own, paths.session_id, sync=False)


def session_for_host(anchor: str, host_id: str) -> SessionPaths:
    """Returns the host's own session, made on first sight. It lives in `tmp/` until it works."""
    paths = bound_session(anchor, host_id)
    if paths and os.path.exists(paths.journal):
        return paths
    with Lock(AnchorPaths(anchor).bindings_lock):
        paths, now = bound_session(anchor, host_id), time.time()
        if paths is None:
            paths = SessionPaths(anchor, new_id("s", now))
            open_journal(paths, now)
        if not os.path.exists(paths.record):
            write_record(paths.kept("session"), paths.session_id, now)
        bind(paths, host_id)
    return paths
