"""Noticing that a loop has stopped getting anywhere."""

from __future__ import annotations

import re

from context_lifecycle.changes import account
from context_lifecycle.lifecycle import latest
from context_lifecycle.models.run import CycleRecord
from context_lifecycle.run.endings import RunEnding
from context_lifecycle.session.state import Session
from context_lifecycle.text import one_line

MAX_CYCLES_WITHOUT_PROGRESS = 2


class StallDetector:
    """A cycle made progress if it left the files, or the agent's account, as never before."""

    def __init__(self, session: Session) -> None:
        self.cycles_without_progress = 0
        self._seen = _states(session)
        self._blockers: set[str] = set()
        self._repeated = ""

    def observe(self, session: Session, cycle: CycleRecord) -> None:
        """Before any undo: an attempt that failed in a new way was progress too."""
        states = _states(session)
        is_new, self._seen = not states <= self._seen, self._seen | states
        self.cycles_without_progress = 0 if is_new else self.cycles_without_progress + 1
        stated = _blockers_stated(session, cycle.started_at)
        again = [] if cycle.files else [stated[key] for key in stated if key in self._blockers]
        self._blockers, self._repeated = set(stated), "; ".join(again)

    @property
    def is_moving(self) -> bool:
        return not self.cycles_without_progress

    def ending(self, last: CycleRecord, code: int) -> RunEnding | None:
        if self._repeated:
            blocker = one_line(self._repeated, 500)
            return RunEnding("blocked", f"The same blocker twice, with no file changed: {blocker}")
        if self.cycles_without_progress >= MAX_CYCLES_WITHOUT_PROGRESS:
            detail = f"No progress in {MAX_CYCLES_WITHOUT_PROGRESS} cycles in a row. {last.detail}"
            return RunEnding("no-progress", detail, code)
        return None


def _states(session: Session) -> set[object]:
    saved = latest.latest_checkpoint(session.read())
    said = (saved.operator_summary, *saved.next_actions) if saved else ("",)
    return {account.fingerprint(session), said}


def _blockers_stated(session: Session, since: str) -> dict[str, str]:
    """By their words alone. A checkpoint also carries older blockers, which may be gone."""
    saved = latest.latest_checkpoint(session)
    stated = (b for b in saved.unresolved_blockers if b.since >= since) if saved else ()
    return {" ".join(re.findall(r"\w+", b.description.casefold())): b.description for b in stated}
