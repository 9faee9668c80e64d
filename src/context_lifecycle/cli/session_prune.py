"""`cl session prune`."""

from __future__ import annotations

import os
import time
from typing import Annotated, Any

import typer

from context_lifecycle.cli.current import ManifestArgument
from context_lifecycle.cli.output import JsonFlag, report
from context_lifecycle.errors import AnchorPrerequisitesMissing
from context_lifecycle.lease import pruning
from context_lifecycle.store.manifests import resolve_anchor
from context_lifecycle.store.paths import context_dir
from context_lifecycle.text import count, timestamp

_DAY_SECONDS = 86_400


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
    cutoff = max(0, time.time() - retain_days * _DAY_SECONDS)
    current = os.environ.get("CL_SESSION_ID", "").strip()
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
