"""Codex. It runs the call if an answer has one key that it does not expect, so none is added."""

from __future__ import annotations

import os

from context_lifecycle.hosts.events import (
    Answer,
    Event,
    Reply,
    common_answer,
    common_event,
    occasion_of,
)
from context_lifecycle.io import compact_json
from context_lifecycle.io.files import last_line_with
from context_lifecycle.io.processes import arguments, parent_named

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from context_lifecycle.hosts.events import Payload


def read_event(name: str, payload: Payload, env: Mapping[str, str]) -> Event:
    event = common_event(name, payload)
    if event.agent_id and not event.agent_transcript:  # it gives a subagent's own, as the main one
        event = event.replace(transcript="", agent_transcript=event.transcript)
    if name == "post_tool_use" and (failure := _failure(event, payload)) is not None:
        event = event.replace(failed=True, output=f"{failure}\n{event.output}".strip())
    client = parent_named("codex")
    is_in_daemon = client is not None and b"--managed-daemon" in arguments(client)
    # The payload's `cwd` follows each call's `workdir`; the hook's own stays where Codex started.
    return event.replace(
        launch_dir=os.getcwd(),
        client_pid=str(client or ""),
        is_in_daemon=is_in_daemon,
        occasion=occasion_of(name, payload),
    )


def _failure(event: Event, payload: Payload) -> str | None:
    """How a call failed. A command's exit code is only in the rollout, written just before."""
    response = payload.get("tool_response")
    if isinstance(response, dict) and response.get("isError") is True:
        return ""
    if not event.call or event.call.tool != "Bash" or not event.call.call_id:
        return None
    needle = f'"id":{compact_json.dumps(event.call.call_id)}'.encode()
    try:
        line = last_line_with(event.agent_transcript or event.transcript, needle)
        item = compact_json.loads(line)["payload"]["item"]
        code, steps = item["exit_code"], [step["type"] for step in item.get("parsed_cmd", ())]
    except (OSError, ValueError, LookupError, TypeError):
        return None  # the rollout's format is not promised, and `--ephemeral` writes none
    found_nothing = code == 1 and steps[-1:] == ["search"] and not event.output.strip()
    return f"Exit code {code}" if code and not found_nothing else None


def render(name: str, answer: Answer) -> Reply:
    body = common_answer(name, answer)
    return Reply(stdout=compact_json.dumps(body) if body else "")
