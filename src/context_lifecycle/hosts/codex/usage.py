"""What Codex's rollouts say was used."""

from __future__ import annotations

from context_lifecycle.hosts.metering import BETWEEN_RESPONSES, Reading, Request, token_count
from context_lifecycle.io import compact_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from context_lifecycle.hosts.events import Event, Payload

DEFAULT_MODELS = ("gpt-6.3-astra",)
_LINES_THAT_COUNT = (
    *(b'"token_usage_record"', b'"token_count"'),
    *(b'"task_started"', b'"thread_settings_applied"'),
)


def subagent_transcripts(event: Event) -> Iterator[str]:
    yield from filter(None, [event.agent_transcript])


def read_usage(line: bytes) -> Reading | None:
    if not any(kind in line for kind in _LINES_THAT_COUNT):
        return None
    record = compact_json.loads(line)
    payload = record["payload"]
    if payload.get("type") == "thread_settings_applied":
        settings = payload["thread_settings"]
        model, tier = (str(settings.get(key) or "") for key in ("model", "service_tier"))
        return Reading(defaults=Request(model=model, tier=tier))
    # Not `token_usage_record`: a response's first calls start before that is written.
    ends_batch = payload.get("type") in ("task_started", "token_count")
    if record.get("type") == "token_usage_record":
        last, total = payload["usage"], payload["thread_token_usage"]
    elif payload.get("type") == "token_count" and payload.get("info"):
        last, total = payload["info"]["last_token_usage"], payload["info"]["total_token_usage"]
    else:
        return BETWEEN_RESPONSES if ends_batch else None
    return Reading(
        response_id=str(payload.get("response_id") or ""),
        at=str(record.get("timestamp", "")),
        requests=[_request(last, str(payload.get("model") or ""))],
        context=token_count(last["total_tokens"]),
        running=(token_count(total["total_tokens"]), _count(total, "cached_input_tokens")),
        ends_batch=ends_batch,
    )


def _request(usage: Payload, model: str) -> Request:
    read, written = _count(usage, "cached_input_tokens"), _count(usage, "cache_write_input_tokens")
    output = _count(usage, "output_tokens")
    fresh = max(0, token_count(usage["total_tokens"]) - output - read - written)
    return Request(model=model, input=fresh, cache_read=read, cache_write=written, output=output)


def _count(usage: Payload, key: str) -> int:
    return token_count(usage.get(key) or 0)
