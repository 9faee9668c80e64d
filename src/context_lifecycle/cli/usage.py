"""`cl usage`."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from functools import reduce
from typing import Annotated, Any, Literal

import typer
from rich.table import Table
from rich.text import Text

from context_lifecycle.cli.output import JsonFlag, emit_json, note, say
from context_lifecycle.spend import day_records
from context_lifecycle.spend.days import Spent
from context_lifecycle.text import count, dollars, one_line
from context_lifecycle.views.log import parse_since
from context_lifecycle.views.terminal import Terminal

_BAR_CELLS = 24
_EIGHTHS = " ▏▎▍▌▋▊▉"

_PRICES = "Dollars are at the API's prices: on a subscription, what the API would have charged."


def _spent_json(spent: Spent) -> dict[str, Any]:
    """With a model that has no price, `usd` is unknown and `priced_usd` is the rest."""
    usd = round(spent.usd, 6)
    return {"usd": None if spent.unpriced > 0 else usd, "priced_usd": usd, "tokens": spent.tokens}


def usage_table(by: str, rows: Mapping[str, Spent], total: Spent) -> Table:
    """The bars are dollars, or tokens when some of those have no price."""
    measure = "tokens" if total.unpriced > 0 or not total.usd else "usd"
    largest = max(getattr(spent, measure) for spent in rows.values()) or 1
    table = Table(box=None, show_footer=True, pad_edge=False)
    table.add_column(by.capitalize(), "Total", overflow="fold")
    table.add_column("Cost", _cost(total), justify="right", no_wrap=True)
    table.add_column("Tokens", f"{total.tokens:,}", justify="right", no_wrap=True)
    table.add_column("", style="cyan", overflow="crop")
    for name, spent in rows.items():
        bar = _bar(getattr(spent, measure) / largest)
        table.add_row(Text(one_line(name)), _cost(spent), f"{spent.tokens:,}", bar)
    return table


def _cost(spent: Spent) -> str:
    if spent.unpriced <= 0:
        return dollars(spent.usd)
    return f"{dollars(spent.usd)} + unknown" if spent.usd else "unknown"


def _bar(share: float) -> str:
    whole, part = divmod(max(1, round(share * _BAR_CELLS * 8)), 8)
    return "█" * whole + _EIGHTHS[part].strip()


def usage_command(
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
        listed = [{by: name, **_spent_json(spent)} for name, spent in rows.items()]
        emit_json({"rows": listed, "total": _spent_json(total) | unknown, "damaged_days": damaged})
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
