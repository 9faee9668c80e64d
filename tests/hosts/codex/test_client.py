"""What only Codex does."""

import json

import pytest

from tests.rig.codex import Reply, apply_patch, code

pytestmark = pytest.mark.client


def test_the_checkpoint_is_saved_under_the_read_only_sandbox(codex, project):
    project.start("--tool-calls", "1")
    steps = [codex.shell("ls"), codex.shell("ls"), codex.shell('cl checkpoint --summary "seen"')]
    outcome = codex.run(steps, sandbox="read-only")
    assert [saved["operator_summary"] for saved in project.documents("checkpoints")] == ["seen"]
    assert "is saved." in outcome.told


def test_every_file_of_a_patch_is_judged_moves_too(codex, project):
    project.start("--forbid", "infra/")
    both = apply_patch("*** Add File: src/ok\n+x\n*** Add File: infra/no\n+x")
    move = apply_patch("*** Update File: README.md\n*** Move to: infra/README.md\n@@\n-# app\n+x")
    codex.run([both, move])
    assert project.git("status", "--porcelain", "--", "src", "infra", "README.md") == ""


def test_a_shell_patch_fires_twice_and_is_charged_once(codex, project):
    project.start("--tool-calls", "1")
    patch = "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: out\n+x\n*** End Patch\nEOF"
    codex.run([codex.shell(patch)])
    assert (project.root / "out").exists()
    assert project.json("status")["usage"]["tool_calls"] == 1


def test_code_mode_calls_are_each_charged(codex, project):
    project.start("--tool-calls", "3")
    calls = json.dumps([f"touch out{n}" for n in range(8)])
    script = f"await Promise.allSettled({calls}.map(cmd => tools.exec_command({{cmd}})))"
    codex.run([code(script)])
    assert len(list(project.root.glob("out*"))) == 3


def test_the_older_spawn_tool_is_limited_too(codex, project):
    project.start("--subagents", "0")
    spawn = {"type": "function_call", "name": "spawn_agent", "arguments": '{"message": "go"}'}
    outcome = codex.run([spawn | {"namespace": "multi_agent_v1"}], model="gpt-5.5")
    assert "allows no subagents" in outcome.told
    assert not outcome.run.subagent_requests


def test_compaction_brings_the_brief_again_and_lifts_a_full_context(codex, project):
    project.start("--task", "Port the parser", "--context-tokens", "400000")
    steps = [Reply(codex.write("out1"), 460_000, 10), "A summary.", codex.write("out2"), "Done."]
    outcome = codex.run(steps)
    assert "Task: Port the parser" in json.dumps(outcome.run.requests[2]["input"])
    assert (project.root / "out2").exists()
    assert project.json("status")["usage"]["tokens"] == 460_010 + 3 * 110


def test_a_fork_does_not_pay_for_the_past(codex, project):
    codex.run([Reply(codex.write("out1"), 5000, 1), Reply("One.", 5000, 1)])
    [thread] = project.root.glob(".context/tmp/hosts/*")
    codex.run([codex.write("out2"), "Two."], args=["fork", thread.name])
    sessions = [path.name for path in project.root.glob(".context/sessions/s-*")]
    totals = [project.json("status", "--session", name)["usage"]["tokens"] for name in sessions]
    assert sorted(totals) == [220, 10_002]


def test_a_token_limit_without_a_transcript_is_reported(codex, project):
    project.start("--tokens", "100000")
    outcome = codex.run([codex.write("out")], args=["--ephemeral"])
    assert "[usage-unknown]" in outcome.told
    assert project.json("status")["usage"]["tokens"] is None
