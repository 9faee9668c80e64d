"""What the hook knows of OpenCode. The plugin in `adapters/` passes on each hook's arguments."""

from __future__ import annotations

from context_lifecycle.errors import InvalidPayload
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

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from context_lifecycle.hosts.events import Answer, Payload


# Before a call the plugin can only refuse it, so context waits for the result.
_DELIVERY = {
    "pre_tool_use": "hold",
    "post_tool_use": "release",
    "post_tool_use_failure": "hold",
    "user_prompt_submit": "release",
}


TOOLS: tools.Tools = {
    "bash": tools.Shell(folder="workdir"),
    "write": tools.Write(path="filePath", text="content"),
    "edit": tools.Edit(path="filePath", text="newString"),
    "apply_patch": tools.Patch(text="patchText"),
    "read": tools.Read(path="filePath"),
    "glob": tools.Glob(path="path", glob="pattern"),
    "grep": tools.Search(path="path", glob="include"),
    "webfetch": tools.Fetch(),
    "task": tools.Spawn(prompt="prompt"),
    **dict.fromkeys(("websearch", "skill", "todowrite", "question", "invalid"), tools.HARMLESS),
}


class OpenCodeAdapter(Adapter):
    """OpenCode keeps no transcript, so its plugin reports each response as it ends."""

    tools = TOOLS
    reports_usage = True

    def read_event(self, name: str, payload: Payload, env: Mapping[str, str]) -> Event:
        given, output = _object(payload, "input"), _object(payload, "output")
        own_id = text_at(given, "sessionID")
        root_id = text_at(payload, "rootID") or own_id
        event = Event(
            name=name,
            host_id=root_id,
            cwd=text_at(payload, "directory"),
            client_pid=env.get("OPENCODE_PID", ""),
            marks_batches=True,
            agent_id="" if own_id == root_id else own_id,
            agent_type="" if own_id == root_id else text_at(payload, "agent"),
            source=text_at(given, "source"),
            text=text_at(given, "text"),
            was_prolonged=given.get("prolonged") is True,
            delivery=_DELIVERY.get(name, ""),
        )
        if name in GATES:
            return event.replace(call=_tool_call(given, _object(output, "args")))
        if name == "post_tool_use":
            return _with_result(
                event.replace(call=_tool_call(given, _object(given, "args"))), output
            )
        if name == "post_tool_use_failure":
            state = _object(given, "state")
            call = _tool_call(given, _object(state, "input"))
            return event.replace(call=call, failed=True, output=text_at(state, "error"))
        if name == "post_tool_batch":  # a response has ended, or the API has failed
            return event.replace(usage=compact_json.dumps(given))
        if name == "user_prompt_submit":
            return event.replace(text=_unquoted(_text_in(output.get("parts"))))
        return event

    def render(self, name: str, answer: Answer) -> Reply:
        """Never empty: the plugin refuses a call that gets no answer."""
        body = {
            "block": answer.block,
            "context": "\n".join(answer.context),
            "toUser": "\n".join(answer.to_user),
            "endsTurn": answer.ends_turn and bool(answer.block),
        }
        return Reply(
            stdout=compact_json.dumps({key: value for key, value in body.items() if value})
        )

    def read_usage(self, line: bytes) -> Reading | None:
        record = compact_json.loads(line)
        if "id" not in record:
            return None  # an error
        tokens = record["tokens"]
        request = Request(
            model=str(record.get("model") or ""),
            input=token_count(tokens["input"]),
            cache_read=token_count(tokens["cache"]["read"]),
            cache_write=token_count(tokens["cache"]["write"]),
            output=token_count(tokens["output"]) + token_count(tokens["reasoning"]),
        )
        context = request.output if record.get("summary") else request.tokens
        return Reading(response_id=str(record["id"]), requests=[request], context=context)


ADAPTER = OpenCodeAdapter()


def _object(payload: Payload, key: str) -> Payload:
    value = payload.get(key)
    if value is not None and not isinstance(value, dict):
        raise InvalidPayload(f"The hook's payload has an `{key}` that is not an object.")
    return value or {}


def _tool_call(given: Payload, arguments: Payload) -> ToolCall:
    if not (tool := text_at(given, "tool")):
        raise InvalidPayload("The hook's payload has no `input.tool`.")
    return ToolCall(tool=tool, input=arguments, call_id=text_at(given, "callID"))


def _with_result(event: Event, output: Payload) -> Event:
    text = text_at(output, "output") or _text_in(output.get("content"))
    event = event.replace(
        output="" if text == "(no output)" else text, failed=output.get("isError") is True
    )
    code = _object(output, "metadata").get("exit")
    return with_exit_code(event, code) if isinstance(code, int) else event


def _text_in(parts: object) -> str:
    listed = [part for part in parts if isinstance(part, dict)] if isinstance(parts, list) else []
    return "\n".join(filter(None, (text_at(p, "text") for p in listed if not p.get("synthetic"))))


def _unquoted(prompt: str) -> str:
    """`opencode run` quotes an argument that has spaces."""
    inner = prompt[1:-1]
    is_quoted = prompt[:1] == prompt[-1:] == '"' and '"' not in inner.replace('\\"', "")
    return inner.replace('\\"', '"') if is_quoted else prompt
