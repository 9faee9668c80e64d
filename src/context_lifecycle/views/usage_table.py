"""What `cl usage` shows: a row and a bar for each day, session, model or repository."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from rich.table import Table
from rich.text import Text

from context_lifecycle.spend.days import Spent
from context_lifecycle.text import dollars, one_line

_BAR_CELLS = 24
_EIGHTHS = " ▏▎▍▌▋▊▉"


def as_json(spent: Spent) -> dict[str, Any]:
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
