import json
import shutil
import time

import pytest

from tests.hosts.recorded import UNDER_COPILOT, fire, recorded
from tests.project import DATA


def send(project, event, name, **changed):
    runtime = "claude" if name.startswith("claude") else "copilot"
    return fire(project, runtime, event, recorded("copilot", name) | changed, env=UNDER_COPILOT)


def test_with_both_sets_of_hooks_the_brief_comes_once_and_a_call_is_charged_once(project):
    session = project.start("--task", "Port the parser")
    brief = send(project, "session_start", "claude-format.SessionStart")["additionalContext"]
    assert "Port the parser" in brief
    assert send(project, "session_start", "sessionStart.new") == {}
    send(project, "pre_tool_use", "preToolUse.bash")
    send(project, "pre_tool_use", "claude-format.PreToolUse.Bash")
    send(project, "post_tool_use", "postToolUse.bash")
    send(project, "post_tool_use", "claude-format.PostToolUse.Bash")
    totals = project.journal(session)[-1]["totals"]
    assert (totals["tool_calls"], totals["failures"], totals["runtime"]) == (1, 1, "copilot")


def test_a_claude_code_that_copilot_started_is_still_claude_code(host, project):
    host.env |= {"COPILOT_CLI": "1", "COPILOT_PROJECT_DIR": str(project.root)}
    assert "hookSpecificOutput" in host.bash("cl uninstall").raw


def test_a_subagents_stop_is_not_the_sessions(project):
    project.configure(loop={"checkpoint_on_stop": True})
    project.start()
    send(project, "pre_tool_use", "preToolUse.create")
    assert send(project, "stop", "agentStop.subagent") == {}
    assert send(project, "stop", "agentStop")["decision"] == "block"


def test_after_compaction_the_next_call_carries_the_brief(project):
    project.start("--task", "Port the parser")
    conversation = {"sessionId": "one"}
    assert send(project, "pre_compact", "preCompact", **conversation) == {}
    answers = [send(project, "pre_tool_use", "preToolUse.glob", **conversation) for _ in range(2)]
    assert ["Port the parser" in a.get("additionalContext", "") for a in answers] == [True, False]


@pytest.mark.parametrize(
    ("file", "tokens"), [("events_usage", 195_010 + 7 * 110), ("events_usage.subagent", 3 * 110)]
)
def test_subagents_and_compaction_count_towards_the_tokens(project, file, tokens):
    project.start()
    folder = project.home / ".copilot/session-state/one"
    folder.mkdir(parents=True)
    shutil.copy(DATA / f"copilot/{file}.jsonl", folder / "events.jsonl")
    send(project, "pre_tool_use", "preToolUse.glob", sessionId="one")
    assert project.json("status")["usage"]["tokens"] == tokens


@pytest.mark.parametrize(("limit", "waits"), [("5000", True), ("5000000", False)])
def test_only_a_call_near_a_limit_waits_for_the_late_transcript(project, monkeypatch, limit, waits):
    project.start("--tokens", limit)
    conversation = recorded("copilot", "preToolUse.bash")["sessionId"]
    transcript = project.home / f".copilot/session-state/{conversation}/events.jsonl"
    transcript.parent.mkdir(parents=True)
    transcript.write_text("{}\n")
    assert "permissionDecision" not in send(project, "pre_tool_use", "preToolUse.bash", timestamp=1)
    usage = {"model": "gpt-6.2-sol", "inputTokens": 6000, "outputTokens": 1}
    batch = json.dumps({"type": "session.usage_record", "id": "a", "data": {"usage": usage}})
    monkeypatch.setattr(time, "sleep", lambda _: transcript.write_text(f"{{}}\n{batch}\n"))
    answer = send(project, "pre_tool_use", "preToolUse.bash", timestamp=2)
    assert (batch in transcript.read_text(), "permissionDecision" in answer) == (waits, waits)
