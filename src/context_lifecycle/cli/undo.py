"""`cl undo`."""

from __future__ import annotations

import functools
import os
import shlex
from typing import Annotated

import typer

from context_lifecycle.changes.choosing import others_at_work
from context_lifecycle.changes.snapshot_log import is_own_worktree
from context_lifecycle.changes.undo import Undone, undo
from context_lifecycle.cli.output import DryRunFlag, JsonFlag, emit_json, note, say
from context_lifecycle.cli.snapshots import (
    ChangerFlag,
    CycleFlag,
    PathArguments,
    absolute_paths,
    changing_session,
    changing_work,
    names_in_checkout,
)
from context_lifecycle.errors import Refused
from context_lifecycle.session.state import Session
from context_lifecycle.text import count, one_line
from context_lifecycle.workspace.branch_state import commit_named


def command(
    paths: PathArguments = None,
    to: Annotated[
        str,
        typer.Option("--to", metavar="POINT", help="A snapshot, a checkpoint, or a run's commit."),
    ] = "",
    cycle: CycleFlag = None,
    dry_run: DryRunFlag = False,
    force: Annotated[
        bool, typer.Option("--force", help="Also the files that someone else has changed since.")
    ] = False,
    session_id: ChangerFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Put back the files that a session changed, or commit the reversal to a run's branch."""
    chosen = changing_work(session_id, to)
    if (run := chosen.run) and run.branch and run.tip and (not to or commit_named(run, to)):
        from context_lifecycle.run.rechecking import undo_on_branch

        name, where, flags = run.name, f" on {run.branch}", ["--run", run.name]
        since, wanted = to and commit_named(run, to), names_in_checkout(paths)
        undone = undo_on_branch(run, cycle, since, wanted, force=force, dry_run=dry_run)
    else:
        session = changing_session(chosen)
        if not (chosen.is_named or to):
            _require_alone(session)
        wanted = absolute_paths(session, paths)
        run_undo = functools.partial(undo, session, to, cycle, wanted, force=force)
        may_ask = os.isatty(0) and os.isatty(1) and not (dry_run or force or as_json)
        only_certain = may_ask and not _agrees(run_undo(dry_run=True).seen_from(session.checkout))
        undone = run_undo(dry_run=dry_run, only_certain=only_certain).seen_from(session.checkout)
        is_here = f"{os.getcwd()}/".startswith(f"{session.checkout}/")
        name, where, flags = session.paths.session_id, f" in {session.checkout}" * (not is_here), []
        if undone.restored and is_own_worktree(session.checkout):
            undone.gaps.append("Only the working copy's files change, and not the run's branch.")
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
                "session_id": chosen.paths and chosen.paths.session_id,
                "run": run and run.name,
            }
        )
    else:
        _describe(undone, name, where, paths or [], dry_run=dry_run)
        if undone.point:
            say(f"To undo this undo: {shlex.join(['cl', 'undo', *flags, '--to', undone.point])}")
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


def _require_alone(session: Session) -> None:
    if others := others_at_work(session.paths):
        name = session.paths.session_id
        problem = f"{name} changed files last, but also at work: {', '.join(others)}."
        raise Refused(problem, "choose one with --session ID.")


def _describe(undone: Undone, name: str, where: str, paths: list[str], *, dry_run: bool) -> None:
    removed = set(undone.removed)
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
