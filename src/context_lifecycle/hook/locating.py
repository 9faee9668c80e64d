"""Which anchor and which session an event belongs to."""

from __future__ import annotations

import os

from context_lifecycle.config.anchor import (
    anchor_from_env,
    is_kept_outside,
    nearest_anchor,
    users_anchor,
)
from context_lifecycle.config.paths import AnchorPaths, SessionPaths, is_safe_id
from context_lifecycle.errors import AnchorMissing
from context_lifecycle.hosts.events import GATES, Answer
from context_lifecycle.io.files import read_bytes
from context_lifecycle.session.bindings import (
    bind,
    bound_session,
    existing_session,
    exported_session_id,
    session_for_host,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.hosts.events import Event

_NAMELESS_HOST = "nameless"  # payloads without a `session_id` share one session


def host_key(event: Event) -> str:
    return event.host_id or _NAMELESS_HOST


def _starting_points(event: Event) -> list[str]:
    return list(filter(None, (event.project, event.launch_dir, event.cwd))) or [os.getcwd()]


def anchor_for(event: Event, installed_at: str) -> str | None:
    """A binding outlives a `cd`, and the config's disappearance too."""
    if event.is_in_daemon:
        from context_lifecycle.config.exports import disown_variables

        disown_variables(event.host_id)
    if named := anchor_from_env(os.environ):
        return named
    if installed_at and bound_session(installed_at, host_key(event)):
        return os.path.realpath(installed_at)
    starts = _starting_points(event)
    # Under the user's config, Git may since have checked out a branch that has one of its own.
    users = None if installed_at else users_anchor(starts[0])
    if users and is_kept_outside(users) and bound_session(users, host_key(event)):
        return users
    return next(filter(None, map(nearest_anchor, starts)), None)


def locate(event: Event, installed_at: str) -> SessionPaths | None:
    anchor = anchor_for(event, installed_at)
    named = exported_session_id(os.environ)
    if named and not anchor:
        problem = f"CL_SESSION_ID names {named}, but CL_ANCHOR is unset and no anchor is near."
        raise AnchorMissing(problem, "run `unset CL_SESSION_ID`, or set CL_ANCHOR.")
    if not anchor:
        return None
    if named:
        return existing_session(anchor, named, "CL_SESSION_ID")
    if event.name == "session_start" and event.source == "clear" and not event.is_in_daemon:
        earlier = (read_bytes(client_file(anchor, event)) or b"").decode(errors="replace")
        if event.client_pid and is_safe_id(earlier):
            bind(SessionPaths(anchor, earlier), host_key(event))
    return session_for_host(anchor, host_key(event))


def client_file(anchor: str, event: Event) -> str:
    """Names a client process's session, since `/clear` changes every id that the host gives.

    A daemon serves many terminals, so there it links nothing.
    """
    pid = event.client_pid if event.client_pid.isdigit() else "0"
    return f"{AnchorPaths(anchor).clients}/{pid}"


def config_gone(event: Event, installed_at: str) -> Answer:
    """With no anchor the hook is silent, unless it was installed for one that has gone."""
    was_here = installed_at and any(
        f"{os.path.realpath(folder)}/".startswith(f"{installed_at}/")
        for folder in _starting_points(event)
    )
    if not was_here or event.name not in ("session_start", *GATES):
        return Answer()
    return Answer(
        to_user=[
            f"ContextGuard: {installed_at}/.context/config.yaml is gone, so this session has no "
            "lease and no guards. Restore it, or run `cl init` or `cl uninstall`."
        ]
    )
