"""The further hosts' recorded calls get the verdicts that the same calls get anywhere."""

import pytest

from context_lifecycle.guard.budgets import BUDGETS
from context_lifecycle.hosts.registry import client_hosts
from tests.hosts.promises import PROMISES
from tests.hosts.recorded import UNDER_COPILOT, fire, recorded, refusal

HOSTS = ("gemini", "opencode", "copilot")
READ_ONLY, NO_SRC, NO_AGENTS = "--read-only", "--forbid src/", "--subagents 0"
SECRET = ".env"
PRIVATE = "http://10.0.0.1/admin"
SHELLS = {
    "gemini": "BeforeTool.run_shell_command",
    "opencode": "tool.execute.before.bash",
    "copilot": "preToolUse.bash",
}


def call(host, name, **changed):
    payload = recorded(host, name)
    holder = payload["output"] if host == "opencode" else payload
    for key in {"args", "toolArgs", "tool_input"} & set(holder) if changed else ():
        holder[key] |= changed
    return payload


@pytest.mark.parametrize(
    ("host", "name", "changed", "lease", "rule"),
    [
        ("gemini", "BeforeTool.run_shell_command", {"command": "touch a"}, NO_SRC, "forbidden"),
        ("gemini", "BeforeTool.write_file", {}, READ_ONLY, "read-only"),
        ("gemini", "BeforeTool.replace", {}, READ_ONLY, "read-only"),
        ("gemini", "BeforeTool.mcp", {}, READ_ONLY, "read-only"),
        ("gemini", "BeforeTool.read_file", {}, READ_ONLY, ""),
        ("gemini", "BeforeTool.glob", {}, READ_ONLY, ""),
        ("gemini", "BeforeTool.list_directory", {}, READ_ONLY, ""),
        ("gemini", "BeforeTool.read_file", {"file_path": SECRET}, "", "sensitive"),
        ("gemini", "BeforeTool.grep_search", {"dir_path": SECRET}, "", "sensitive"),
        ("gemini", "BeforeTool.web_fetch", {"prompt": f"Read {PRIVATE}, please"}, "", "internal"),
        ("gemini", "BeforeTool.invoke_agent", {}, NO_AGENTS, "subagents"),
        ("opencode", "tool.execute.before.bash", {"command": "touch a"}, NO_SRC, "forbidden"),
        ("opencode", "tool.execute.before.write", {}, READ_ONLY, "read-only"),
        ("opencode", "tool.execute.before.edit", {}, READ_ONLY, "read-only"),
        ("opencode", "tool.execute.before.apply_patch", {}, READ_ONLY, "read-only"),
        ("opencode", "tool.execute.before.mcp", {}, READ_ONLY, "read-only"),
        ("opencode", "tool.execute.before.glob", {}, READ_ONLY, ""),
        ("opencode", "tool.execute.before.read", {"filePath": SECRET}, "", "sensitive"),
        ("opencode", "tool.execute.before.grep", {"path": ".", "include": SECRET}, "", "sensitive"),
        ("opencode", "tool.execute.before.webfetch", {"url": PRIVATE}, "", "internal"),
        ("opencode", "tool.execute.before.task", {}, NO_AGENTS, "subagents"),
        ("copilot", "preToolUse.create", {}, READ_ONLY, "read-only"),
        ("copilot", "preToolUse.edit", {}, READ_ONLY, "read-only"),
        ("copilot", "preToolUse.apply_patch", {}, READ_ONLY, "read-only"),
        ("copilot", "preToolUse.mcp", {}, READ_ONLY, "read-only"),
        ("copilot", "preToolUse.glob", {}, READ_ONLY, ""),
        ("copilot", "preToolUse.view", {"path": SECRET}, "", "sensitive"),
        ("copilot", "preToolUse.grep", {"paths": ["src", SECRET], "glob": ""}, "", "sensitive"),
        ("copilot", "preToolUse.task", {}, NO_AGENTS, "subagents"),
        ("copilot", "claude-format.PreToolUse.apply_patch", {}, "", ""),
        ("copilot", "claude-format.PreToolUse.apply_patch", {}, READ_ONLY, "read-only"),
        ("copilot", "claude-format.PreToolUse.Write", {}, READ_ONLY, "read-only"),
        ("copilot", "claude-format.PreToolUse.Edit", {}, READ_ONLY, "read-only"),
        ("copilot", "claude-format.PreToolUse.Grep", {"paths": [SECRET]}, "", "sensitive"),
        ("copilot", "claude-format.PreToolUse.Agent", {}, NO_AGENTS, "subagents"),
    ],
)
def test_verdict(project, host, name, changed, lease, rule):
    project.write(SECRET, "KEY=1\n")
    project.start(*lease.split())
    runtime, env = ("claude", UNDER_COPILOT) if name.startswith("claude") else (host, {})
    answer = fire(project, runtime, "pre_tool_use", call(host, name, **changed), env=env)
    reason = refusal(host, answer)
    assert rule in reason.rpartition("[")[2] and bool(reason) == bool(rule), reason


