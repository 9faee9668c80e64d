"""What the hook loads on every call."""

import json
import sys

import pytest

# Beyond what Python starts with, and the package's own light modules.
ALSO_LOADED = {"__future__", "_json", "fcntl", "gc", "types", "zlib"}
HEAVY_PACKAGES = ("models", "memory", "lifecycle", "views", "cli")


def imported(project, *args, stdin=""):
    lines = project.run(sys.executable, "-X", "importtime", *args, stdin=stdin).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


@pytest.mark.parametrize(
    ("tool", "given"),
    [("Write", {"file_path": "src/new.py", "content": "x = 1"}), ("Bash", {"command": "ls | wc"})],
)
def test_the_hook_loads_only_light_modules(project, host, tool, given):
    project.start("--allow", "src/")
    host.write("src/new.py")
    anyway = imported(project, "-I", "-c", "pass") | ALSO_LOADED
    call = {"tool_name": tool, "tool_input": given, "tool_use_id": "a", "tool_response": {}}
    for event in ("PreToolUse", "PostToolUse", "PostToolBatch"):
        payload = json.dumps(host.payload(event, **call))
        loaded = imported(project, *host.argv(event)[1:], stdin=payload) - anyway
        own = {name for name in loaded if name.startswith("context_lifecycle")}
        assert loaded - own == set()
        assert [name for name in own if name.split(".")[1:2] in ([p] for p in HEAVY_PACKAGES)] == []
        assert "context_lifecycle.session.journal" in own
