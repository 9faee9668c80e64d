"""Telling the person what binds this session, where that is not what they would expect."""

from __future__ import annotations

import zlib

from context_lifecycle.hosts.events import GATES
from context_lifecycle.hosts.registry import record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.hosts.events import Event
    from context_lifecycle.journal.session import Session

_IN_DAEMON = (
    "This conversation runs in {title}'s shared daemon, which cannot see this terminal's session, "
    "so it has a lease of its own from the config. `cl run -- {program}` applies one of yours."
)


def give_notices(event: Event, session: Session) -> None:
    """At a conversation's start, and once more when work begins. A subagent's are not shown."""
    cautions = {f"caution:{zlib.crc32(ascii(c).encode()):08x}": c for c in session.policy.cautions}
    if event.name == "session_start" and event.source != "compact":
        host = record(event.runtime)
        session.notices += cautions.values()
        if event.is_in_daemon:
            session.notices.append(_IN_DAEMON.format(title=host.title, program=host.program))
    elif event.name in (*GATES, "stop") and not event.agent_id:
        for key in set(cautions).difference(session.totals.told):
            with session:
                session.notice(cautions[key], told=(*session.totals.told, key))
