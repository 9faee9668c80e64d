"""What the person tells a run with `cl tell`, and how each message reaches the agent once.

The run keeps every message, for all later briefs. The session at work also gets a copy in its
`unheard` file, which the next call or brief takes away. The hook loads this once that file exists.
"""

from __future__ import annotations

import os
import time

from context_lifecycle.config.paths import RunPaths, SessionPaths
from context_lifecycle.errors import UsageError
from context_lifecycle.io.compact_json import dumps
from context_lifecycle.io.files import append_line, read_json_lines, remove
from context_lifecycle.io.lock import Lock
from context_lifecycle.secrets import redact
from context_lifecycle.text import inert, timestamp

MAX_MESSAGE_BYTES = 4_000


def tell(run: RunPaths, text: str) -> str:
    """Adds a message to the run, and returns the line that it wrote."""
    text = redact(text.strip()).encode(errors="replace").decode()
    if not text:
        raise UsageError("The message is empty.", 'give it in quotes: cl tell "Use Postgres".')
    if len(text.encode()) > MAX_MESSAGE_BYTES:
        problem = f"The message is longer than {MAX_MESSAGE_BYTES:,} bytes, too long for a brief."
        raise UsageError(problem, "put it in a file, and tell the agent to read that.")
    line = dumps({"at": timestamp(time.time()), "text": text})
    append_line(run.told, line)
    return line


def pass_on(session: SessionPaths, line: str) -> None:
    """Leaves what `tell` returned for the session's next call."""
    if os.path.isdir(session.tmp):
        with Lock(session.lock):
            append_line(session.unheard, line)


def messages(file: str) -> list[str]:
    """Returns the texts in a run's `told` file or a session's `unheard` file, oldest first."""
    lines = read_json_lines(file)
    return [inert(str(line["text"])) for line in lines if isinstance(line, dict) and "text" in line]


def take_unheard(session: SessionPaths) -> list[str]:
    """Returns the messages that the agent has not had yet. Nobody gets them a second time."""
    if not os.path.exists(session.unheard):
        return []
    with Lock(session.lock):
        texts = messages(session.unheard)
        remove(session.unheard)
    return texts
