"""The made-up client: it makes the calls in its first argument, and prints what it is told."""

import json
import os
import subprocess
import sys
import uuid
from pathlib import Path


def fire(event, **fields):
    payload = json.dumps({"chat": CHAT, "in": os.getcwd(), **fields})
    result = subprocess.run(HOOKS[event], input=payload, text=True, stdout=subprocess.PIPE)
    answer = json.loads(result.stdout)
    print(answer["no"], *answer["say"])
    return not answer["no"]


def work(calls):
    fire("session_start")
    for tool, given in calls:
        call = {"tool": tool, "input": given, "call_id": uuid.uuid4().hex}
        if not fire("pre_tool_use", call=call):
            continue
        if tool == "put":
            Path(given["to"]).write_text(given["text"])
        else:
            subprocess.run(given["line"], shell=True, env=os.environ | {"ACME_CHAT": CHAT})
        fire("post_tool_use", call=call)
    fire("session_end")


if sys.argv[1] == "--version":
    print("acme 1.2.3")
else:
    CHAT = uuid.uuid4().hex
    HOOKS = json.loads(os.environ.get("ACME_HOOKS") or Path(".acme/guard.json").read_text())
    work(json.loads(sys.argv[1]))
