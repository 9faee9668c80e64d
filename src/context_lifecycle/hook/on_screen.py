"""What the person at the client is told about the lease."""

from __future__ import annotations

from context_lifecycle.guard.verdict import PREFIX

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.guard.verdict import Verdict
    from context_lifecycle.journal.session import Session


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
