"""Refusing a change of the client's settings that would take the hooks away mid-run."""

from __future__ import annotations

import os

from context_lifecycle.guard.verdict import PREFIX
from context_lifecycle.hosts.events import Answer, Event
from context_lifecycle.hosts.registry import part
from context_lifecycle.journal.session import Session


def judge_change(event: Event, session: Session) -> Answer:
    reloading = part(event.runtime, "reloading")  # only a client that rereads its settings has one
    roots = list(filter(None, (event.project, session.paths.anchor)))
    under_run = os.path.exists(session.paths.run)
    harm = reloading and reloading.harm_in(event.file, roots, hooks_were_passed=under_run)
    if not harm:
        return Answer()
    reason = (
        f"{PREFIX}The change to {event.file} {harm}, so this run keeps its earlier settings. "
        "It applies from the client's next start. [hook-settings]"
    )
    observes = session.policy.guard.mode == "observe"
    with session:
        session.record("settings", decision="allow" if observes else "block", reason=reason)
    return Answer() if observes else Answer(block=reason, to_user=[reason])
