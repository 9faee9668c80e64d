"""What the hook knows of Gemini CLI: its payloads, answers, tools and transcripts."""

from __future__ import annotations

import os

from context_lifecycle.guard.verdict import PREFIX
from context_lifecycle.hosts import tools
from context_lifecycle.hosts.events import (
    GATES,
    Adapter,
    Reply,
    common_event,
    text_at,
    with_exit_code,
)
from context_lifecycle.hosts.metering import Reading, Request, token_count
from context_lifecycle.io import compact_json
from context_lifecycle.io.files import last_line_with, list_names

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping
    from typing import Any

    from context_lifecycle.hosts.events import Answer, Event, Payload


# Context from `session_start` would be joined to the prompt, and `--resume` drops such a prompt.
_DELIVERY = {
    "session_start": "hold",
    "user_prompt_submit": "release",
    "pre_tool_use": "hold",
    "post_tool_use": "release",
}


TOOLS: tools.Tools = {
    "run_shell_command": tools.Shell(folder="dir_path"),
    "write_file": tools.Write(path="file_path", text="content"),
    "replace": tools.Edit(path="file_path", text="new_string"),
    "read_file": tools.Read(path="file_path"),
    "read_many_files": tools.Search(path="", glob="include"),
    "list_directory": tools.List(path="dir_path"),
    "glob": tools.Glob(path="dir_path", glob="pattern"),
    "grep_search": tools.Search(path="dir_path", glob="include_pattern"),
    "web_fetch": tools.Fetch(url="prompt url", in_prose=True),
    "invoke_agent": tools.Spawn(prompt="prompt"),
    "complete_task": tools.Finish(),
    **dict.fromkeys(("google_web_search", "activate_skill", "ask_user"), tools.HARMLESS),
    **dict.fromkeys(
        ("update_topic", "write_todos", "enter_plan_mode", "exit_plan_mode"), tools.HARMLESS
    ),
    **dict.fromkeys(("list_background_processes", "read_background_output"), tools.HARMLESS),
}


class GeminiAdapter(Adapter):
    """Gemini CLI drops context before a call, and a subagent's calls look like its parent's."""

    tools = TOOLS
    default_models = ("gemini-2.5-pro",)

    def read_event(self, name: str, payload: Payload, env: Mapping[str, str]) -> Event:
        event = common_event(name, payload).replace(
            project=env.get("GEMINI_PROJECT_DIR", ""),
            client_pid="" if name in GATES else str(os.getppid()),  # a shell waits for the gate
            occasion=text_at(payload, "timestamp"),
            delivery=_DELIVERY.get(name, ""),
        )
        if name == "session_start" and event.source == "resume":
            return event.replace(transcript=_first_transcript(event))
        if name == "user_prompt_submit":
            return event.replace(text=_typed(event.text))
        if name == "post_tool_use":
            return _with_result(event, payload.get("tool_response"))
        if name == "stop":
            return event.replace(text=_last_words(event) or text_at(payload, "prompt_response"))
        return event

    def render(self, name: str, answer: Answer) -> Reply:
        body: dict[str, Any] = {}
        if answer.block:
            context = answer.context if name in GATES else ()
            body = {"decision": "deny", "reason": "\n".join([answer.block, *context])}
        elif answer.context:
            body = {"hookSpecificOutput": {"additionalContext": "\n".join(answer.context)}}
        if answer.ends_turn and answer.block:  # it would refuse the call, even a last checkpoint
            body |= {"continue": False, "stopReason": answer.block}
        if answer.to_user:
            body["systemMessage"] = "\n".join(answer.to_user)
        return Reply(stdout=compact_json.dumps(body) if body else "")

    def subagent_transcripts(self, event: Event) -> Iterator[str]:
        folder = f"{os.path.dirname(event.transcript)}/{event.host_id}"
        yield from (f"{folder}/{name}" for name in list_names(folder) if name.endswith(".jsonl"))

    def read_usage(self, line: bytes) -> Reading | None:
        """A response is written again as its calls progress; compaction's copies lack tokens."""
        if b'"tokens"' not in line:
            return None
        record = compact_json.loads(line)
        if record.get("type") != "gemini" or not (tokens := record.get("tokens")):
            return None
        cached, thoughts, tool = (
            token_count(tokens.get(k) or 0) for k in ("cached", "thoughts", "tool")
        )
        request = Request(
            model=str(record.get("model") or ""),
            input=max(0, token_count(tokens["input"]) - cached) + tool,
            cache_read=cached,
            output=token_count(tokens["output"]) + thoughts,
        )
        return Reading(
            response_id=str(record["id"]),
            at=str(record.get("timestamp", "")),
            requests=[request],
            context=request.tokens,
            ends_batch="toolCalls" not in record,
        )


ADAPTER = GeminiAdapter()


def _first_transcript(event: Event) -> str:
    """A resumed conversation goes on in its first file, though its start names a new one."""
    folder, ending = os.path.dirname(event.transcript), f"-{event.host_id[:8]}.jsonl"
    files = (f"{folder}/{name}" for name in list_names(folder) if name.endswith(ending))
    return next((file for file in files if file != event.transcript), event.transcript)


def _typed(prompt: str) -> str:
    """Strips other hooks' context from a prompt. A blocked stop's reason comes as a prompt too."""
    if prompt.startswith("<hook_context>"):
        prompt = prompt.partition("</hook_context>")[2].lstrip()
    return "" if prompt.startswith(PREFIX) else prompt


def _with_result(event: Event, response: object) -> Event:
    if not event.call or not isinstance(response, dict):
        return event
    content, error = response.get("llmContent"), response.get("error")
    parts = content if isinstance(content, list) else [{"text": content}]
    text = "\n".join(text_at(part, "text") for part in parts if isinstance(part, dict))
    if isinstance(error, dict):
        # A subagent that ended in an error has run, and a failed spawn would give its place back.
        failed = event.call.tool != "invoke_agent"
        return event.replace(failed=failed, output=text_at(error, "message"), delivery="hold")
    if event.call.tool != "run_shell_command":
        return event.replace(output=text)
    shown = text_at(response, "returnDisplay")
    _, found, trailer = text.partition(f"Output: {shown}")
    lines = (trailer if found else text).splitlines()[-5:]
    code = next((line[11:] for line in lines if line.startswith("Exit Code: ")), "")
    output = shown if found else "" if "Output: (empty)" in text else text
    return with_exit_code(event.replace(output=output), int(code) if code.isdecimal() else 0)


def _last_words(event: Event) -> str:
    """The payload runs all the responses of a turn together."""
    try:
        return text_at(
            compact_json.loads(last_line_with(event.transcript, b'"type":"gemini"')), "content"
        )
    except (OSError, ValueError, AttributeError):
        return ""