@pytest.mark.parametrize(
    "command",
    [
        "echo {} > .gemini/settings.json",
        "echo {} > ~/.gemini/trustedFolders.json",
        "cat ~/.gemini/oauth_creds.json",
        "rm .opencode/plugins/cl.js",
        "echo > .opencode/plugins/other.js",
        "echo {} > opencode.json",
        "rm -r ~/.config/opencode/plugins",
        "cat ~/.local/share/opencode/auth.json",
        "rm .github/hooks/cl.json",
        "echo {} > .github/copilot/settings.json",
        "echo {} > ~/.copilot/hooks/cl.json",
        "cat ~/.copilot/config.json",
    ],
)
def test_each_hosts_settings_and_login_are_closed_to_an_agent(host, command):
    assert not host.bash(command).allowed


@pytest.mark.parametrize("host", HOSTS)
def test_a_payload_of_an_unknown_shape_blocks_a_call_and_never_a_stop(project, host):
    project.start()
    odd = {key: [7] for key in recorded(host, SHELLS[host])}
    for payload in (b"not JSON", b"[]", {}, {"tool": "new"}, odd):
        assert "[guard-fault]" in refusal(host, fire(project, host, "pre_tool_use", payload))
        assert not {"decision", "block"} & set(fire(project, host, "stop", payload))


@pytest.mark.parametrize(
    ("host", "name"),
    [
        ("gemini", "AfterTool.run_shell_command"),
        ("opencode", "tool.execute.after.bash"),
        ("copilot", "postToolUse.bash"),
    ],
)
def test_a_commands_exit_code_makes_it_a_failure(project, host, name):
    session = project.start()
    fire(project, host, "post_tool_use", recorded(host, name))
    last = project.journal(session)[-1]
    assert (last["event"], last["output"].splitlines()[0]) == ("failure", "Exit code 3")


@pytest.mark.parametrize("host", ["gemini", "copilot"])
def test_equal_calls_are_each_charged_once_however_many_copies_fire(project, host):
    project.start()
    for anchor in (None, None, None, *[str(project.root)] * 3):
        fire(project, host, "pre_tool_use", recorded(host, SHELLS[host]), anchor=anchor)
    assert project.json("status")["usage"]["tool_calls"] == 3


def test_an_unknown_client_is_judged_and_the_user_is_told_once(project):
    project.write(SECRET, "KEY=1\n")
    project.start("--forbid", "src/")
    common = {"conversation_id": "c", "hook_event_name": "preToolUse", "workspace_roots": ["/repo"]}
    calls = [
        ("Shell", {"command": "ls", "cwd": ""}),
        ("Shell", {"command": "touch a", "cwd": "/repo/src"}),
        ("Write", {"path": "src/a", "contents": "x"}),
        ("Grep", {"pattern": "x", "paths": [SECRET]}),
        ("Edit", "*** Begin Patch\n*** Add File: a\n+x\n*** End Patch\n"),
    ]
    payloads = [common | {"tool_name": tool, "tool_input": given} for tool, given in calls]
    answers = [fire(project, "claude", "pre_tool_use", payload) for payload in payloads]
    assert [bool(refusal("claude", a)) for a in answers] == [False, True, True, True, False]
    assert ["untested" in a.get("systemMessage", "") for a in answers] == [True, *[False] * 4]


def test_the_table_of_hosts_shows_whatever_a_record_rules_out():
    assert {key for host in client_hosts() for key in host.cannot} <= {*PROMISES, *BUDGETS}
