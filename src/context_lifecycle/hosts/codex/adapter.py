"""What the hook knows of Codex: its payloads, answers, tools and rollouts."""

from __future__ import annotations

import os

from context_lifecycle.hosts import events
from context_lifecycle.hosts.codex.record import HOST
from context_lifecycle.hosts.events import Adapter, Answer, Event, Reply
from context_lifecycle.hosts.metering import BETWEEN_RESPONSES, Reading, Request, token_count
from context_lifecycle.hosts.tools import HARMLESS, Patch, Read, Shell, Spawn
from context_lifecycle.io import compact_json
from context_lifecycle.io.files import last_line_with
from context_lifecycle.io.processes import arguments, parent_named

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping
    from typing import Any

    from context_lifecycle.hosts.events import Payload
    from context_lifecycle.hosts.tools import Tools


_ABOUT_AGENTS = (
    *("wait_agent", "list_agents", "close_agent", "resume_agent", "interrupt_agent"),
    *("followup_task", "send_input", "send_message"),
)
_HARMLESS = (
    *("update_plan", "get_goal", "create_goal", "update_goal", "request_user_input"),
    *("request_permissions", "clocksleep", "clockcurr_time", "web_search", "tool_search"),
    *("list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"),
    *_ABOUT_AGENTS,
    *(HOST.tool_namespace + name for name in _ABOUT_AGENTS),
)
_LINES_THAT_COUNT = (
    *(b'"token_usage_record"', b'"token_count"'),
    *(b'"task_started"', b'"thread_settings_applied"'),
)


TOOLS: Tools = {
    "Bash": Shell(),
    "apply_patch": Patch(text="command input"),
    "view_image": Read(path="path"),
    **dict.fromkeys(
        ("spawn_agent", f"{HOST.tool_namespace}spawn_agent"), Spawn(prompt="message prompt")
    ),
    **dict.fromkeys(_HARMLESS, HARMLESS),
}


class CodexAdapter(Adapter):
    """Codex runs the call if an answer has one key that it does not expect, so none is added."""

    tools = TOOLS
    hides_refusals = True
    default_models = ("gpt-6.3-astra",)

    def read_event(self, name: str, payload: Payload, env: Mapping[str, str]) -> Event:
        event = events.common_event(name, payload)
        if (
            event.agent_id and not event.agent_transcript
        ):  # it gives a subagent's own, as the main one
            event = event.replace(transcript="", agent_transcript=event.transcript)
        if name == "post_tool_use" and (failure := _failure(event, payload)) is not None:
            event = event.replace(failed=True, output=f"{failure}\n{event.output}".strip())
        client = parent_named("codex")
        is_in_daemon = client is not None and b"--managed-daemon" in arguments(client)
        # The payload's `cwd` follows each call's `workdir`; ours stays where Codex started.
        return event.replace(
            launch_dir=os.getcwd(),
            client_pid=str(client or ""),
            is_in_daemon=is_in_daemon,
            occasion=events.occasion_of(name, payload),
        )

    def render(self, name: str, answer: Answer) -> Reply:
        body = events.common_answer(name, answer)
        return Reply(stdout=compact_json.dumps(body) if body else "")

    def read_usage(self, line: bytes) -> Reading | None:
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

    def statements(self, record: Any) -> Iterator[tuple[str, str, str]]:
        if record["type"] != "response_item":
            return
        at, item = str(record.get("timestamp", "")), record["payload"]
        if item["type"] == "message" and item["role"] == "assistant":
            yield at, "words", "".join(part["text"] for part in item["content"])
        elif item.get("name") == "update_plan":
            steps = compact_json.loads(item["arguments"].encode())["plan"]
            yield at, "todos", "; ".join(f"{step['step']} ({step['status']})" for step in steps)

    def refusal(self, transcript: str, call_id: str) -> str:
        """Codex fires no hook for a call that it did not run, so only the rollout tells."""
        try:
            line = last_line_with(
                transcript, f'"call_id":{compact_json.dumps(call_id)},"output"'.encode()
            )
            output = compact_json.loads(line)["payload"]["output"]
        except (OSError, ValueError, LookupError):
            return ""
        has_started = not isinstance(output, str) or "Wall time" in output or "aborted" in output
        return "" if has_started else str(output)


ADAPTER = CodexAdapter()


def _failure(event: Event, payload: Payload) -> str | None:
    """Tells how a call failed. An exit code is only in the rollout, written just before."""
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


def _request(usage: Payload, model: str) -> Request:
    read, written = _count(usage, "cached_input_tokens"), _count(usage, "cache_write_input_tokens")
    output = _count(usage, "output_tokens")
    fresh = max(0, token_count(usage["total_tokens"]) - output - read - written)
    return Request(model=model, input=fresh, cache_read=read, cache_write=written, output=output)


def _count(usage: Payload, key: str) -> int:
    return token_count(usage.get(key) or 0)
