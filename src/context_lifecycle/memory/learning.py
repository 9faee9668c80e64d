"""The way from a session to its project's lessons. With none, it costs the hook one `stat`."""

from __future__ import annotations

import os

from context_lifecycle.record import Record
from context_lifecycle.store.memory_location import LEDGER_NAME, store_dir

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.journal.session import Session
    from context_lifecycle.memory.lessons.learner import Learner


class Spawn(Record):
    """What a subagent's role is chosen by."""

    agent_id: str
    agent_type: str
    prompt: str


def awaited_prompt(session: Session) -> str:
    """The oldest spawn that has no agent yet: a host does not say which one an agent answers."""
    spawns = (e for e in session.tail.find("kind", "spawn") if e.get("decision") != "block")
    waiting = [entry.get("input", "") for entry in spawns][: session.totals.reserved_subagents]
    return str(waiting[-1]) if waiting else ""


def ended_well(session: Session, agent_id: str, last_words: str) -> bool:
    """It gave a report, and its last call neither failed nor was refused."""
    entries = session.tail.find("agent", agent_id)
    last = next((e for e in entries if e["event"] in ("call", "result", "failure")), {})
    is_stuck = last.get("event") == "failure" or last.get("decision") == "block"
    return bool(last_words.strip()) and not is_stuck


def learner_in(session: Session, agent_id: str = "") -> Learner | None:
    """The session's main agent, or one of its subagents."""
    store = store_dir(session.paths.anchor, session.policy.memory_store, os.environ)
    if not os.path.isfile(os.path.join(store, LEDGER_NAME)):
        return None
    from context_lifecycle.memory.lessons.learner import Learner

    return Learner(session, store, agent_id)
