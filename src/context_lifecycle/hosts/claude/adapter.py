"""What the hook knows of Claude Code: its payloads, answers, tools and transcripts."""

from __future__ import annotations

import os

from context_lifecycle.guard.action import Action, Effect
from context_lifecycle.hosts import events, tools
from context_lifecycle.hosts.events import Adapter, Answer, Event, Reply, text_at
from context_lifecycle.hosts.metering import ClientTotal, Reading, Request, token_count
from context_lifecycle.io import compact_json
from context_lifecycle.io.files import read_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping
    from typing import Any

    from context_lifecycle.guard.facts import Places
    from context_lifecycle.hosts.events import Payload, ToolCall


_OTHER_CLIENTS_KEYS = ("conversation_id", "cursor_version", "sessionId", "timestamp", "toolName")
_PATH = "file_path notebook_path path"
_TEXT = "content new_string new_source"
_HARMLESS = (
    *("AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "TodoRead", "TodoWrite", "ToolSearch"),
    *("TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskOutput", "TaskStop", "BashOutput"),
    *("KillShell", "KillBash", "WebSearch", "CronCreate", "CronDelete", "CronList", "Sleep"),
    *("ScheduleWakeup", "SendMessage", "ListAgents", "TeamCreate", "TeamDelete", "SlashCommand"),
    *("EnterWorktree", "ExitWorktree", "ListMcpResourcesTool", "ReadMcpResourceTool"),
    *("WaitForMcpServers", "PushNotification", "StructuredOutput", "SendUserMessage"),
)
_LINES_THAT_COUNT = (b'"assistant"', b'"compact_boundary"', b'"cost-state"')
_BILLED_APART = ("advisor_message", "compaction")  # the response's own figures leave these out
_SURCHARGES = {"us": 1.1}  # by `inference_geo`


def _monitor(call: ToolCall, cwd: str, places: Places) -> Action:
    socket = call.input.get("ws")
    if not socket:
        return tools.Shell(aliases=())(call, cwd, places)
    url = text_at(socket, "url") if isinstance(socket, dict) else str(socket)
    return Action(tool=call.tool, kind="fetch", effects=(Effect(kind="fetch", target=url),))


def _workflow(call: ToolCall, cwd: str, places: Places) -> Action:
    return Action(tool=call.tool, kind="launcher")


def _skill(call: ToolCall, cwd: str, places: Places) -> Action:
    """A fork that is not found here, such as a plugin's, is still counted when it starts."""
    name = os.path.basename(text_at(call.input, "skill")).replace("\0", "")[:200]
    for root in (places.checkout, places.home):
        for file in (f"skills/{name}/SKILL.md", f"commands/{name}.md"):
            header = (read_bytes(f"{root}/.claude/{file}", 8192) or b"").partition(b"\n---")[0]
            if b"\ncontext:fork" in header.translate(None, b" \"'"):
                return Action(tool=call.tool, kind="launcher")
    return Action(tool=call.tool)


TOOLS: tools.Tools = {
    "Bash": tools.Shell(),
    "PowerShell": tools.Shell(aliases=()),
    "Monitor": _monitor,
    **dict.fromkeys(("Read", "NotebookRead"), tools.Read(path=_PATH)),
    "LS": tools.List(path="path"),
    "Write": tools.Write(path=_PATH, text=_TEXT),
    **dict.fromkeys(
        ("Edit", "MultiEdit", "NotebookEdit"), tools.Edit(path=_PATH, text=_TEXT, aliases=())
    ),
    "Glob": tools.Glob(path="path", glob="pattern"),
    "Grep": tools.Search(path="path", glob="glob", splits_glob=True),
    "WebFetch": tools.Fetch(),
    **dict.fromkeys(("Agent", "Task"), tools.Spawn(prompt="prompt")),
    "Workflow": _workflow,
    "Skill": _skill,
    **dict.fromkeys(_HARMLESS, tools.HARMLESS),
}


class ClaudeAdapter(Adapter):
    tools = TOOLS
    default_models: tuple[str, ...] = ("claude-opus-5-6", "claude-sonnet-5-6")

    def is_foreign(self, payload: Payload, env: Mapping[str, str]) -> bool:
        """Cursor, for one, runs the hooks in Claude Code's settings."""
        has_other_keys = any(key in payload for key in _OTHER_CLIENTS_KEYS)
        is_odd = has_other_keys or text_at(payload, "hook_event_name")[:1].islower()
        return "CLAUDE_PID" not in env and (is_odd or "CURSOR_PROJECT_DIR" in env)

    def read_event(self, name: str, payload: Payload, env: Mapping[str, str]) -> Event:
        event = events.common_event(name, payload)
        calls = payload.get("tool_calls")
        batch = calls if isinstance(calls, list) else ()
        is_notification = event.text.startswith("<task-notification>")
        return event.replace(
            occasion=events.occasion_of(name, payload),
            project=env.get("CLAUDE_PROJECT_DIR", ""),
            client_pid=env.get("CLAUDE_PID", ""),
            marks_batches="CLAUDE_PID" in env or name == "post_tool_batch",
            env_file=env.get("CLAUDE_ENV_FILE", ""),
            text="" if is_notification else event.text,
            batch=[
                (text_at(call, "tool_use_id"), text_at(call, "tool_response")) for call in batch
            ],
            failed=name == "post_tool_use_failure",
            file=text_at(payload, "file_path"),
        )

    def render(self, name: str, answer: Answer) -> Reply:
        body = events.common_answer(name, answer)
        if answer.ends_turn:
            reason = answer.block or "ContextGuard: this lease has ended."
            body |= {"continue": False, "stopReason": reason}
        return Reply(stdout=compact_json.dumps(body) if body else "")

    def subagent_transcripts(self, event: Event) -> Iterator[str]:
        for folder, _, names in os.walk(f"{event.transcript.removesuffix('.jsonl')}/subagents"):
            yield from (
                f"{folder}/{n}" for n in names if n[:6] == "agent-" and n.endswith(".jsonl")
            )

    def read_usage(self, line: bytes) -> Reading | None:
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
        if "anthropic." in (asked := str(record.get("requestedModel"))) and model in asked:
            model = asked  # Amazon Bedrock's reply leaves out the region, which sets the price
        steps = usage.get("iterations") or ()
        apart = [step for step in steps if step.get("type") in _BILLED_APART]
        last = [usage, *(step for step in steps if step.get("type") == "message")][-1]
        return Reading(
            response_id=str(record["message"]["id"]),
            at=str(record.get("timestamp", "")),
            requests=[_request(part, str(part.get("model") or model)) for part in (usage, *apart)],
            context=_request(last, model).tokens or None,  # a fork's copies can be zeroed
        )

    def statements(self, record: Any) -> Iterator[tuple[str, str, str]]:
        if record["type"] != "assistant" or record["message"].get("model") == "<synthetic>":
            return
        at = str(record.get("timestamp", ""))
        for block in record["message"]["content"]:
            if block["type"] == "text":
                yield at, "words", str(block["text"])
            elif block.get("name") == "ExitPlanMode":
                yield at, "todos", str(block["input"]["plan"])
            elif block.get("name") == "TaskCreate":
                yield at, "todo", str(block["input"]["subject"])
            elif block.get("name") == "TodoWrite":
                steps = (
                    f"{todo['content']} ({todo['status']})" for todo in block["input"]["todos"]
                )
                yield at, "todos", "; ".join(steps)


ADAPTER = ClaudeAdapter()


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
