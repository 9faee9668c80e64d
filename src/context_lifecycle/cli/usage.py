"""`cl usage`."""

from __future__ import annotations

from datetime import datetime
from functools import reduce
from typing import Annotated, Literal

import typer

from context_lifecycle.cli.output import JsonFlag, emit_json, note, say
from context_lifecycle.spend import day_records
from context_lifecycle.spend.days import Spent
from context_lifecycle.text import count, dollars
from context_lifecycle.views.filters import parse_since
from context_lifecycle.views.terminal import Terminal
from context_lifecycle.views.usage_table import as_json as spent_json
from context_lifecycle.views.usage_table import usage_table

_PRICES = "Dollars are at the API's prices: on a subscription, what the API would have charged."


def command(
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Such as 7d, yesterday or 2027-01-31.")
    ] = None,
    by: Annotated[
        Literal["day", "session", "model", "repo"], typer.Option(help="What a row stands for.")
    ] = "day",
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="First mend damaged days from sessions' journals.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show the dollars and tokens that all sessions on this machine have used."""
    start = parse_since(since, datetime.now()) if since else 0.0
    if rebuild:
        _rebuild()
    rows: dict[str, Spent] = {}
    damaged = []
    for day in day_records.days(start):
        damaged += [day.name] if day.is_damaged else []
        for name, spent in day_records.sums(day, by, start).items():
            rows[name or "unknown"] = rows.get(name or "unknown", Spent()).plus(spent)
    if by != "day":
        rows = dict(sorted(rows.items(), key=lambda row: (-row[1].usd, -row[1].tokens)))
    total = reduce(Spent.plus, rows.values(), Spent())
    if as_json:
        unknown = {"usd": None, "tokens": None} if damaged else {}
        listed = [{by: name, **spent_json(spent)} for name, spent in rows.items()]
        emit_json({"rows": listed, "total": spent_json(total) | unknown, "damaged_days": damaged})
    elif rows:
        Terminal().console().print(usage_table(by, rows, total))
        say(_PRICES)
    elif not damaged:
        say("Nothing has been used" + (" in that time." if since else " yet."))
    if total.unpriced > 0:
        note(f"{count(total.unpriced, 'token')} have no price; see `prices:` in the config.")
    if damaged:
        note(f"Damaged, and so counted too low: {', '.join(damaged)}. Run `cl usage --rebuild`.")


def _rebuild() -> None:
    damaged = [day.name for day in day_records.days() if day.is_damaged]
    for name in damaged:
        total = day_records.rebuild(name)
        note(f"Rebuilt {name}: {dollars(total.usd)}, {count(total.tokens, 'token')}.")
    if not damaged:
        note("No day is damaged.")
