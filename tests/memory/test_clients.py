"""One store between the real clients."""

import hashlib
import json
import re
from pathlib import Path

import pytest

from tests.memory.notes import write
from tests.project import CL
from tests.rig import claude, codex

pytestmark = pytest.mark.client

NOTE = """---
name: Staging port
description: Where staging listens
type: project
aliases: [harbour]
---

Staging listens on port 8471.
"""


def test_claude_code_writes_and_codex_recalls(repo, claude_bin, codex_bin):
    store = Path(repo.json("memory", "connect", "claude")["store"])
    repo.cl(
        "memory", "add", "use-pnpm", "--type", "user", "--description", "Never install with npm"
    )
    file = store / "staging-port.md"
    saving = claude.Call("Write", {"file_path": str(file), "content": NOTE})
    wrote = claude.run_claude(repo.root, [saving, "saved"], args=(), home=repo.home)
    assert "Never install with npm" in wrote.told()
    assert not wrote.results()[0].is_error
    assert "metadata:" in file.read_text()  # the client took it for a memory, and rewrote it

    patience = "startup_timeout_sec=60,required=true"
    server = f'mcp_servers.cl={{command={json.dumps(CL)},args=["mcp"],{patience}}}'
    steps = [codex.call("recall", "mcp__cl", query="what is the harbour?"), "done"]
    asked = codex.run_codex(repo.root, steps, args=["-c", server], home=repo.home)
    [output] = asked.tool_outputs()
    answer = json.loads(output[output.index("{") :])
    assert answer["status"] == "match"
    assert answer["results"][0]["snippet"] == "Staging listens on port 8471."
    assert answer["receipt"]["source_sha256"] == hashlib.sha256(file.read_bytes()).hexdigest()


def test_a_connected_codex_can_write_and_recall_in_its_sandbox(repo, codex_bin):
    store = Path(repo.json("memory", "connect", "codex")["store"])
    add = f"{CL} memory add kiln --type user --description 'Fires at dawn'"
    steps = [codex.shell(f"{add} && {CL} memory recall dawn", yield_time_ms=30_000), "done"]
    closed_tmp = [
        "-c",
        "sandbox_workspace_write.exclude_slash_tmp=true",
    ]  # the test's HOME is there
    run = codex.run_codex(repo.root, steps, args=closed_tmp, home=repo.home)
    assert run.told("## Shared memory")
    assert "kiln: Fires at dawn" in run.tool_outputs()[0]
    assert (store / "kiln.md").exists() and not (repo.home / ".cache").exists()


def test_claude_codes_own_notes_still_load_once_it_is_connected(repo, claude_bin):
    def told():
        return claude.run_claude(repo.root, ["hello"], args=(), home=repo.home).requests[0].body

    own = Path(re.search(r"/[^\s`\"]+/projects/[^/]+/memory", json.dumps(told()))[0])
    write(own, "staging-port.md", NOTE)
    write(own, "MEMORY.md", "- [Staging](staging-port.md) — the harbour's number\n")
    store = repo.json("memory", "connect", "claude")["store"]
    assert all(text in json.dumps(told()) for text in ("the harbour's number", store))
    assert repo.json("memory", "recall", "harbour")["status"] == "match"
