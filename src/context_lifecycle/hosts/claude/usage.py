"""Token counts in Claude Code's transcripts."""

from __future__ import annotations

import json
import os

from context_lifecycle.hosts.metering import Reading, token_count

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from context_lifecycle.hosts.events import Event

_FURTHER_FIELDS = ("cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")


def subagent_transcripts(event: Event) -> Iterator[str]:
    for folder, _, names in os.walk(f"{event.transcript.removesuffix('.jsonl')}/subagents"):
        yield from (f"{folder}/{n}" for n in names if n[:6] == "agent-" and n.endswith(".jsonl"))


def read_usage(line: bytes) -> Reading | None:
    if b'"assistant"' not in line and b'"compact_boundary"' not in line:
        return None
    record = json.loads(line)
    if record.get("subtype") == "compact_boundary":
        after = (record.get("compactMetadata") or {}).get("postTokens")
        return Reading(context=token_count(after or 0))
    if record.get("type") != "assistant" or record["message"].get("model") == "<synthetic>":
        return None
    usage = record["message"]["usage"]
    counts = (usage["input_tokens"], *map(usage.get, _FURTHER_FIELDS))
    tokens = sum(token_count(n or 0) for n in counts)
    return Reading(
        response_id=str(record["message"]["id"]),
        at=str(record.get("timestamp", "")),
        tokens=tokens,
        cached=int(usage.get("cache_read_input_tokens") or 0),
        context=tokens or None,  # a fork's copies can be zeroed
    )
