"""What the hook knows of Copilot CLI: its payloads, answers, tools and transcripts."""

from __future__ import annotations

import os
import time

from context_lifecycle.errors import InvalidPayload
from context_lifecycle.guard.verdict import PREFIX
from context_lifecycle.hosts import tools
from context_lifecycle.hosts.events import (
    GATES,
    Adapter,
    Event,
    Reply,
    ToolCall,
    text_at,
    with_exit_code,
)
from context_lifecycle.hosts.metering import Reading, Request, token_count
from context_lifecycle.io import compact_json
from context_lifecycle.io.files import last_line_with, list_names
from context_lifecycle.io.processes import parent_named

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from context_lifecycle.hosts.events import Answer, Payload


# The second dialect renames the tools, but not their arguments.
_OWN_NAMES = {
    "Agent": "task",
    "Bash": "bash",
    "Edit": "edit",
    "Glob": "glob",
    "Grep": "grep",
    "Read": "view",
    "WebFetch": "web_fetch",
    "Write": "create",
    "rg": "grep",
}
_LOOKS_AT_TRANSCRIPT = 50
_EXIT_CODE = " completed with exit code "


TOOLS: tools.Tools = {
    "bash": tools.Shell(),
    "create": tools.Write(path="path", text="file_text"),
    "edit": tools.Edit(path="path", text="new_str"),
    "apply_patch": tools.Patch(text="input"),
    "view": tools.Read(path="path"),
    "glob": tools.Glob(path="paths path", glob="pattern"),
    "grep": tools.Search(path="paths path", glob="glob"),
    "web_fetch": tools.Fetch(),
    "task": tools.Spawn(prompt="prompt"),
    **dict.fromkeys(("read_bash", "stop_bash", "list_bash"), tools.HARMLESS),
    **dict.fromkeys(("read_agent", "write_agent", "list_agents"), tools.HARMLESS),
    **dict.fromkeys(("skill", "ask_user", "fetch_copilot_cli_documentation"), tools.HARMLESS),
    **dict.fromkeys(("sql", "session_store_sql"), tools.HARMLESS),  # the client's own databases
}


class CopilotAdapter(Adapter):
    """Copilot CLI has two dialects: its own, and the one in which it runs Claude Code's hooks."""

    tools = TOOLS
    writes_late = True

    def recognises(self, payload: Payload, env: Mapping[str, str]) -> bool:
        """A Claude Code started from Copilot's shell has the variable, but sends no time."""
        return bool(env.get("COPILOT_CLI")) and "timestamp" in payload

    def read_event(self, name: str, payload: Payload, env: Mapping[str, str]) -> Event:
        agent_id = text_at(payload, "agentId", "agent_id")
        if name == "stop" and agent_id:
            return Event(name="")  # `subagent_stop` follows
        pid = str(parent_named("MainThread") or parent_named("copilot") or "")
        states = f"{env.get('COPILOT_HOME') or os.path.expanduser('~/.copilot')}/session-state"
        host_id = _conversation(payload, states, pid)
        prompt = text_at(payload, "prompt")
        event = Event(
            name=name,
            host_id=host_id,
            cwd=text_at(payload, "cwd"),
            project=env.get("COPILOT_PROJECT_DIR", ""),
            client_pid=pid,
            marks_batches=True,
            transcript=f"{states}/{host_id}/events.jsonl",
            agent_id=agent_id,
            agent_type=text_at(payload, "agentType", "agent_type"),
            source=text_at(payload, "source", "reason", "trigger"),
            # The reason for blocking a stop comes back as a prompt.
            text="" if prompt.startswith(PREFIX) else prompt,
            was_prolonged=payload.get("stop_hook_active") is True,
            occasion=_time_of(payload),
        )
        if name in GATES:
            return event.replace(call=_tool_call(payload), delivery="release")
        if name in ("post_tool_use", "post_tool_use_failure"):
            return _with_result(event.replace(call=_tool_call(payload)), payload)
        if name == "pre_compact" and not agent_id:  # it drops the brief, and no event follows it
            again = event.replace(name="session_start", source="compact", delivery="hold")
            return event.replace(also=[again])
        if name == "subagent_stop":
            return event.replace(text=text_at(payload, "response", "last_assistant_message"))
        return event.replace(text=_last_words(event)) if name == "stop" else event

    def render(self, name: str, answer: Answer) -> Reply:
        """Both dialects take these keys. Nothing reaches the user, and nothing ends a turn."""
        body: dict[str, Any] = {}
        if answer.context:
            body["additionalContext"] = "\n".join(answer.context)
        if answer.block and name in GATES:
            body |= {"permissionDecision": "deny", "permissionDecisionReason": answer.block}
        elif answer.block:
            body |= {"decision": "block", "reason": answer.block}
        return Reply(
            stdout=compact_json.dumps(body) if body else "", stderr="\n".join(answer.to_user)
        )

    def read_usage(self, line: bytes) -> Reading | None:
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


