"""What Copilot CLI's transcripts say was used."""

from __future__ import annotations

from context_lifecycle.hosts.metering import Reading, Request, token_count
from context_lifecycle.io import compact_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from context_lifecycle.hosts.events import Event, Payload

DEFAULT_MODELS = ()  # it depends on the user's plan


def subagent_transcripts(event: Event) -> Iterator[str]:
    """Their records are in the main one."""
    return iter(())


def read_usage(line: bytes) -> Reading | None:
    if b'"session.usage_record"' not in line and b'"session.compaction_complete"' not in line:
        return None
    record = compact_json.loads(line)
    data, is_main = record["data"], not record.get("agentId")
    reading = Reading(response_id=str(record["id"]), at=str(record.get("timestamp", "")))
    if record["type"] == "session.usage_record":
        request = _request(data["usage"])
        context = request.tokens if is_main else None
        return reading.replace(requests=[request], context=context, ends_batch=is_main)
    if record["type"] == "session.compaction_complete" and data.get("compactionTokensUsed"):
        left = data.get("postCompactionTokens") if is_main else None
        requests = [_request(data["compactionTokensUsed"])]
        return reading.replace(requests=requests, context=left and token_count(left))
    return None


def _request(usage: Payload) -> Request:
    read, written = (
        token_count(usage.get(k) or 0) for k in ("cacheReadTokens", "cacheWriteTokens")
    )
    return Request(
        model=str(usage.get("model") or ""),
        input=max(0, token_count(usage["inputTokens"]) - read - written),
        cache_read=read,
        cache_write=written,
        output=token_count(usage["outputTokens"]),
    )
