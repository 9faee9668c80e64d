"""The one way from a session to lessons, roles and distilling.

Until a project uses them they say nothing, and cost the hook one `stat`.
"""

from __future__ import annotations

import os

from context_lifecycle.config.memory_location import store_dir
from context_lifecycle.config.paths import LEDGER_NAME, DistillFiles
from context_lifecycle.io.files import list_names
from context_lifecycle.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from context_lifecycle.memory.learner import Learner
    from context_lifecycle.session.state import Session


class Delegate(Record):
    """What a subagent's role is chosen by."""

    agent_id: str
    agent_type: str
    prompt: str


def awaited_prompt(session: Session) -> str:
    """Returns the oldest spawn with no agent yet: no host says which one an agent answers."""
    spawns = (e for e in session.tail.find("kind", "spawn") if not e.is_blocked)
    waiting = [spawn.input for spawn in spawns][: session.totals.reserved_subagents]
    return waiting[-1] if waiting else ""


def ended_well(session: Session, agent_id: str, last_words: str) -> bool:
    """Tells whether it gave a report, and its last call neither failed nor was refused."""
    entries = session.tail.find("agent", agent_id)
    last = next((e for e in entries if e.event in ("call", "result", "failure")), None)
    is_stuck = last and (last.event == "failure" or last.is_blocked)
    return bool(last_words.strip()) and not is_stuck


def learner_in(session: Session, agent_id: str = "") -> Learner | None:
    """Returns the session's main agent, or one of its subagents."""
    if not (store := _store_with_ledger(session)):
        return None
    from context_lifecycle.memory.learner import Learner

    return Learner(session, store, agent_id)


def note_session_end(session: Session) -> None:
    """Queues it even if nobody distils yet, so that the first run finds pruned sessions too."""
    from context_lifecycle.memory.distill.queue import enqueue

    enqueue(session)


def distilling_news(session: Session) -> str:
    """Returns a line for the brief of the first session to start after another was queued."""
    if not _uses_distilling(session):
        return ""
    from context_lifecycle.memory.distill.queue import news_for

    return news_for(session.paths)


def distilling_status(session: Session) -> dict[str, Any]:
    """Returns `distill` for `cl status`. Only `advice` is printed."""
    if _uses_distilling(session):
        from context_lifecycle.memory.distill.seal import backlog

        return backlog(session)
    queued = list_names(DistillFiles(session.paths.anchor).queue)
    sessions = {name.rpartition("@")[0] for name in queued if "@" in name}
    return {"sessions": len(sessions), "days": 0, "lane": None, "advice": ""}


def _uses_distilling(session: Session) -> bool:
    marker = DistillFiles(session.paths.anchor).in_use
    return os.path.exists(marker) or bool(_store_with_ledger(session))


def _store_with_ledger(session: Session) -> str:
    store = store_dir(session.paths.anchor, session.policy.memory_store, os.environ)
    return store if os.path.isfile(os.path.join(store, LEDGER_NAME)) else ""
