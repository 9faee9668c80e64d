"""`cl snapshots`, `cl diff` and `cl undo`."""

from __future__ import annotations

import functools
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from context_lifecycle.changes import sharing, snapshot_log
from context_lifecycle.changes.account import Account, can_show, is_within, patch_of, show_patch
from context_lifecycle.changes.sharing import others_at_work
from context_lifecycle.changes.snapshot_log import SnapshotLog, is_own_worktree
from context_lifecycle.changes.undo import Undone, no_snapshots, require_snapshots, undo
from context_lifecycle.cli.current import anchor_for
from context_lifecycle.cli.output import DryRunFlag, JsonFlag, emit_json, note, say
from context_lifecycle.config.paths import SessionPaths, is_safe_id
from context_lifecycle.errors import AnchorMissing, Refused, SessionNotStarted
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.io.git import git_environment
from context_lifecycle.session.bindings import exported_session_id
from context_lifecycle.session.runs import is_under_way
from context_lifecycle.session.state import Session
from context_lifecycle.text import count, is_under, one_line, timestamp
from context_lifecycle.workspace.branch_state import branch_head, commit_named
from context_lifecycle.workspace.choosing import (
    RUN_PREFIX,
    Chosen,
    choose,
    cycle_numbered,
    named_choice,
    runs_at,
)
from context_lifecycle.workspace.repository import ABSENT, Repo

if TYPE_CHECKING:
    from context_lifecycle.models.run import RunRecord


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


# `cl snapshots`, and how all three commands find their session and paths.


def snapshots_command(session_id: ChangerFlag = None, as_json: JsonFlag = False) -> None:
    """List the points that `cl diff --since` and `cl undo --to` can go back to."""
    snapshot_log.expire_snapshots()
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
    anchor = _anchor(named)
    if chosen := _named(anchor, named):
        return chosen

    def last_to_change(anchor: str) -> tuple[SessionPaths, str]:
        here = checkout_of(os.getcwd()) or ""
        paths = sharing.last_to_change(anchor, here if here != checkout_of(anchor) else "", point)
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


def _anchor(named: str | None) -> str:
    """The work that is to be undone may have deleted `.context/` itself."""
    try:
        return anchor_for(named)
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
        name = named or exported_session_id(os.environ)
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
        if here and is_under(path, here):
            paths.append(session.checkout + path.removeprefix(here))
    return paths


# `cl diff`.


def diff_command(
    paths: PathArguments = None,
    since: Annotated[
        str,
        typer.Option(
            "--since", metavar="POINT", help="A snapshot, a checkpoint, or a run's commit."
        ),
    ] = "",
    cycle: CycleFlag = None,
    stat: Annotated[bool, typer.Option("--stat", help="Count lines, and show none.")] = False,
    session_id: ChangerFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Show what a run's branch holds, or what a session and those before it changed."""
    chosen, options = changing_work(session_id, since), ["--stat"] if stat else []
    if (run := chosen.run) and run.branch and run.tip and (not since or commit_named(run, since)):
        # A session at work is shown as it stands, with what it has yet to commit.
        is_session = chosen.is_named and not (session_id or "").startswith(RUN_PREFIX)
        if not (is_session and is_under_way(run)):
            return _show_branch(run, since, cycle, names_in_checkout(paths), options, as_json)
    session = changing_session(chosen)
    account, wanted = Account(session), absolute_paths(session, paths)
    if account.logs or not session.policy.snapshots:
        require_snapshots(session)
    changed = [file for file in account.files(since, cycle=cycle) if is_within(file.path, wanted)]
    files = [file for file in changed if file.is_in_a_checkout]

    def name(path: str) -> str:
        return os.path.relpath(path, session.checkout)

    unkept = {name(file.path): file.unkept for file in changed if file.unkept}
    if as_json:
        listed = [{"path": name(file.path), "status": file.status} for file in files]
        about = {"session_id": session.paths.session_id, "not_kept": unkept}
        return emit_json({"files": listed, **about, "gaps": account.gaps()})
    if files and sys.stdout.isatty():
        show_patch(files, account.blobs, session.checkout, *options)
    elif files:
        sys.stdout.buffer.write(patch_of(files, account.blobs, session.checkout, *options))
        sys.stdout.flush()
    elif not account.logs:
        note(no_snapshots(session).problem)
    elif not changed and not account.gaps():
        note(f"{session.paths.session_id} has changed no files{' there' if paths else ''}.")
    for path, why in unkept.items():
        note(f"Changed, but not shown: {one_line(path, 500)}: it is {why}.")
    for file in files:
        if not file.unkept and not can_show(file, account.blobs):
            note(f"Changed, but not shown: {one_line(name(file.path), 500)}: its bytes are lost.")
    for gap in account.gaps():
        note(gap)
    return None


def _show_branch(
    run: RunRecord,
    since: str,
    cycle: int | None,
    names: list[str],
    options: list[str],
    as_json: bool,
) -> None:
    repo, old, new = Repo(run.repo), since or run.base, branch_head(run) or run.tip
    what = f"the branch {run.branch} since {old[:12]}"
    if cycle:
        one = cycle_numbered(run, cycle)
        old, new = one.start_commit, one.commit or one.undone_commit or one.start_commit
        repo = repo if one.commit or not one.undone_commit else Repo(run.worktree or "")
        what = f"cycle {cycle}" + ("" if one.kept else ", which was undone")
    if not repo.id_of(f"{new}^{{commit}}"):
        raise Refused(f"Git no longer has the commits of {run.name} for {what}.")
    changes = repo.differences(old, new)
    changes = [c for c in changes if not names or any(is_under(c.name, name) for name in names)]
    gaps = [
        f"Cycle {pending.number} is not on the branch yet. Its files are in {run.worktree}."
        for pending in run.cycles
        if pending.is_pending and cycle in (None, pending.number)
    ]
    if as_json:
        listed = [{"path": c.name, "status": _status(c.old_mode, c.mode)} for c in changes]
        about = {"run": run.name, "session_id": run.session_id, "not_kept": {}, "gaps": gaps}
        return emit_json({"files": listed, **about})
    note("\n".join([f"Run {run.name}, {what}{':' if changes else ': no changes.'}", *gaps]))
    if changes:
        words = ["--literal-pathspecs", "diff", "--no-renames", *options]
        if sys.stdout.isatty():  # coloured and paged as the user has set Git up
            subprocess.run(
                ["git", "-C", repo.folder, *words, old, new, "--", *names], env=git_environment()
            )
        else:
            plain = ("--no-color", "--no-ext-diff", "--src-prefix=a/", "--dst-prefix=b/")
            sys.stdout.buffer.write(repo.run(*words, *plain, old, new, "--", *names))
    return None


def _status(old_mode: str, mode: str) -> str:
    return "added" if old_mode == ABSENT else "deleted" if mode == ABSENT else "modified"


# `cl undo`.


def undo_command(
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
        is_here = is_under(os.getcwd(), session.checkout)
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
