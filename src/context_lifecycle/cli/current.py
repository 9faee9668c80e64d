"""Which anchor and which session a command means."""

from __future__ import annotations

import os
from typing import Annotated, Any

import typer

from context_lifecycle.cli.output import emit_json, note
from context_lifecycle.config.exports import export_lines
from context_lifecycle.config.manifests import resolve_anchor
from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.errors import SessionNotStarted
from context_lifecycle.hosts.registry import conversation_id
from context_lifecycle.session import directory
from context_lifecycle.session.bindings import session_for_host
from context_lifecycle.session.state import Session

SessionFlag = Annotated[
    str | None, typer.Option("--session", metavar="ID", help="Default: the current session.")
]
ManifestArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="MANIFEST",
        help="A directory, its config file or a registered name. Default: the nearest anchor.",
    ),
]


def current_paths(session_id: str | None = None, *, may_begin: bool = False) -> SessionPaths:
    """An agent never falls into someone else's session: `may_begin` gives it one of its own."""
    anchor = resolve_anchor()
    if named := directory.named_session(anchor, os.environ, session_id):
        return named
    if host_id := conversation_id(os.environ):
        if may_begin:
            return session_for_host(anchor, host_id)
        raise SessionNotStarted(
            "This agent has no session, so its hooks have not run.",
            "name a session with --session ID, or ask the user to run `cl doctor`.",
        )
    paths, remark = directory.implied_session(anchor)
    if remark:
        note(remark)
    return paths


def current_session(session_id: str | None = None, *, may_begin: bool = False) -> Session:
    return Session(current_paths(session_id, may_begin=may_begin)).read()


def announce(paths: SessionPaths, as_json: bool, **more: Any) -> None:
    """Print a session that was just opened: `export` lines for `eval`, or JSON."""
    if as_json:
        names = {"session_id": paths.session_id, "manifest_name": os.path.basename(paths.anchor)}
        emit_json({"anchor": paths.anchor, **names, **more})
    else:
        print(export_lines(paths))
