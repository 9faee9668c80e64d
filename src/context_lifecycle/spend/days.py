"""One journal for each local day, of what all of this user's sessions spent.

Each line ends in the day's running totals, so a hook reads only the last.
"""

from __future__ import annotations

import os
import time

from context_lifecycle.config.paths import DayPaths
from context_lifecycle.errors import InvalidFile
from context_lifecycle.guard import budgets
from context_lifecycle.guard.facts import Holder, Limits, Terms, Usage
from context_lifecycle.io import compact_json
from context_lifecycle.io.files import Lock, append_line, read_bytes, write_atomic
from context_lifecycle.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from context_lifecycle.session.state import Session

DAY_FORMAT = 1
REBUILD = "the user can run `cl usage --rebuild`."
_LONGEST_LINE_BYTES = 1 << 14


class Spent(Record):
    tokens: int = 0
    usd: float = 0.0
    unpriced: int = 0  # tokens that `usd` leaves out

    def plus(self, other: Spent) -> Spent:
        return Spent(
            tokens=self.tokens + other.tokens,
            usd=round(self.usd + other.usd, 8),
            unpriced=self.unpriced + other.unpriced,
        )


def day_of(seconds: float) -> str:
    """Returns the ISO date in local time, since a person's day ends at their own midnight."""
    return time.strftime("%Y-%m-%d", time.localtime(seconds))


def line_for(entry: Mapping[str, Any], spent: Spent, total: Spent | None) -> str:
    """`total` is None in a damaged day, which so stays damaged until it is rebuilt."""
    totals = total and {"format": DAY_FORMAT, "tokens": total.tokens, "usd": total.usd}
    return compact_json.dumps({**entry, **spent.given(), "totals": totals})


def total_in(line: bytes) -> Spent | None:
    try:
        totals = compact_json.loads(line)["totals"]
        is_sound = totals["format"] == DAY_FORMAT and totals["tokens"] >= 0 and totals["usd"] >= 0
    except (ValueError, LookupError, TypeError):
        return None
    return Spent(tokens=totals["tokens"], usd=totals["usd"]) if is_sound else None


def _read_total(paths: DayPaths) -> Spent | None:
    """Returns None when the day is damaged, or is gone although a session had spent in it."""
    try:
        with open(paths.journal, "rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _LONGEST_LINE_BYTES))
            return total_in(file.read().rstrip(b"\n").rpartition(b"\n")[2])
    except FileNotFoundError:
        return None if read_bytes(paths.sessions, 1) else Spent()


def post(session: Session, models: Mapping[str, Spent]) -> None:
    """Adds to today. Without a cap, a folder that cannot be written costs only `cl usage`."""
    if not models:
        return
    try:
        _append(session, models)
    except OSError as error:
        if session.policy.daily:
            raise InvalidFile(f"{error.filename}: {error.strerror}.", "make it writable.") from None
        if "day-unsaved" not in session.totals.told:
            text = f"`cl usage` will miss this session. {error.filename}: {error.strerror}."
            session.notice(text, told=(*session.totals.told, "day-unsaved"))


def _append(session: Session, models: Mapping[str, Spent]) -> None:
    now, name, anchor = time.time(), session.paths.session_id, session.paths.anchor
    paths = DayPaths(os.environ, day_of(now))
    with Lock(paths.lock):
        total, lines = _read_total(paths), []
        for model, spent in models.items():
            total = total and total.plus(spent)
            entry = {"at": round(now, 3), "session": name, "repo": anchor, "model": model[:200]}
            lines.append(line_for(entry, spent, total))
        if os.path.exists(paths.journal):
            append_line(paths.journal, "\n" * (total is None) + "\n".join(lines))
        else:  # so that no reader finds it empty
            write_atomic(paths.journal, "\n".join(lines) + "\n", sync=False)
        if session.totals.day != paths.day:
            append_line(paths.sessions, compact_json.dumps([anchor, name]))
            session.totals = session.totals.replace(day=paths.day)


def today(caps: Mapping[str, Any]) -> Holder:
    """Returns the day as a lease whose limits are the caps."""
    paths = DayPaths(os.environ, day_of(time.time()))
    with Lock(paths.lock):
        total = _read_total(paths)
    if total is None:
        raise InvalidFile(f"{paths.journal} is damaged, so today's use is unknown.", REBUILD)
    usage = Usage(tokens=total.tokens, usd=total.usd)
    return Holder(name=paths.day, terms=Terms(limits=Limits(**caps)), usage=usage)


def spent_cap(caps: Mapping[str, Any] | None) -> str:
    """Tells which cap is reached, as a sentence; empty while none is."""
    return budgets.describe_cap(today(caps)) if caps else ""
