"""`cl undo`."""

from __future__ import annotations

import functools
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
    run_undo = functools.partial(undo, session, to, cycle, wanted, force=force)
    may_ask = os.isatty(0) and os.isatty(1) and not (dry_run or force or as_json)
    only_certain = may_ask and not _agrees(run_undo(dry_run=True).seen_from(session.checkout))
    undone = run_undo(dry_run=dry_run, only_certain=only_certain).seen_from(session.checkout)
    if as_json:
        emit_json(
            {
                "restored": undone.restored,
                "skipped": [path for path, _ in undone.skipped],
                "point": undone.point or None,
                "reasons": dict(undone.skipped),
                "unclaimed": undone.unclaimed,
                "uncertain": undone.uncertain,
                "gaps": undone.gaps,
                "session_id": session.paths.session_id,
            }
        )
    else:
        _describe(undone, session, paths or [], dry_run=dry_run)
    if undone.failures:
        note("Mend what kept those files from being written, and run the undo again.")
        raise typer.Exit(1)


def _agrees(planned: Undone) -> bool:
    """Asks whether to undo the changes whose author is unknown, if there are any."""
    if not planned.uncertain:
        return True
    say("These changes may be yours. `cl` cannot tell who made them:")
    for path, when in planned.uncertain.items():
        say(f"  {one_line(path, 500)}: it changed {when}.")
    return typer.confirm("Undo them too?")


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
        when = undone.uncertain.get(path)
        doubt = f"  (may be yours: it changed {when})" if when else ""
        say(f"  {'remove ' if path in removed else 'restore'}  {one_line(path, 500)}{doubt}")
    if undone.skipped:
        say("Skipped:")
    for path, why in undone.skipped:
        say(f"  {one_line(path, 500)}: {why}.")
    if undone.unclaimed:
        say("Left alone, since the agent did not change them (`cl undo PATH --force` undoes one):")
    for path in undone.unclaimed:
        say(f"  {one_line(path, 500)}")
    for gap in undone.gaps:
        say(gap)
    if undone.point:
        say(f"To undo this undo: cl undo --to {undone.point}")
