"""Why a run ends, and the causes that may strike at any moment."""

from __future__ import annotations

import signal
from typing import NamedTuple

from context_lifecycle.errors import EXIT_LEASE_RAN_OUT
from context_lifecycle.io.signals import pending_stop
from context_lifecycle.models.run import CycleRecord, Ending
from context_lifecycle.session.state import Session
from context_lifecycle.text import count


class RunEnding(NamedTuple):
    reason: Ending
    detail: str
    code: int = EXIT_LEASE_RAN_OUT

    def after(self, cycles: int) -> str:
        """The detail, as a loop gives it. A client's own words stay as they are."""
        if self.reason not in ("done", "cycles", "no-progress", "revoked", "signal"):
            return self.detail
        why = self.detail[0].lower() + self.detail[1:]
        return f"The loop ended after {count(cycles, 'cycle')}: {why}"


def done(last: CycleRecord, code: int = 0) -> RunEnding:
    proof = (
        "and its validation passes" if last.validation == "passed" else "by the agent's own word"
    )
    return RunEnding("done", f"The task is done, {proof}.", code)


def interrupted(number: signal.Signals) -> RunEnding:
    return RunEnding("signal", f"It was interrupted by {number.name}.", 128 + number)


def signalled() -> RunEnding | None:
    number = pending_stop()
    return interrupted(number) if number else None


def taken_away(session: Session) -> RunEnding | None:
    if any(holder.usage.halted == "revoked" for holder in session.holders):
        return RunEnding("revoked", "Its lease was revoked.")
    if session.totals.closed in ("ended", "resumed"):
        return RunEnding("revoked", "Its session was ended or resumed elsewhere.")
    return None
