"""What a host says and what it is told, in terms that no longer depend on which host it is."""

from __future__ import annotations

import time
import zlib

from context_lifecycle.errors import InvalidPayload
from context_lifecycle.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence
    from typing import Any, Protocol

    from context_lifecycle.hosts.metering import Reading
    from context_lifecycle.hosts.tools import Tools

    Payload = Mapping[str, Any]
else:
    Protocol = object  # `typing` is too slow for the hook to import

# The events that ask whether a call may run. Only these are ever refused for a fault.
GATES = ("pre_tool_use", "pre_skill_shell_command")
_OCCASION_SECONDS = 300  # an equal payload after this is another event
_OUTPUT_KEYS = ("stdout", "stderr", "output", "text", "content", "file", "result", "agentId")


class ToolCall(Record):
    tool: str
    input: Payload
    call_id: str = ""
    parent_id: str = ""  # the call that this is a second event of


class Event(Record):
    name: str  # in snake case, such as `pre_tool_use`
    runtime: str = ""
    host_id: str = ""  # the host's name for the conversation
    cwd: str = ""
    project: str = ""  # where the client was launched, if the host says
    launch_dir: str = ""  # the same, inferred
    client_pid: str = ""
    marks_batches: bool = False  # `post_tool_batch` will follow each model response
    transcript: str = ""
    agent_id: str = ""
    agent_type: str = ""
    agent_transcript: str = ""
    source: str = ""  # why a session starts, ends or is compacted
    text: str = ""  # the prompt, or the agent's last words
    call: ToolCall | None = None
    batch: Sequence[tuple[str, str]] = ()  # one model response: each call's id and its answer
    output: str = ""
    failed: bool = False
    was_prolonged: bool = False  # by a Stop hook, in this turn
    file: str = ""  # the settings file that changed
    env_file: str = ""  # exports appended here reach the agent's shell
    also: Sequence[Event] = ()  # further events in the same payload, unless this one is blocked
    usage: str = ""  # a line for `read_usage`, from a host that has no transcript
    caution: str = ""  # for the user, when this host first works in a session
    occasion: str = ""  # the same for each copy of the hook that fires
    delivery: str = ""  # hold: the host would drop context here; release: it takes what was held
    is_in_daemon: bool = False  # the hook has the variables of some other terminal


class Answer(Record):
    """The empty answer is silence."""

    block: str = ""  # the reason, for the model
    context: Sequence[str] = ()  # for the model
    to_user: Sequence[str] = ()
    ends_turn: bool = False


class Reply(Record):
    """What the hook process prints, and how it exits."""

    stdout: str = ""
    stderr: str = ""
    exit_code: int = 0


class Adapter(Protocol):
    """Translates for one host. Its `adapter.py` has one, as ADAPTER; the hook loads no more."""

    tools: Tools
    default_models: tuple[str, ...] = ()  # their prices are looked up before the first call
    reports_usage: bool = False  # in its events, since it keeps no transcript
    writes_late: bool = False  # its transcript reaches the disk in batches
    hides_refusals: bool = False  # no event tells of a call that it refused; `refusal` does

    def read_event(self, name: str, payload: Payload, env: Mapping[str, str]) -> Event: ...

    def render(self, name: str, answer: Answer) -> Reply: ...

    def is_foreign(self, payload: Payload, env: Mapping[str, str]) -> bool:
        """Tells whether an unknown client has fired a hook from this host's settings."""
        return False

    def recognises(self, payload: Payload, env: Mapping[str, str]) -> bool:
        """Tells whether this host has fired a hook from another host's settings."""
        return False

    def read_usage(self, line: bytes) -> Reading | None:
        """Returns what one line of a transcript says was used."""
        return None

    def subagent_transcripts(self, event: Event) -> Iterator[str]:
        return filter(None, [event.agent_transcript])

    def statements(self, record: Any) -> Iterator[tuple[str, str, str]]:
        """Yields the time, kind (`todos`, one more `todo`, or `words`) and text of each one."""
        return iter(())

    def refusal(self, transcript: str, call_id: str) -> str:
        """Returns what the host told the model instead of running a call; empty if it ran it."""
        return ""


def text_at(payload: Payload, *keys: str) -> str:
    """Returns the first of these fields that holds text."""
    return next((v for key in keys if isinstance(v := payload.get(key), str) and v), "")


def common_event(name: str, payload: Payload) -> Event:
    """Returns the fields that most clients name alike."""
    response = payload.get("tool_response")
    return Event(
        name=name,
        host_id=text_at(payload, "session_id"),
        cwd=text_at(payload, "cwd"),
        transcript=text_at(payload, "transcript_path"),
        agent_id=text_at(payload, "agent_id"),
        agent_type=text_at(payload, "agent_type"),
        agent_transcript=text_at(payload, "agent_transcript_path"),
        source=text_at(payload, "source", "reason", "trigger"),
        text=text_at(payload, "prompt", "last_assistant_message"),
        call=_tool_call(payload) if name in GATES or "tool_name" in payload else None,
        output=text_at(payload, "error") or _output(response),
        was_prolonged=payload.get("stop_hook_active") is True,
    )


def occasion_of(name: str, payload: Payload) -> str:
    """Identifies an event whose payload has no time. Calls have ids, which tell copies apart."""
    if name in GATES or name.startswith("post_tool"):
        return ""
    return f"{time.time() // _OCCASION_SECONDS:.0f}-{zlib.crc32(ascii(payload).encode()):08x}"


def _tool_call(payload: Payload) -> ToolCall:
    tool, arguments = text_at(payload, "tool_name"), payload.get("tool_input")
    if not tool:
        raise InvalidPayload("The hook's payload has no `tool_name`.")
    if arguments is not None and not isinstance(arguments, dict):
        raise InvalidPayload("The hook's payload has a `tool_input` that is not an object.")
    return ToolCall(
        tool=tool,
        input=arguments or {},
        call_id=text_at(payload, "tool_use_id"),
        parent_id=text_at(payload, "parent_tool_use_id"),
    )


def _output(response: object) -> str:
    """Returns the text in a tool's response, whatever its shape."""
    if isinstance(response, dict):
        is_a_write = "structuredPatch" in response  # its `content` is the input again
        response = [] if is_a_write else [response.get(key) for key in _OUTPUT_KEYS]
    if isinstance(response, list):
        return "\n".join(filter(None, map(_output, response)))
    return response if isinstance(response, str) else ""


def with_exit_code(event: Event, code: int) -> Event:
    """Marks a shell command's result as failed, unless its exit code is 0."""
    output = f"Exit code {code}\n{event.output}".strip()
    return event.replace(failed=True, output=output) if code else event


def common_answer(name: str, answer: Answer) -> dict[str, Any]:
    """Returns the keys that Claude Code and Codex accept. `allow` would skip their own prompts."""
    body: dict[str, Any] = {}
    specific = {"additionalContext": "\n".join(answer.context)} if answer.context else {}
    if answer.block and name in GATES:
        specific |= {"permissionDecision": "deny", "permissionDecisionReason": answer.block}
    elif answer.block:
        body |= {"decision": "block", "reason": answer.block}
    if specific:
        body["hookSpecificOutput"] = {"hookEventName": name.title().replace("_", ""), **specific}
    if answer.to_user:
        body["systemMessage"] = "\n".join(answer.to_user)
    return body
