"""Claude Code."""

from __future__ import annotations

from context_lifecycle.hosts.events import (
    Answer,
    Event,
    Reply,
    common_answer,
    common_event,
    occasion_of,
    text_at,
)
from context_lifecycle.io import compact_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from context_lifecycle.hosts.events import Payload

_OTHER_CLIENTS_KEYS = ("conversation_id", "cursor_version", "sessionId", "timestamp", "toolName")


def is_foreign(payload: Payload, env: Mapping[str, str]) -> bool:
    """Whether some other client has fired a hook from these settings, as Cursor does."""
    has_other_keys = any(key in payload for key in _OTHER_CLIENTS_KEYS)
    is_odd = has_other_keys or text_at(payload, "hook_event_name")[:1].islower()
    return "CLAUDE_PID" not in env and (is_odd or "CURSOR_PROJECT_DIR" in env)


def read_event(name: str, payload: Payload, env: Mapping[str, str]) -> Event:
    event = common_event(name, payload)
    calls = payload.get("tool_calls")
    batch = calls if isinstance(calls, list) else ()
    is_notification = event.text.startswith("<task-notification>")
    return event.replace(
        occasion=occasion_of(name, payload),
        project=env.get("CLAUDE_PROJECT_DIR", ""),
        client_pid=env.get("CLAUDE_PID", ""),
        marks_batches="CLAUDE_PID" in env or name == "post_tool_batch",
        env_file=env.get("CLAUDE_ENV_FILE", ""),
        text="" if is_notification else event.text,
        batch=[(text_at(call, "tool_use_id"), text_at(call, "tool_response")) for call in batch],
        failed=name == "post_tool_use_failure",
        file=text_at(payload, "file_path"),
    )


def render(name: str, answer: Answer) -> Reply:
    body = common_answer(name, answer)
    if answer.ends_turn:
        reason = answer.block or "ContextGuard: this lease has ended."
        body |= {"continue": False, "stopReason": reason}
    return Reply(stdout=compact_json.dumps(body) if body else "")
