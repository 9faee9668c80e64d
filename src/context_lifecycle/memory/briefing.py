"""What the project's memory adds to a brief. With no store, it loads and says nothing."""

from __future__ import annotations

import os

from context_lifecycle.config.binding_documents import BindingDocuments
from context_lifecycle.errors import CLError
from context_lifecycle.memory.learning import Delegate, learner_in
from context_lifecycle.session.state import Session


class Briefing:
    def __init__(
        self, session: Session, found: BindingDocuments, task: str, spawn: Delegate | None
    ) -> None:
        self._learner = learner_in(session, spawn.agent_id if spawn else "")
        self.lessons = self._lessons(found, task, spawn)
        self.notes = _notes(session.places().memory_store, task)

    def _lessons(self, found: BindingDocuments, task: str, spawn: Delegate | None) -> list[str]:
        if not self._learner:
            return []
        if spawn:
            return self._learner.choose(spawn.prompt or task, spawn.agent_type, is_delegate=True)
        handoff = found.handoff
        was_handed_off = bool(found.record.issuers or handoff.lease.starts_on_first_use)
        return self._learner.choose(task, handoff.target_worker_id, is_delegate=was_handed_off)

    def was_delivered(self, brief: str) -> None:
        if self._learner:
            self._learner.was_briefed(brief)


def _notes(store: str, task: str) -> list[str]:
    if not task or not os.path.isdir(store):
        return []
    import sqlite3

    from context_lifecycle.memory.search.recall import notes_for

    try:
        return notes_for(store, task)
    except (CLError, OSError, sqlite3.Error) as error:  # the work's own brief matters more
        return [f"The memory store could not be searched: {error}"]
