"""What every event does: note the activity, check the daily cap, and inform the person."""

from __future__ import annotations

import os

from context_lifecycle.errors import InvalidFile
from context_lifecycle.guard import budgets
from context_lifecycle.guard.verdict import PREFIX
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.io.processes import identify
from context_lifecycle.spend import days

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from context_lifecycle.guard.verdict import Verdict
    from context_lifecycle.hosts.events import Event
    from context_lifecycle.session.state import Session


def note_activity(session: Session, event: Event) -> None:
    """Bring the totals in hand up to date. The next journal line saves them."""
    totals = session.totals
    client = identify(int(event.client_pid)) if event.client_pid.isdigit() else ""
    session.totals = totals.replace(
        runtime=event.runtime,
        client=client or totals.client,
        idle=False,
        started_at=totals.started_at or session.now,
        marks_batches=event.marks_batches
        or (totals.marks_batches and totals.runtime == event.runtime),
        checkout=totals.checkout if totals.runtime else _checkout(session, event),
    )


def _checkout(session: Session, event: Event) -> str:
    """Empty when it is the anchor's own, so that moving the repository changes nothing."""
    anchor, folder = session.paths.anchor, event.project or event.cwd
    checkout = checkout_of(os.path.realpath(folder)) if folder else None
    if not checkout or checkout == (checkout_of(anchor) or anchor):
        return session.totals.checkout
    return checkout


def cwd_of(session: Session, event: Event) -> str:
    return event.cwd or event.project or session.checkout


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


def running_low(verdict: Verdict) -> list[str]:
    advice = {"budget-low": " For more, type `!cl lease renew`.", "day-low": ""}
    return [f"{PREFIX}{f.problem}{advice[f.rule]}" for f in verdict.findings if f.rule in advice]


def why_no_work(session: Session) -> list[str]:
    """Why no work can be done, and the way on."""
    if session.policy.problem:
        return [f"{PREFIX}All work is blocked. {session.policy.problem}"]
    if session.state == "active" or session.policy.guard.mode == "observe":
        return []
    if session.totals.closed == "resumed":
        return [f"{PREFIX}This session's work was resumed elsewhere; see `cl session list`."]
    why = session.ending or "This session is closed."
    first = "raise the cap and " if session.totals.halted == "daily-cap" else ""
    elsewhere = f"`cl lease renew --session {session.paths.session_id}`"
    return [f"{PREFIX}{why} To go on, {first}type `!cl lease renew`, or run {elsewhere}."]
