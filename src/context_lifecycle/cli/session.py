"""`cl session`."""

from __future__ import annotations

import os
import shlex
from typing import Annotated

import typer

from context_lifecycle.checkpoint import latest
from context_lifecycle.cli import session_list, session_prune
from context_lifecycle.cli.current import (
    ManifestArgument,
    SessionFlag,
    announce,
    current_paths,
)
from context_lifecycle.cli.lease_options import with_lease
from context_lifecycle.cli.output import JsonFlag, note, report
from context_lifecycle.errors import CLError, UsageError
from context_lifecycle.hosts.installer import wired_runtimes
from context_lifecycle.journal.session import Session
from context_lifecycle.lease import lifecycle, opening
from context_lifecycle.lease.cautions import cautions
from context_lifecycle.lease.requests import LeaseRequest
from context_lifecycle.store.anchor import nearest_anchor
from context_lifecycle.store.documents import load_config
from context_lifecycle.store.exports import session_variables, shell_variables, unset_line
from context_lifecycle.store.manifests import resolve_anchor

app = typer.Typer(help="Start, resume, list and end sessions.")
app.command("list")(session_list.command)
app.command()(session_prune.prune)

IdArgument = Annotated[str | None, typer.Argument(metavar="ID", help="A session's id.")]
ShellFlag = Annotated[bool, typer.Option("--shell", help="Open a shell inside the session.")]
CleanFlag = Annotated[
    bool, typer.Option("--require-clean", help="Refuse if Git shows uncommitted changes.")
]


@app.command()
@with_lease
def start(
    lease: LeaseRequest,
    manifest: ManifestArgument = None,
    as_json: JsonFlag = False,
    shell: ShellFlag = False,
    require_clean: CleanFlag = False,
) -> None:
    """Start a session under a lease: `eval $(cl session start --minutes 30)`."""
    anchor = resolve_anchor(manifest)
    around = nearest_anchor(anchor)
    if (lease.allow or lease.forbid) and around not in (None, anchor):
        raise UsageError(
            f"{manifest} would become an anchor of its own, inside {around}.",
            "give each path its own --allow or --forbid.",
        )
    _check_before_opening(anchor, as_json and shell, require_clean)
    _enter(opening.start(anchor, lease), as_json, shell)


@app.command()
@with_lease
def resume(
    lease: LeaseRequest,
    session_id: IdArgument = None,
    session: SessionFlag = None,
    as_json: JsonFlag = False,
    shell: ShellFlag = False,
    require_clean: CleanFlag = False,
) -> None:
    """Continue a session's work under a fresh lease: `eval $(cl session resume)`."""
    anchor = resolve_anchor()
    _check_before_opening(anchor, as_json and shell, require_clean)
    old = opening.session_to_resume(anchor, session if session_id is None else session_id)
    new = opening.resume(old, lease)
    relaunch = _relaunch_command(new)
    if not as_json:
        note(f"Resumed {old.paths.session_id} as {new.paths.session_id}.")
    if relaunch and not as_json:
        note(f"Relaunch with: {relaunch}")
    _enter(new, as_json, shell, resumed_from=old.paths.session_id, relaunch_command=relaunch)


def _check_before_opening(anchor: str, flags_clash: bool, require_clean: bool) -> None:
    if flags_clash:
        raise CLError("--json and --shell cannot be combined.", "drop one of them.")
    if require_clean:
        opening.require_clean(anchor)


def _relaunch_command(session: Session) -> str:
    checkpoint = latest.latest_checkpoint(session)
    if checkpoint and (saved := checkpoint.relaunch_metadata).relaunch_command:
        return f"{saved.relaunch_command} {shlex.join(saved.relaunch_args)}".strip()
    return load_config(session.paths.anchor).loop.relaunch_command


def _enter(session: Session, as_json: bool, shell: bool, **more: str) -> None:
    paths = session.paths
    for caution in cautions(session):
        note(caution)
    if not as_json and not wired_runtimes(paths.anchor):
        note("No hooks are set up here, so nothing enforces this lease yet. Run `cl init`.")
    if not shell:
        announce(paths, as_json, **more)
        return
    program = os.environ.get("SHELL") or "/bin/bash"
    note(f"This shell is in session {paths.session_id}. Leave it with `exit`.")
    os.execvpe(program, [program], os.environ | shell_variables(paths))


@app.command()
def show(session: SessionFlag = None, as_json: JsonFlag = False) -> None:
    """Print the current anchor and session id."""
    paths = current_paths(session)
    lines = (f"{name}={value}" for name, value in session_variables(paths).items())
    report({"anchor": paths.anchor, "session_id": paths.session_id}, "\n".join(lines), as_json)


@app.command()
def end(
    session_id: IdArgument = None,
    session: SessionFlag = None,
    archive: Annotated[bool, typer.Option(help="Move it to .context/archived/.")] = True,
    as_json: JsonFlag = False,
) -> None:
    """Close a session; it can still be resumed: `eval $(cl session end)`."""
    named, ended = session if session_id is None else session_id, None
    try:
        paths = current_paths(named)
    except CLError as error:
        if named is not None:
            raise
        note(f"No session was ended. {error}")  # the shell must get its `unset` all the same
    else:
        lifecycle.end(Session(paths), archive=archive)
        ended = paths.session_id
    report({"session_id": ended}, unset_line(), as_json)
