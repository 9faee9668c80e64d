"""`cl diff`."""

from __future__ import annotations

import os
import subprocess
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from context_lifecycle.changes import diff
from context_lifecycle.changes.account import Account, is_within
from context_lifecycle.changes.undo import no_snapshots, require_snapshots
from context_lifecycle.cli.output import JsonFlag, emit_json, note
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
from context_lifecycle.guard.safety.entries import is_under
from context_lifecycle.io.git import git_environment
from context_lifecycle.session.runs import is_under_way
from context_lifecycle.text import one_line
from context_lifecycle.workspace.branch_state import branch_head, commit_named
from context_lifecycle.workspace.choosing import RUN_PREFIX, cycle_numbered
from context_lifecycle.workspace.repository import ABSENT, Repo

if TYPE_CHECKING:
    from context_lifecycle.models.run import RunRecord


def command(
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
        diff.show(files, account.blobs, session.checkout, *options)
    elif files:
        sys.stdout.buffer.write(diff.patch_of(files, account.blobs, session.checkout, *options))
        sys.stdout.flush()
    elif not account.logs:
        note(no_snapshots(session).problem)
    elif not changed and not account.gaps():
        note(f"{session.paths.session_id} has changed no files{' there' if paths else ''}.")
    for path, why in unkept.items():
        note(f"Changed, but not shown: {one_line(path, 500)}: it is {why}.")
    for file in files:
        if not file.unkept and not diff.can_show(file, account.blobs):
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
