"""What any event shows about a session: that a client is at work in it, and where."""

from __future__ import annotations

import os

from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.io.processes import identify

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.hosts.events import Event
    from context_lifecycle.journal.session import Session


def note_activity(session: Session, event: Event) -> None:
    """Bring the totals in hand up to date. The next journal line saves them."""
    totals = session.totals
    client = identify(int(event.client_pid)) if event.client_pid.isdigit() else ""
    session.totals = totals.replace(
        runtime=event.runtime,
        client=client or totals.client,
        idle=False,
        started_at=totals.started_at or session.now,
        marks_batches=event.marks_batches
        or (totals.marks_batches and totals.runtime == event.runtime),
        checkout=totals.checkout if totals.runtime else _checkout(session, event),
    )


def _checkout(session: Session, event: Event) -> str:
    """Empty when it is the anchor's own, so that moving the repository changes nothing."""
    anchor, folder = session.paths.anchor, event.project or event.cwd
    checkout = checkout_of(os.path.realpath(folder)) if folder else None
    if not checkout or checkout == (checkout_of(anchor) or anchor):
        return session.totals.checkout
    return checkout


def cwd_of(session: Session, event: Event) -> str:
    return event.cwd or event.project or session.checkout
