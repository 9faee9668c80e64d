"""Checkpoints that the hook saves itself: it can write where the agent's shell may not."""

from __future__ import annotations

from collections.abc import Sequence

from context_lifecycle.checkpoint import completion, saving
from context_lifecycle.errors import CLError
from context_lifecycle.guard.verdict import PREFIX
from context_lifecycle.hosts.events import Event
from context_lifecycle.journal.session import Session


def save_for_agent(event: Event, session: Session, args: Sequence[str]) -> list[str]:
    """Save the `cl checkpoint` that has these arguments, and say what became of it."""
    from context_lifecycle.cli.checkpoint import parse_arguments

    try:
        progress = parse_arguments(args)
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
    text = f"{PREFIX}Checkpoint {saved.checkpoint_id} is saved, even if this command cannot run."
    if awaits_validation and not event.agent_id:
        return [f"{text} The task counts as done only once the command has run its validation."]
    return [f"{text} The lease has ended: stop now." if session.totals.closed else text]


def save_unasked(session: Session) -> None:
    """The lease has closed on an agent that would not checkpoint."""
    try:
        saving.settle(session, at_least_one=True)
    except (CLError, OSError) as error:
        session.notices.append(f"The automatic checkpoint was not saved. {error}")
