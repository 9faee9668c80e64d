"""`cl diff`."""

from __future__ import annotations

import os
import sys
from typing import Annotated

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
)
from context_lifecycle.text import one_line


def command(
    paths: PathArguments = None,
    since: Annotated[
        str, typer.Option("--since", metavar="POINT", help="A snapshot's or a checkpoint's id.")
    ] = "",
    cycle: CycleFlag = None,
    stat: Annotated[bool, typer.Option("--stat", help="Count lines, and show none.")] = False,
    session_id: ChangerFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Show what a session, and those that it continues, changed."""
    session = changing_session(session_id, since)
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
    options = ["--stat"] if stat else []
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
