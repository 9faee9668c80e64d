"""What waits to be distilled, and what the person must do about it, for `cl status`."""

from __future__ import annotations

from typing import Any

from context_lifecycle.errors import CLError
from context_lifecycle.io.files import read_state
from context_lifecycle.journal.session import Session
from context_lifecycle.memory.distill import lanes, queue
from context_lifecycle.memory.distill.seal import undistilled
from context_lifecycle.memory.distill.state_files import DistillFiles
from context_lifecycle.memory.lessons.ledger import Ledger
from context_lifecycle.models.distill import CLIENT_LANES
from context_lifecycle.store.binding_documents import read_binding_documents
from context_lifecycle.text import count


def backlog(session: Session) -> dict[str, Any]:
    """`advice` is empty while nothing waits."""
    lane = read_binding_documents(session.paths).config.distill.lane
    try:
        return _backlog(session.paths.anchor, session.places().memory_store, lane)
    except (CLError, OSError) as error:  # the lease's own status matters more
        return {"sessions": None, "days": None, "lane": None, "advice": str(error)}


def _backlog(anchor: str, store: str, wanted_lane: str) -> dict[str, Any]:
    sessions = len({part.session for part in queue.queued(anchor)})
    days = len(undistilled(store, Ledger(store)))
    lane = next(iter(lanes.candidates(wanted_lane)), None)
    failure = read_state(DistillFiles(anchor).failure) if days else {}
    if not lane:
        action = f"No model can be reached: {lanes.what_to_do(wanted_lane)} Then run `cl distill`."
    elif failure:
        action = f"The last run failed: {failure.get('problem')} Fix: {failure.get('fix')}"
    elif lane in CLIENT_LANES:
        action = f"Run `cl distill`; it will ask `{lane}`, which must be logged in."
    else:
        action = "Run `cl distill`."
    amounts = {"session": sessions, "sealed day": days}
    waiting = " and ".join(count(number, noun) for noun, number in amounts.items() if number)
    advice = f"{waiting} queued. {action}" if waiting else ""
    return {"sessions": sessions, "days": days, "lane": lane, "advice": advice}
