"""`cl log`."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Annotated

import typer

from context_lifecycle.cli.current import SessionFlag, current_choice
from context_lifecycle.cli.output import note
from context_lifecycle.config.manifests import resolve_anchor
from context_lifecycle.config.paths import SessionPaths, session_ids
from context_lifecycle.errors import UsageError
from context_lifecycle.session.lineage import SessionIndex
from context_lifecycle.views import log
from context_lifecycle.views.log import LogText
from context_lifecycle.views.terminal import Terminal
from context_lifecycle.views.timeline import RowReader, TimelineRow, fold, in_order, json_text

Sources = tuple[list[SessionPaths], list[SessionPaths]]  # the sessions asked about, and others

_POLL_SECONDS = 0.3


def log_command(
    session: SessionFlag = None,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Keep printing, across resumes.")
    ] = False,
    blocked: Annotated[bool, typer.Option("--blocked", help="Only what was blocked.")] = False,
    tool: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this tool; a glob. Repeatable.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Such as 30m, 22:00 or 2027-01-31.")
    ] = None,
    grep: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Text or a regular expression, in any case.")
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Every session here.")] = False,
    last: Annotated[
        int | None, typer.Option("--last", "-n", min=0, metavar="N", help="Only the last N rows.")
    ] = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Show each call's output too.")
    ] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a JSON list; with --follow, a row per line.")
    ] = False,
) -> None:
    """Show what a session did, with the sessions that it continues and their workers."""
    if every and session:
        raise UsageError("--all and --session cannot be combined.", "drop one of them.")
    wanted: list[log.Filter] = [
        *([log.since(since)] if since else []),
        *([attrgetter("counts_as_block")] if blocked else []),
        *([log.tools(tool)] if tool else []),
        *([log.grep(grep)] if grep else []),
    ]
    sources = (
        _every_session() if every else _one_family(current_choice(session).session_paths, follow)
    )
    text = LogText(Terminal(), with_output=verbose or bool(grep))
    for number, (rows, own) in enumerate(_batches(sources, follow)):
        if number and not (as_json or verbose or grep):  # its call is on the screen already
            rows = [row for row in rows if row.event != "result" or row.tests]
        for keeps in wanted:
            rows = list(filter(keeps, rows))
        rows = fold(rows)
        if last is not None and not number:
            rows = rows[max(0, len(rows) - last) :]
        if as_json and not follow:
            print(json_text([vars(row) for row in rows]))
        elif rows:
            lines = (json_text(vars(row)) for row in rows) if as_json else text.lines(rows, own)
            print("\n".join(lines))
        elif not follow:
            note("Nothing matches." if wanted else "Nothing has been recorded.")
        sys.stdout.flush()


def _every_session() -> Callable[[], Sources]:
    anchor = resolve_anchor()
    return lambda: ([], [SessionPaths(anchor, name) for name in session_ids(anchor)])


def _one_family(paths: SessionPaths, follow: bool) -> Callable[[], Sources]:
    seen: set[str] = set()

    def sources() -> Sources:
        nonlocal paths, seen
        index = SessionIndex(paths.anchor)
        if follow and seen != (names := set(session_ids(paths.anchor, "sessions"))):
            seen = names
            paths = SessionPaths(paths.anchor, index.newest_successor(paths.session_id))
        return index.family(SessionPaths(paths.anchor, paths.session_id))

    return sources


def _batches(
    sources: Callable[[], Sources], follow: bool
) -> Iterator[tuple[list[TimelineRow], set[str]]]:
    """Yields all the rows that exist and then, if following, whatever is added."""
    readers: dict[str, RowReader] = {}
    while True:
        own, others = sources()
        new = {p.session_id: RowReader(p) for p in (*own, *others) if p.session_id not in readers}
        readers |= new
        rows = in_order(reader.read(following=follow) for reader in readers.values())
        yield rows, {p.session_id for p in own}
        if elsewhere := [name for name, reader in new.items() if reader.began_elsewhere]:
            more = f" and {len(elsewhere) - 1} more" if elsewhere[1:] else ""
            note(f"Only the checkpoints of {elsewhere[-1]}{more} are on this machine, no journal.")
        for remark in (remark for reader in readers.values() for remark in reader.remarks()):
            note(remark)
        if not follow:
            return
        time.sleep(_POLL_SECONDS)
