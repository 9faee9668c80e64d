"""What Gemini CLI's transcripts say was used."""

from __future__ import annotations

import os

from context_lifecycle.hosts.metering import Reading, Request, token_count
from context_lifecycle.io import compact_json
from context_lifecycle.io.files import list_names

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from context_lifecycle.hosts.events import Event

DEFAULT_MODELS = ("gemini-2.5-pro",)


def subagent_transcripts(event: Event) -> Iterator[str]:
    folder = f"{os.path.dirname(event.transcript)}/{event.host_id}"
    yield from (f"{folder}/{name}" for name in list_names(folder) if name.endswith(".jsonl"))


def read_usage(line: bytes) -> Reading | None:
    """A response is written again as its calls progress, and compaction's copies have no tokens."""
    if b'"tokens"' not in line:
        return None
    record = compact_json.loads(line)
    if record.get("type") != "gemini" or not (tokens := record.get("tokens")):
        return None
    cached, thoughts, tool = (
        token_count(tokens.get(k) or 0) for k in ("cached", "thoughts", "tool")
    )
    request = Request(
        model=str(record.get("model") or ""),
        input=max(0, token_count(tokens["input"]) - cached) + tool,
        cache_read=cached,
        output=token_count(tokens["output"]) + thoughts,
    )
    return Reading(
        response_id=str(record["id"]),
        at=str(record.get("timestamp", "")),
        requests=[request],
        context=request.tokens,
        ends_batch="toolCalls" not in record,
    )
