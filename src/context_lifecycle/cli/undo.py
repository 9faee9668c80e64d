"""`cl undo`."""

from __future__ import annotations

import os
from typing import Annotated

import typer

from context_lifecycle.changes.undo import Undone, undo
from context_lifecycle.cli.output import DryRunFlag, JsonFlag, emit_json, note, say
from context_lifecycle.cli.snapshots import (
    ChangerFlag,
    CycleFlag,
    PathArguments,
    absolute_paths,
    changing_session,
)
from context_lifecycle.session.state import Session
from context_lifecycle.text import count, one_line


def command(
    paths: PathArguments = None,
    to: Annotated[
        str, typer.Option("--to", metavar="POINT", help="A snapshot's or a checkpoint's id.")
    ] = "",
    cycle: CycleFlag = None,
    dry_run: DryRunFlag = False,
    force: Annotated[
        bool, typer.Option("--force", help="Also the files that someone else has changed since.")
    ] = False,
    session_id: ChangerFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Put back the files that a session changed. HEAD, branches, the index and the stash stay."""
    session = changing_session(session_id, to, alone=True)
    wanted = absolute_paths(session, paths)
    undone = undo(session, to, cycle, wanted, force=force, dry_run=dry_run)
    undone = undone.seen_from(session.checkout)
    if as_json:
        emit_json(
            {
                "restored": undone.restored,
                "skipped": [path for path, _ in undone.skipped],
                "point": undone.point or None,
                "reasons": dict(undone.skipped),
                "unclaimed": undone.unclaimed,
                "gaps": undone.gaps,
                "session_id": session.paths.session_id,
            }
        )
    else:
        _describe(undone, session, paths or [], dry_run=dry_run)
    if undone.failures:
        note("Mend what kept those files from being written, and run the undo again.")
        raise typer.Exit(1)


def _describe(undone: Undone, session: Session, paths: list[str], *, dry_run: bool) -> None:
    name, removed = session.paths.session_id, set(undone.removed)
    is_here = f"{os.getcwd()}/".startswith(f"{session.checkout}/")
    where = "" if is_here else f" in {session.checkout}"
    if undone.restored:
        verb = "Would undo" if dry_run else "Undid"
        say(f"{verb} the changes of {name} to {count(len(undone.restored), 'file')}{where}:")
    elif undone.skipped:
        say(f"No change of {name} was undone{where}.")
    else:
        within = f" in {one_line(', '.join(paths))}" if paths else where
        say(f"{name} has no changes to undo{within}.")
    for path in undone.restored:
        say(f"  {'remove ' if path in removed else 'restore'}  {one_line(path, 500)}")
    if undone.skipped:
        say("Skipped:")
    for path, why in undone.skipped:
        say(f"  {one_line(path, 500)}: {why}.")
    if undone.unclaimed:
        say("Changed meanwhile, but during no call of its own (`cl undo PATH --force` takes one):")
    for path in undone.unclaimed:
        say(f"  {one_line(path, 500)}")
    for gap in undone.gaps:
        say(gap)
    if undone.point:
        say(f"To undo this undo: cl undo --to {undone.point}")
