"""Claude Code."""

from __future__ import annotations

import json
import os

from context_lifecycle.adapters.events import (
    Answer,
    Event,
    Reply,
    common_answer,
    common_event,
    text_at,
)
from context_lifecycle.adapters.metering import Reading, token_count

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

    from context_lifecycle.adapters.events import Payload

_FURTHER_FIELDS = ("cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")


def read_event(name: str, payload: Payload, env: Mapping[str, str]) -> Event:
    event = common_event(name, payload)
    calls = payload.get("tool_calls")
    is_notification = event.text.startswith("<task-notification>")
    return event.replace(
        project=env.get("CLAUDE_PROJECT_DIR", ""),
        client_pid=env.get("CLAUDE_PID", ""),
        marks_batches="CLAUDE_PID" in env or name == "post_tool_batch",
        env_file=env.get("CLAUDE_ENV_FILE", ""),
        text="" if is_notification else event.text,
        batch=[text_at(call, "tool_use_id") for call in calls] if isinstance(calls, list) else (),
        failed=name == "post_tool_use_failure",
        file=text_at(payload, "file_path"),
    )


def render(name: str, answer: Answer) -> Reply:
    body = common_answer(name, answer)
    if answer.ends_turn:
        reason = answer.block or "ContextGuard: this lease has ended."
        body |= {"continue": False, "stopReason": reason}
    return Reply(stdout=json.dumps(body) if body else "")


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
