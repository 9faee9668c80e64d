"""Token counts in Codex's rollouts."""

from __future__ import annotations

import json

from context_lifecycle.hosts.metering import BETWEEN_RESPONSES, Reading, token_count

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from context_lifecycle.hosts.events import Event, Payload


def subagent_transcripts(event: Event) -> Iterator[str]:
    yield from filter(None, [event.agent_transcript])


def read_usage(line: bytes) -> Reading | None:
    kinds = (b'"token_usage_record"', b'"token_count"', b'"task_started"')
    if not any(kind in line for kind in kinds):
        return None
    record = json.loads(line)
    payload = record["payload"]
    # Not `token_usage_record`: a response's first calls start before that is written.
    ends_batch = payload.get("type") in ("task_started", "token_count")
    if record.get("type") == "token_usage_record":
        last, total = payload["usage"], payload["thread_token_usage"]
    elif payload.get("type") == "token_count" and payload.get("info"):
        last, total = payload["info"]["last_token_usage"], payload["info"]["total_token_usage"]
    else:
        return BETWEEN_RESPONSES if ends_batch else None
    tokens, cached = _counts(last)
    return Reading(
        at=str(record.get("timestamp", "")),
        tokens=tokens,
        cached=cached,
        context=tokens,
        running=_counts(total),
        ends_batch=ends_batch,
    )


def _counts(usage: Payload) -> tuple[int, int]:
    return token_count(usage["total_tokens"]), token_count(usage.get("cached_input_tokens") or 0)
