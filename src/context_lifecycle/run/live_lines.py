"""The words of the live display."""

from __future__ import annotations

import contextlib
import time

from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.errors import CLError
from context_lifecycle.guard import budgets
from context_lifecycle.guard.budgets import BUDGETS
from context_lifecycle.run.bounds import RunBounds, clock_time
from context_lifecycle.session.state import Session
from context_lifecycle.text import one_line


def duration(seconds: float) -> str:
    minutes, seconds = divmod(max(0, round(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def at_work(heading: str, paths: SessionPaths, bounds: RunBounds) -> list[str]:
    with contextlib.suppress(CLError, OSError):
        session = Session(paths).read()
        left = budgets.describe_left(session.holders, session.now) or "no limit"
        lease = session.ending or f"Left in this cycle: {left}"
        return [f"{heading} · {_spent(session, bounds)}", lease, _last_call(session)]
    return [heading]


def waiting(heading: str, why: str, moment: float) -> list[str]:
    countdown = f"next try in {duration(moment - time.time())}, at {clock_time(moment)}"
    return [f"{heading} · {countdown} · Ctrl-C ends the run", one_line(why)]


def _spent(session: Session, bounds: RunBounds) -> str:
    spent = bounds.spent_with(session.totals)
    name = "tokens" if spent.unpriced else "usd"
    spell, most = BUDGETS[name].spell, bounds.most_tokens if spent.unpriced else bounds.most_usd
    end = f" · until {clock_time(bounds.deadline)}" if bounds.deadline else ""
    return f"{spell(getattr(spent, name))}{f' of {spell(most)}' if most else ''} used{end}"


def _last_call(session: Session) -> str:
    if not (call := session.tail.last("event", "call")):
        return "No call yet"
    blocked = " (blocked)" if call.is_blocked else ""
    what = one_line(f"{call.tool} {call.input}")
    return f"Last call, {duration(session.now - call.at)} ago{blocked}: {what}"
