"""Why a run ends, and the causes that may strike at any moment."""

from __future__ import annotations

import signal
from typing import NamedTuple

from context_lifecycle.errors import EXIT_LEASE_RAN_OUT
from context_lifecycle.io.signals import pending_stop
from context_lifecycle.models.run import Ending
from context_lifecycle.session.state import Session


class RunEnding(NamedTuple):
    reason: Ending
    detail: str  # a sentence that follows the reason, and does not repeat it
    code: int = EXIT_LEASE_RAN_OUT


class RunEnded(Exception):
    """Ends the run from within a check or a wait."""

    def __init__(self, ending: RunEnding) -> None:
        self.ending = ending


STOPPED = RunEnding("stopped", "You ran `cl stop`.")


def interrupted(number: signal.Signals) -> RunEnding:
    return RunEnding("signal", f"It was interrupted by {number.name}.", 128 + number)


def end_if_signalled() -> None:
    if number := pending_stop():
        raise RunEnded(interrupted(number))


def revoked(session: Session) -> RunEnding | None:
    if any(holder.usage.halted == "revoked" for holder in session.holders):
        return RunEnding("revoked", "Its lease was revoked.")
    if session.totals.closed in ("ended", "resumed"):
        return RunEnding("revoked", "Its session was ended or resumed elsewhere.")
    return None
