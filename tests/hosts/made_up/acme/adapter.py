import json

from context_lifecycle.hosts.events import Adapter, Event, Reply, ToolCall
from context_lifecycle.hosts.tools import Shell, Write

TOOLS = {"sh": Shell(command="line"), "put": Write(path="to", text="text")}


class AcmeAdapter(Adapter):
    tools = TOOLS

    def read_event(self, name, payload, env):
        call = ToolCall(**payload["call"]) if "call" in payload else None
        return Event(name=name, host_id=payload["chat"], cwd=payload["in"], call=call)

    def render(self, name, answer):
        return Reply(stdout=json.dumps({"no": answer.block, "say": answer.context}))


ADAPTER = AcmeAdapter()
