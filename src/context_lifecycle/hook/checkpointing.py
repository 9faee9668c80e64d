"""Checkpoints that the hook saves itself: it can write where the agent's shell may not."""

from __future__ import annotations

import os
from collections.abc import Sequence

from context_lifecycle.errors import CLError
from context_lifecycle.guard.verdict import PREFIX
from context_lifecycle.hosts.events import Event
from context_lifecycle.lifecycle import automatic, completion, saving
from context_lifecycle.lifecycle.saving import progress_in
from context_lifecycle.session.state import Session
from context_lifecycle.views.document_facts import fill_status_caches


def save_for_agent(event: Event, session: Session, args: Sequence[str]) -> list[str]:
    """Saves the `cl checkpoint` that has these arguments, and says what became of it."""
    try:
        progress = progress_in(args)
        if progress is None:
            return []
        awaits_validation = progress.done and completion.needs_validation(session)
        if event.agent_id:
            worker = event.agent_type or event.agent_id
            saved = saving.save_subagent_progress(session, progress, event.agent_id, worker)
        else:
            done = progress.done and not awaits_validation
            saved = saving.save_progress(session, progress, done=done, by_hook=True)
    except (CLError, OSError) as error:
        return [f"{PREFIX}The checkpoint was not saved. {error}"]
    fill_status_caches(session)
    text = f"{PREFIX}Checkpoint {saved.checkpoint_id} is saved."
    if awaits_validation and not event.agent_id and os.path.isdir(session.paths.run):
        return [f"{text} `cl` validates the task now, or else once you have stopped."]
    if awaits_validation and not event.agent_id:
        return [f"{text} The task counts as done only once the command has run its validation."]
    return [f"{text} The lease has ended: stop now." if session.totals.closed else text]


def save_draft(session: Session) -> None:
    automatic.save_automatic(session, durable=False)
    fill_status_caches(session)


def save_unasked(session: Session) -> None:
    """Saves a checkpoint when the lease has closed on an agent that would not save one."""
    try:
        automatic.save_unsaved_work(session, at_least_one=True)
    except (CLError, OSError) as error:
        session.notices.append(f"The automatic checkpoint was not saved. {error}")


def reopen_if_edited(session: Session) -> list[str]:
    """Marks the task unfinished if a call has changed files after `--done`."""
    try:
        reopened = automatic.reopen_if_edited(session)
    except (CLError, OSError) as error:
        session.notices.append(f"The changes after `--done` were not saved. {error}")
        return []
    text = "Files have changed since `--done`, so the task is unfinished until you run it again."
    return [PREFIX + text] if reopened else []


def begin_task(session: Session) -> list[str]:
    """Starts a new task, which the first prompt since the context was cleared asks for."""
    try:
        automatic.begin_task(session)
    except (CLError, OSError) as error:
        session.notices.append(f"The new task was not saved. {error}")
    return [f"{PREFIX}This prompt replaces the brief's task and next actions. The lease goes on."]
