"""Context that a host would drop at one event, kept for the next that reaches the model."""

from __future__ import annotations

import os
import zlib

from context_lifecycle.hosts.events import GATES
from context_lifecycle.io import compact_json
from context_lifecycle.io.files import append_line, read_json_lines, remove

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.hosts.events import Answer, Event
    from context_lifecycle.store.paths import SessionPaths


def deliver(event: Event, paths: SessionPaths, answer: Answer) -> Answer:
    """What is said before a call waits for that tool's result, so that its caller hears it."""
    tool = event.call.tool if event.call else ""
    if event.delivery == "release":
        files = (_file(event, paths, key) for key in dict.fromkeys(("", tool)))
        held = [text for file in files for text in _take(file)]
        return answer.replace(context=[*held, *answer.context]) if held else answer
    if answer.block or not answer.context:
        return answer
    file = _file(event, paths, tool if event.name in GATES else "")
    if event.name == "session_start":
        remove(file)  # a brief that was never delivered is out of date
    os.makedirs(paths.held, exist_ok=True)
    for text in answer.context:
        append_line(file, compact_json.dumps(text))
    return answer.replace(context=())


def _file(event: Event, paths: SessionPaths, tool: str) -> str:
    return f"{paths.held}/{zlib.crc32(ascii((event.host_id, event.agent_id, tool)).encode()):08x}"


def _take(file: str) -> list[str]:
    """Renamed first, so that of two results that arrive together one delivers it."""
    taken = f"{file}.{os.getpid()}"
    try:
        os.rename(file, taken)
    except FileNotFoundError:
        return []
    texts = [text for text in read_json_lines(taken) if isinstance(text, str)]
    remove(taken)
    return texts
