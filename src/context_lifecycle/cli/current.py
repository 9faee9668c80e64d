"""Gives a command the anchor, the run and the session that it means."""

from __future__ import annotations

import contextlib
import os
from typing import TYPE_CHECKING, Annotated, Any

import typer

from context_lifecycle.cli.output import emit_json, note
from context_lifecycle.config.exports import export_lines
from context_lifecycle.config.manifests import resolve_anchor
from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.errors import AnchorMissing, UsageError
from context_lifecycle.hosts.registry import conversation_id
from context_lifecycle.session import directory
from context_lifecycle.session.bindings import session_for_host
from context_lifecycle.session.state import Session
from context_lifecycle.workspace import choosing

if TYPE_CHECKING:
    from context_lifecycle.models.run import RunRecord

# `cli/app.py` adds `--run NAME` beside each `--session`, and passes it on as `cl/NAME`.
SessionFlag = Annotated[
    str | None, typer.Option("--session", metavar="ID", help="Default: the current session.")
]
RunArgument = Annotated[
    str | None, typer.Argument(metavar="[NAME]", help="The run. Default: the only open one.")
]
RunFlag = Annotated[str | None, typer.Option("--run", metavar="NAME", help="The run to act on.")]
ManifestArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="MANIFEST",
        help="A folder with a config, that config, or a registered name. Default: the nearest.",
    ),
]


def anchor_for(named: str | None) -> str:
    """Gives the anchor at hand, or outside a repository that of the run which is named."""
    try:
        return resolve_anchor()
    except AnchorMissing:
        if named and named.startswith(choosing.RUN_PREFIX):
            return choosing.run_named(None, named).anchor
        raise


def current_choice(named: str | None = None) -> choosing.Chosen:
    """Chooses for the commands that show work, and says which when none was named."""
    chosen = choosing.choose(anchor_for(named), os.environ, named)
    if chosen.remark:
        note(chosen.remark)
    return chosen


def current_run(name: str | None, flag: str | None = None, *, at_work: bool = False) -> RunRecord:
    """Chooses for the commands that act on one run. The record is read-only."""
    if name is not None and flag is not None:
        raise UsageError("The run is named twice.", "give NAME or --run NAME.")
    anchor = None
    with contextlib.suppress(AnchorMissing):  # outside a repository, any run can be named
        anchor = resolve_anchor()
    name = flag if name is None else name
    if anchor is None and name is None:
        raise UsageError("There is no run here.", "name one from `cl status --all`.")
    return choosing.choose_one_run(anchor, os.environ, name, at_work=at_work)


def current_paths(session_id: str | None = None, *, may_begin: bool = False) -> SessionPaths:
    """Chooses for the commands that act on a session, which prefer a live one to an ended run.

    An agent never falls into someone else's session: `may_begin` gives it one of its own.
    """
    anchor = resolve_anchor()
    if named := choosing.named_choice(anchor, os.environ, session_id):
        return named.session_paths
    if host_id := conversation_id(os.environ):
        if may_begin:
            return session_for_host(anchor, host_id)
        raise choosing.agent_has_no_session()
    paths, remark = directory.implied_session(anchor)
    if remark:
        note(remark)
    return paths


def current_session(session_id: str | None = None, *, may_begin: bool = False) -> Session:
    return Session(current_paths(session_id, may_begin=may_begin)).read()


def announce(paths: SessionPaths, as_json: bool, **more: Any) -> None:
    """Prints a session that was just opened: `export` lines for `eval`, or JSON."""
    if as_json:
        names = {"session_id": paths.session_id, "manifest_name": os.path.basename(paths.anchor)}
        emit_json({"anchor": paths.anchor, **names, **more})
    else:
        print(export_lines(paths))