ADAPTER = CopilotAdapter()


def _conversation(payload: Payload, states: str, pid: str) -> str:
    """A subagent names only its parent. When that is a subagent too, the client's lock tells."""
    parent = text_at(payload, "parentAgentId", "parent_agent_id")
    if not parent or os.path.isdir(f"{states}/{parent}"):
        return parent or text_at(payload, "sessionId", "session_id")
    locks = ((f"{states}/{name}/inuse.{pid}.lock", name) for name in list_names(states))
    held = [(os.path.getmtime(lock), name) for lock, name in locks if os.path.exists(lock)]
    return max(held)[1] if held else parent


def _time_of(payload: Payload) -> str:
    """One dialect gives it in milliseconds, and the other as text."""
    given = payload.get("timestamp")
    if not isinstance(given, int) or not 0 < given < 10**14:
        return text_at(payload, "timestamp")
    return time.strftime(f"%Y-%m-%dT%H:%M:%S.{given % 1000:03}Z", time.gmtime(given // 1000))


def _tool_call(payload: Payload) -> ToolCall:
    tool = text_at(payload, "toolName", "tool_name")
    arguments = payload.get("toolArgs", payload.get("tool_input"))
    if not tool:
        raise InvalidPayload("The hook's payload has no `toolName`.")
    if isinstance(arguments, str) and tool in ("apply_patch", "Edit"):
        return ToolCall(tool="apply_patch", input={"input": arguments})
    if arguments is not None and not isinstance(arguments, dict):
        raise InvalidPayload("The hook's payload has a `toolArgs` that is not an object.")
    return ToolCall(tool=_OWN_NAMES.get(tool, tool), input=arguments or {})


def _with_result(event: Event, payload: Payload) -> Event:
    result = payload.get("toolResult", payload.get("tool_result"))
    if event.name == "post_tool_use_failure" or not isinstance(result, dict):
        return event.replace(failed=event.name != "post_tool_use", output=text_at(payload, "error"))
    text = text_at(result, "textResultForLlm", "text_result_for_llm")
    output, _, last = text.rpartition("\n")
    code = last.partition(_EXIT_CODE)[2].removesuffix(">")
    if event.call and event.call.tool == "bash" and code.isdecimal():
        return with_exit_code(event.replace(output=output), int(code))
    return event.replace(output=text)


def _last_words(event: Event) -> str:
    """The transcript is written a moment late, so wait until it tells of this very stop."""

    def last(needle: bytes) -> Any:
        return compact_json.loads(
            last_line_with(event.transcript, needle) or b'{"data":{"input":{}}}'
        )

    try:
        for _ in range(_LOOKS_AT_TRANSCRIPT):
            if _time_of(last(b'"hookType":"agentStop","input"')["data"]["input"]) == event.occasion:
                break
            time.sleep(0.02)
        record = last(b'"type":"assistant.message"')
        return "" if record.get("agentId") else text_at(record["data"], "content")
    except (OSError, ValueError, LookupError, AttributeError):
        return ""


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
