import json
from pathlib import Path

from context_lifecycle.hosts.diagnosis import REWIRE, Gate, Result

from .install import INSTALLER


def check_client(anchor, program):
    if not any(gates(anchor)):
        yield Result("fault", "wiring", "The hooks are gone.", REWIRE)


def gates(anchor):
    for path in filter(INSTALLER.has_hooks, INSTALLER.all_files(anchor)):
        argv = json.loads(Path(path).read_text())["pre_tool_use"]
        yield Gate(path, argv, _payload, lambda answer: answer["no"], program=argv[0])


def _payload(cwd, number):
    call = {"tool": "sh", "input": {"line": "ls"}, "call_id": str(number)}
    return json.dumps({"chat": "probe", "in": cwd, "call": call})
