"""Who is acting on a lesson, and what that allows."""

from __future__ import annotations

from collections.abc import Mapping

from context_lifecycle.journal.events import read_events
from context_lifecycle.record import Record
from context_lifecycle.store.paths import SessionPaths


class Actor(Record):
    kind: str  # person, agent, distiller or automatic
    session: SessionPaths | None = None

    @property
    def is_person(self) -> bool:
        return self.kind == "person"

    @property
    def session_id(self) -> str:
        return self.session.session_id if self.session else ""

    @property
    def may_promote(self) -> bool:
        if self.is_person:
            return True
        events = read_events(self.session.journal) if self.session else []
        validations = [event for event in events if event.event == "validation"]
        return any(e.passed and vars(e).get("approved_by") == "person" for e in validations[-1:])


def actor_in(anchor: str | None, env: Mapping[str, str]) -> Actor:
    from context_lifecycle.journal.bindings import in_agent_shell

    if not in_agent_shell(env):
        return Actor(kind="person")
    from context_lifecycle.journal.directory import named_session

    return Actor(kind="agent", session=named_session(anchor, env) if anchor else None)
