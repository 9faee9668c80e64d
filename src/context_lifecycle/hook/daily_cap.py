"""Holding a session while all sessions together are at a daily cap."""

from __future__ import annotations

from context_lifecycle.errors import InvalidFile
from context_lifecycle.guard import budgets
from context_lifecycle.spend import days

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from context_lifecycle.hosts.events import Event
    from context_lifecycle.journal.session import Session


def check_day(session: Session, event: Event) -> dict[str, Any]:
    """Move the lease in or out of the cap's hold, and return the facts about today."""
    has_usage = event.runtime != "plain" or event.transcript
    try:
        day = days.today(session.policy.daily) if session.policy.daily and has_usage else None
    except InvalidFile as error:
        return {"day_problem": str(error)}
    is_spent = day and budgets.endings(day, session.now)
    session.totals = session.after("reach_daily_cap" if is_spent else "leave_daily_cap")
    return {"day": day}
