"""The transcripts that `cl` keeps for a host that only reports its usage."""

from __future__ import annotations

import os

from context_lifecycle.io.files import append_line
from context_lifecycle.store.paths import file_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.hosts.events import Event
    from context_lifecycle.store.paths import SessionPaths


def with_kept_transcript(event: Event, paths: SessionPaths) -> Event:
    os.makedirs(paths.reported, exist_ok=True)
    main, agent = (
        f"{paths.reported}/{event.runtime}-{file_name(name)}.jsonl"
        for name in (event.host_id, event.agent_id)
    )
    if not os.path.exists(main):
        append_line(main, "{}")
    if event.usage:
        append_line(agent if event.agent_id else main, event.usage)
    return event.replace(transcript=main, agent_transcript=agent if event.agent_id else "")
