"""`cl session`."""

from __future__ import annotations

import os
import shlex
import time
from typing import Annotated, Any

import typer

from context_lifecycle.cli.current import (
    ManifestArgument,
    SessionFlag,
    announce,
    current_paths,
)
from context_lifecycle.cli.lease import with_lease
from context_lifecycle.cli.output import JsonFlag, emit_json, note, report
from context_lifecycle.config.anchor import nearest_anchor
from context_lifecycle.config.documents import load_config
from context_lifecycle.config.exports import session_variables, shell_variables, unset_line
from context_lifecycle.config.manifests import resolve_anchor
from context_lifecycle.config.paths import context_dir
from context_lifecycle.errors import AnchorPrerequisitesMissing, CLError, UsageError
from context_lifecycle.hosts.installer import wired_runtimes
from context_lifecycle.io.clock import DAY_SECONDS
from context_lifecycle.lifecycle import leases, opening, pruning, writing
from context_lifecycle.lifecycle.opening import cautions
from context_lifecycle.lifecycle.requests import LeaseRequest
from context_lifecycle.session.bindings import exported_session_id
from context_lifecycle.session.directory import list_sessions
from context_lifecycle.session.lineage import SessionIndex
from context_lifecycle.session.state import Session
from context_lifecycle.text import count, timestamp
from context_lifecycle.views.status import status_of

_SHOWN_SESSIONS = 50


IdArgument = Annotated[str | None, typer.Argument(metavar="ID", help="A session's id.")]
ShellFlag = Annotated[bool, typer.Option("--shell", help="Open a shell inside the session.")]
CleanFlag = Annotated[
    bool, typer.Option("--require-clean", help="Refuse if Git shows uncommitted changes.")
]


session_app = typer.Typer(help="Start, resume, list and end sessions.")


@session_app.command("list")
def list_all(
    manifest: ManifestArgument = None,
    every: Annotated[
        bool, typer.Option("--all", help=f"Not just the latest {_SHOWN_SESSIONS} in the table.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """List the sessions, the most recently active first."""
    anchor = resolve_anchor(manifest)
    listings, index, rows = list_sessions(anchor), SessionIndex(anchor), []
    for entry in listings[: None if every or as_json else _SHOWN_SESSIONS]:
        later = index.successors(entry.paths.session_id)
        status = status_of(entry.session, index) | {"resumed_as": later[-1] if later else ""}
        rows.append((entry.session, status))
    if as_json:
        emit_json([status for _, status in rows])
    elif not rows:
        note("No session yet. Start your agent here, or run `eval $(cl session start)`.")
    else:
        # Not at the top: `cl session start` has no use for Rich.
        from context_lifecycle.views.status_text import print_sessions

        print_sessions(rows)
        if earlier := len(listings) - len(rows):
            note(f"And {earlier:,} earlier; --all shows them.")


@session_app.command()
def prune(
    manifest: ManifestArgument = None,
    retain_days: Annotated[
        int, typer.Option(min=0, metavar="N", help="Keep sessions younger than this.")
    ] = 14,
    include_archived: Annotated[
        bool, typer.Option("--include-archived", help="Also those in .context/archived/.")
    ] = False,
    apply: Annotated[bool, typer.Option("--apply", help="Delete them.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """List old sessions that no unfinished work needs; --apply deletes them."""
    anchor = resolve_anchor(manifest)
    if not os.path.isdir(context_dir(anchor)):
        raise AnchorPrerequisitesMissing(f"{anchor} has no .context/.", "check the path.")
    cutoff = max(0, time.time() - retain_days * DAY_SECONDS)
    current = exported_session_id(os.environ)
    old = pruning.old_sessions(anchor, cutoff, include_archived=include_archived, current=current)
    going = [session for session in old if not session.kept_because]
    kept = [session for session in old if session.kept_because]
    for session in going if apply else ():
        pruning.remove_session(session.paths)
    data = {
        "mode": "apply" if apply else "dry-run",
        "cutoff": timestamp(cutoff)[:10],
        "files": sum(session.files for session in going),
        "bytes": sum(session.bytes for session in going),
        "sessions": [_row(session) for session in going],
        "kept": [_row(session) | {"reason": session.kept_because} for session in kept],
    }
    verb = "removed" if apply else "would remove"
    lines = [
        f"{data['mode']}: cutoff {data['cutoff']}, {count(len(going), 'session')}, {_size(going)}",
        *(f"  {verb} {session.paths.session_id}: {_size([session])}" for session in going),
        *(f"  kept {session.paths.session_id}: {session.kept_because}" for session in kept),
        *(["Nothing is deleted without --apply."] if going and not apply else []),
    ]
    report(data, "\n".join(lines), as_json)


def _row(session: pruning.OldSession) -> dict[str, Any]:
    return {"session_id": session.paths.session_id, "files": session.files, "bytes": session.bytes}


def _size(sessions: list[pruning.OldSession]) -> str:
    mebibytes = sum(session.bytes for session in sessions) / 2**20
    return f"{count(sum(session.files for session in sessions), 'file')}, {mebibytes:.2f} MiB"


@session_app.command()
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
            f"{manifest} would get a .context/ of its own, inside {around}.",
            "give each path its own --allow or --forbid.",
        )
    _check_before_opening(anchor, as_json and shell, require_clean)
    _enter(opening.start(anchor, lease), as_json, shell)


@session_app.command()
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
    checkpoint = writing.latest_checkpoint(session)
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


@session_app.command()
def show(session: SessionFlag = None, as_json: JsonFlag = False) -> None:
    """Print the session's id, and its anchor: the folder with its .context/."""
    paths = current_paths(session)
    lines = (f"{name}={value}" for name, value in session_variables(paths).items())
    report({"anchor": paths.anchor, "session_id": paths.session_id}, "\n".join(lines), as_json)


@session_app.command()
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
        leases.end(Session(paths), archive=archive)
        ended = paths.session_id
    report({"session_id": ended}, unset_line(), as_json)
