"""What Claude Code's transcripts say was used."""

from __future__ import annotations

import os

from context_lifecycle.hosts.metering import ClientTotal, Reading, Request, token_count
from context_lifecycle.io import compact_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from context_lifecycle.hosts.events import Event, Payload

DEFAULT_MODELS = ("claude-opus-5-6", "claude-sonnet-5-6")
_LINES_THAT_COUNT = (b'"assistant"', b'"compact_boundary"', b'"cost-state"')
_BILLED_APART = ("advisor_message", "compaction")  # the response's own figures leave these out
_SURCHARGES = {"us": 1.1}  # by `inference_geo`


def subagent_transcripts(event: Event) -> Iterator[str]:
    for folder, _, names in os.walk(f"{event.transcript.removesuffix('.jsonl')}/subagents"):
        yield from (f"{folder}/{n}" for n in names if n[:6] == "agent-" and n.endswith(".jsonl"))


def read_usage(line: bytes) -> Reading | None:
    if not any(kind in line for kind in _LINES_THAT_COUNT):
        return None
    record = compact_json.loads(line)
    if record.get("subtype") == "compact_boundary":
        after = (record.get("compactMetadata") or {}).get("postTokens")
        return Reading(context=token_count(after or 0))
    if record.get("type") == "cost-state":
        return Reading(client_total=_client_total(record))
    if record.get("type") != "assistant" or record["message"].get("model") == "<synthetic>":
        return None
    usage, model = record["message"]["usage"], str(record["message"].get("model") or "")
    steps = usage.get("iterations") or ()
    apart = [step for step in steps if step.get("type") in _BILLED_APART]
    last = [usage, *(step for step in steps if step.get("type") == "message")][-1]
    return Reading(
        response_id=str(record["message"]["id"]),
        at=str(record.get("timestamp", "")),
        requests=[_request(part, str(part.get("model") or model)) for part in (usage, *apart)],
        context=_request(last, model).tokens or None,  # a fork's copies can be zeroed
    )


def _request(usage: Payload, model: str) -> Request:
    written = _count(usage, "cache_creation_input_tokens")
    for_an_hour = _count(usage.get("cache_creation") or {}, "ephemeral_1h_input_tokens")
    return Request(
        model=model,
        input=token_count(usage["input_tokens"] or 0),
        cache_read=_count(usage, "cache_read_input_tokens"),
        cache_write=max(0, written - for_an_hour),
        cache_write_1h=for_an_hour,
        output=_count(usage, "output_tokens"),
        searches=_count(usage.get("server_tool_use") or {}, "web_search_requests"),
        tier="fast" if usage.get("speed") == "fast" else "",
        surcharge=_SURCHARGES.get(usage.get("inference_geo") or "", 1.0),
    )


def _client_total(record: Payload) -> ClientTotal:
    requests = [
        Request(
            model=model,
            input=_count(usage, "inputTokens"),
            cache_read=_count(usage, "cacheReadInputTokens"),
            cache_write=_count(usage, "cacheCreationInputTokens"),
            output=_count(usage, "outputTokens"),
            searches=_count(usage, "webSearchRequests"),
        )
        for model, usage in record["modelUsage"].items()
    ]
    token_count(usd := record["totalCostUSD"])
    return ClientTotal(requests=requests, usd=None if record.get("hasUnknownModelCost") else usd)


def _count(usage: Payload, key: str) -> int:
    return token_count(usage.get(key) or 0)
