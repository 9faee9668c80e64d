"""Codex. It runs the call if an answer has one key that it does not expect, so none is added."""

from __future__ import annotations

import json
import os

from context_lifecycle.adapters.events import Answer, Event, Reply, common_answer, common_event
from context_lifecycle.adapters.metering import Reading
from context_lifecycle.io.processes import parent_named

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

    from context_lifecycle.adapters.events import Payload


def read_event(name: str, payload: Payload, env: Mapping[str, str]) -> Event:
    event = common_event(name, payload)
    if event.agent_id and not event.agent_transcript:  # it gives a subagent's own, as the main one
        event = event.replace(transcript="", agent_transcript=event.transcript)
    # The payload's `cwd` follows each call's `workdir`; the hook's own stays where Codex started.
    return event.replace(launch_dir=os.getcwd(), client_pid=str(parent_named("codex") or ""))


def render(name: str, answer: Answer) -> Reply:
    body = common_answer(name, answer)
    return Reply(stdout=json.dumps(body) if body else "")


def subagent_transcripts(event: Event) -> Iterator[str]:
    yield from filter(None, [event.agent_transcript])


def read_usage(line: bytes) -> Reading | None:
    if b'"token_usage_record"' not in line and b'"token_count"' not in line:
        return None
    record = json.loads(line)
    payload = record["payload"]
    if record.get("type") == "token_usage_record":
        last, total = payload["usage"], payload["thread_token_usage"]
    elif payload.get("type") == "token_count" and payload.get("info"):
        last, total = payload["info"]["last_token_usage"], payload["info"]["total_token_usage"]
    else:
        return None
    return Reading(
        at=str(record.get("timestamp", "")),
        tokens=int(last["total_tokens"]),
        cached=int(last.get("cached_input_tokens") or 0),
        context=int(last["total_tokens"]),
        running=(int(total["total_tokens"]), int(total.get("cached_input_tokens") or 0)),
    )
