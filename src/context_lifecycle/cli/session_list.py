"""`cl session list`."""

from __future__ import annotations

from typing import Annotated

import typer

from context_lifecycle.cli.current import ManifestArgument
from context_lifecycle.cli.output import JsonFlag, emit_json, note
from context_lifecycle.journal.directory import list_sessions
from context_lifecycle.journal.related_sessions import SessionIndex
from context_lifecycle.store.manifests import resolve_anchor
from context_lifecycle.views.status import status_of

_SHOWN_SESSIONS = 50


def command(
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
        from context_lifecycle.views.session_table import print_sessions

        print_sessions(rows)
        if earlier := len(listings) - len(rows):
            note(f"And {earlier:,} earlier; --all shows them.")
