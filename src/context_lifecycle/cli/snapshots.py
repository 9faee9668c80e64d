"""`cl snapshots`, and how it, `cl diff` and `cl undo` find their session and paths."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from context_lifecycle.changes import choosing, expiry
from context_lifecycle.changes.account import Account
from context_lifecycle.changes.snapshot_log import SnapshotLog
from context_lifecycle.changes.undo import require_snapshots
from context_lifecycle.cli.output import JsonFlag, emit_json, note, say
from context_lifecycle.config.manifests import resolve_anchor
from context_lifecycle.config.paths import SessionPaths, is_safe_id
from context_lifecycle.errors import AnchorMissing, Refused, SessionNotStarted
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.session.state import Session
from context_lifecycle.text import count, one_line, timestamp
from context_lifecycle.workspace.branch_state import commit_named
from context_lifecycle.workspace.choosing import Chosen, choose, named_choice, runs_at

ChangerFlag = Annotated[
    str | None,
    typer.Option("--session", metavar="ID", help="Default: the current one, else the latest work."),
]
PathArguments = Annotated[
    list[str] | None, typer.Argument(metavar="[PATH]...", help="Only these files or folders.")
]
CycleFlag = Annotated[
    int | None, typer.Option("--cycle", metavar="N", min=1, help="Only that cycle's changes.")
]


def command(session_id: ChangerFlag = None, as_json: JsonFlag = False) -> None:
    """List the points that `cl diff --since` and `cl undo --to` can go back to."""
    expiry.expire()
    try:
        session = changing_session(changing_work(session_id))
        require_snapshots(session)
        points = _points(Account(session))
    except Refused as error:
        note(error.problem)
        points = []
    if as_json:
        return emit_json({"snapshots": [p | {"at": timestamp(p["at"])} for p in points]})
    shown = ""
    for point in points:
        if point["session_id"] != shown:
            shown = point["session_id"]
            say(f"Session {shown}")
        when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(point["at"]))
        cause = one_line(f"{point['cause']} {point['checkpoint_id'] or ''}")
        files = f" ({count(point['files'], 'file')} changed)" if point["files"] else ""
        say(f"  {point['id']}  {when}  {cause}{files}")
    return None


def _points(account: Account) -> list[dict[str, Any]]:
    """`files` counts what the session changed since the point before."""
    points, changed = [], set[str]()
    for log, step in account.steps:
        changed.update(change.path for change in step.changes if change.author != "unknown")
        if step.point:
            names = {"session_id": log.session_id, "checkpoint_id": step.checkpoint_id or None}
            facts = {"at": step.at, "cause": step.cause, "files": len(changed)}
            points.append({"id": step.point, **facts, **names})
            changed.clear()
    return points


def changing_work(named: str | None, point: str = "") -> Chosen:
    """Chooses as `cl status` does, or where there is no run, the last session to change files."""
    anchor = _anchor()
    if chosen := _named(anchor, named):
        return chosen

    def last_to_change(anchor: str) -> tuple[SessionPaths, str]:
        here = checkout_of(os.getcwd()) or ""
        paths = choosing.last_to_change(anchor, here if here != checkout_of(anchor) else "", point)
        if paths is None:
            raise Refused(
                f"No session has changed files in {anchor} on this machine, or its snapshots "
                "expired.",
                "see `cl session list`.",
            )
        return paths, ""

    if not point:
        return choose(anchor, os.environ, without_runs=last_to_change)
    # A point belongs to one session or one run, which need not be the latest.
    run = next((run for run in runs_at(anchor) if run.tip and commit_named(run, point)), None)
    return Chosen(run=run) if run else Chosen(paths=last_to_change(anchor)[0])


def changing_session(chosen: Chosen) -> Session:
    if chosen.remark:
        note(chosen.remark)
    return Session(chosen.session_paths).read()


def _anchor() -> str:
    """The work that is to be undone may have deleted `.context/` itself."""
    try:
        return resolve_anchor()
    except AnchorMissing:
        folder = os.getcwd()
        while not SnapshotLog.all(folder):
            if folder == "/":
                raise
            folder = os.path.dirname(folder)
        return folder


def _named(anchor: str, named: str | None) -> Chosen | None:
    try:
        return named_choice(anchor, os.environ, named)
    except SessionNotStarted:
        name = named or os.environ.get("CL_SESSION_ID", "").strip()
        if is_safe_id(name) and SnapshotLog.find(anchor, name):
            return Chosen(paths=SessionPaths(anchor, name), is_named=True)
        raise


def names_in_checkout(given: Sequence[str] | None) -> list[str]:
    """Returns the paths as Git names them, from the root of the checkout at hand."""
    root = checkout_of(os.getcwd()) or os.getcwd()
    names = [os.path.relpath(_located(name), root) for name in given or ()]
    return [] if "." in names else names


def _located(name: str) -> str:
    folder, last = os.path.split(os.path.abspath(name))
    return os.path.join(os.path.realpath(folder), last)


def absolute_paths(session: Session, given: Sequence[str] | None) -> list[str]:
    """A path in the checkout at hand also means that path in the session's worktree."""
    paths, here = [], checkout_of(os.getcwd())
    for path in map(_located, given or ()):
        paths.append(path)
        if here and f"{path}/".startswith(f"{here}/"):
            paths.append(session.checkout + path.removeprefix(here))
    return paths
