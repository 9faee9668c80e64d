"""An anchor's sessions, and which of them a command means."""

from __future__ import annotations

import os
from collections.abc import Mapping

from context_lifecycle.config.paths import (
    AnchorPaths,
    SessionPaths,
    check_id,
    is_safe_id,
    pruned_dir,
    session_ids,
    yaml_files,
)
from context_lifecycle.errors import CLError, SessionNotStarted
from context_lifecycle.hosts import registry
from context_lifecycle.io.files import read_bytes
from context_lifecycle.io.processes import identify
from context_lifecycle.session.bindings import (
    bound_session,
    existing_session,
    exported_session_id,
    in_agent_shell,
)
from context_lifecycle.session.lineage import SessionIndex
from context_lifecycle.session.standing import Standing
from context_lifecycle.session.state import Session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.models.handoff import WorkerHandoff


def list_sessions(anchor: str) -> list[Standing]:
    """Lists the sessions, the most recently active first."""
    found = (Standing(SessionPaths(anchor, name)) for name in session_ids(anchor))
    real = (entry for entry in found if entry.totals or os.path.isdir(entry.paths.root))
    return sorted(real, key=lambda entry: entry.order, reverse=True)


def successors(anchor: str, session_id: str) -> list[str]:
    """Lists the sessions that resumed this one: more than one is a fork between clones."""
    return SessionIndex(anchor).successors(session_id)


def find_handoff(anchor: str, handoff_id: str) -> tuple[SessionPaths, WorkerHandoff]:
    """Finds a handoff by its id, its file's name, or the id of the session that it binds."""
    from context_lifecycle.config import documents
    from context_lifecycle.models.handoff import WorkerHandoff

    check_id(handoff_id, "handoff id")
    for session_id in session_ids(anchor, "sessions", "archived"):
        paths = SessionPaths(anchor, session_id)
        if session_id == handoff_id and (newest := documents.newest_handoff(paths)):
            return paths, newest[1]
        for path in yaml_files(paths.handoffs):
            stem = os.path.basename(path).rpartition(".")[0]
            if handoff_id in (stem, documents.ordering_fields(path).get("handoff_id")):
                return paths, documents.load(path, WorkerHandoff, anchor)
    raise CLError(f"No handoff is named {handoff_id}.", "see `cl handoff list`.")


def resumable(anchor: str, *, with_work: bool = False) -> SessionPaths | None:
    """Finds the latest unfinished session with no client running, preferring one that did work.

    `with_work` is for telling of unfinished work unasked, so it passes over mere conversations.
    """
    from context_lifecycle.config import documents

    listings = list_sessions(anchor)
    resumed = {entry.resumed_from for entry in listings}
    resumed |= {
        documents.ordering_fields(p).get("resumed_from", "") for p in yaml_files(pruned_dir(anchor))
    }
    free = [e for e in listings if e.paths.session_id not in resumed and not e.has_running_client]
    for entry in free:
        if not entry.has_work or (with_work and entry.is_mere_conversation):
            continue
        if not (entry.was_left_done or entry.is_done):
            return entry.paths
    unused = (e.paths for e in free if not e.has_work and os.path.isdir(e.paths.root))
    return None if with_work else next(unused, None)


def named_session(
    anchor: str, env: Mapping[str, str], session_id: str | None = None
) -> SessionPaths | None:
    """Finds the session that a flag, the environment or the host's own id names."""
    if session_id is not None:
        return existing_session(anchor, session_id, "The command")
    if from_env := exported_session_id(env):
        return existing_session(anchor, from_env, "CL_SESSION_ID")
    conversation = registry.conversation_id(env)
    bound = bound_session(anchor, conversation) if conversation else None
    if bound or not in_agent_shell(env):
        return bound
    return _session_of_parent_client(anchor, env)


def _session_of_parent_client(anchor: str, env: Mapping[str, str]) -> SessionPaths | None:
    """Finds the session of the client above us, for a shell that is told no conversation's id."""
    import psutil  # `cl status` mostly does without it

    for parent in psutil.Process().parents():
        named = read_bytes(f"{AnchorPaths(anchor).clients}/{parent.pid}") or b""
        if is_safe_id(session_id := named.decode(errors="replace")):
            session = Session(SessionPaths(anchor, session_id)).read()
            is_same_process = session.totals.client == identify(parent.pid)
            if is_same_process and env.get(
                registry.host_for(session.totals.runtime).agent_variable
            ):
                return session.paths
    return None


def implied_session(anchor: str) -> tuple[SessionPaths, str]:
    """Returns the only live session, else the latest idle one with a remark that says so."""
    listings = list_sessions(anchor)
    live = [entry.paths for entry in listings if entry.is_live]
    if len(live) > 1:
        choices = "".join(f"\n  {paths.session_id}" for paths in live)
        raise CLError(f"Several sessions are live:{choices}", "choose one with --session ID.")
    if live:
        return live[0], ""
    if not listings:
        raise SessionNotStarted(
            f"{anchor} has no session yet.",
            "start your agent there, or run `eval $(cl session start)`.",
        )
    latest = min(listings, key=lambda entry: entry.is_waiting_worker).paths
    return latest, f"No session is live; using the latest idle one, {latest.session_id}."
