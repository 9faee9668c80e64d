"""What the hook loads on every call."""

import json
import shutil
import sys

import pytest

from tests.project import ROOT

# Beyond what Python starts with, and the package's own light modules.
ALSO_LOADED = {"__future__", "_json", "fcntl", "gc", "zlib"}
HEAVY_PACKAGES = ("models", "memory", "lifecycle", "views", "cli")
LIST_AT_EXIT = """import os, sys
leave = os._exit
os._exit = lambda code: (print(*sys.modules, file=sys.stderr, flush=True), leave(code))
"""


def imported(project, code, *args, stdin=""):
    done = project.run(sys.executable, "-I", "-c", LIST_AT_EXIT + code, *args, stdin=stdin)
    return set(done.stderr.split())


@pytest.mark.parametrize(
    ("tool", "given"),
    [("Write", {"file_path": "src/new.py", "content": "x = 1"}), ("Bash", {"command": "ls | wc"})],
)
def test_the_hook_loads_only_light_modules(project, host, tool, given):
    project.start("--allow", "src/")
    host.write("src/new.py")
    anyway = imported(project, "os._exit(0)") | ALSO_LOADED
    call = {"tool_name": tool, "tool_input": given, "tool_use_id": "a", "tool_response": {}}
    for event in ("PreToolUse", "PostToolUse", "PostToolBatch"):
        payload = json.dumps(host.payload(event, **call))
        loaded = imported(project, *host.argv(event)[3:], stdin=payload) - anyway
        own = {name for name in loaded if name.startswith("context_lifecycle")}
        assert loaded - own == set()
        assert [name for name in own if name.split(".")[1:2] in ([p] for p in HEAVY_PACKAGES)] == []
        assert "context_lifecycle.session.journal" in own


def test_a_quick_import_never_runs_stale_code(project):
    package = project.root / "context_lifecycle"
    project.write("context_lifecycle/__init__.py", "")
    project.write("context_lifecycle/inner/__init__.py", "")
    project.write("context_lifecycle/outer.py", "from context_lifecycle.inner import leaf\n")
    shutil.copy(ROOT / "src/context_lifecycle/importing.py", package)
    code = (
        "from context_lifecycle.importing import import_quickly\n"
        "leaf = import_quickly('context_lifecycle.outer', fromlist=['leaf']).leaf\n"
        "print(leaf.VALUE, 'by Python' if leaf.__spec__ else 'quickly')"
    )
    for value in (1, 22):
        project.write("context_lifecycle/inner/leaf.py", f"VALUE = {value}\n")
        runs = [project.run(sys.executable, "-c", code).stdout for _ in range(2)]
        assert runs == [f"{value} by Python\n", f"{value} quickly\n"]
