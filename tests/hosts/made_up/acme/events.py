import json

from context_lifecycle.hosts.events import Event, Reply, ToolCall


def read_event(name, payload, env):
    call = ToolCall(**payload["call"]) if "call" in payload else None
    return Event(name=name, host_id=payload["chat"], cwd=payload["in"], call=call)


def render(name, answer):
    return Reply(stdout=json.dumps({"no": answer.block, "say": answer.context}))
