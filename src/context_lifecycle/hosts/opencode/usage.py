"""What OpenCode used. It keeps no transcript, so its plugin reports each response as it ends."""

from __future__ import annotations

from context_lifecycle.hosts.metering import Reading, Request, token_count
from context_lifecycle.io import compact_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from context_lifecycle.hosts.events import Event

IS_REPORTED = True
DEFAULT_MODELS = ()  # it depends on the user's provider


def subagent_transcripts(event: Event) -> Iterator[str]:
    yield from filter(None, [event.agent_transcript])


def read_usage(line: bytes) -> Reading | None:
    record = compact_json.loads(line)
    if "id" not in record:
        return None  # an error
    tokens = record["tokens"]
    request = Request(
        model=str(record.get("model") or ""),
        input=token_count(tokens["input"]),
        cache_read=token_count(tokens["cache"]["read"]),
        cache_write=token_count(tokens["cache"]["write"]),
        output=token_count(tokens["output"]) + token_count(tokens["reasoning"]),
    )
    context = request.output if record.get("summary") else request.tokens
    return Reading(response_id=str(record["id"]), requests=[request], context=context)
