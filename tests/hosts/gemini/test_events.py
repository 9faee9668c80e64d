import shutil
import time

import pytest
from genai_prices import Usage, calc_price

from context_lifecycle.hosts.gemini.client import LAUNCHER
from tests.hosts.recorded import fire, recorded, refusal
from tests.project import DATA


def send(project, event, name, **changed):
    return fire(project, "gemini", event, recorded("gemini", name) | changed)


def context(answer):
    return answer.get("hookSpecificOutput", {}).get("additionalContext", "")


def test_the_brief_waits_for_the_first_prompt(project):
    project.start("--task", "Port the parser")
    assert send(project, "session_start", "SessionStart.startup") == {}
    prompt = recorded("gemini", "BeforeAgent") | {
        "session_id": recorded("gemini", "SessionStart.startup")["session_id"]
    }
    assert "Port the parser" in context(fire(project, "gemini", "user_prompt_submit", prompt))
    assert fire(project, "gemini", "user_prompt_submit", prompt) == {}


def test_a_warning_waits_for_its_own_calls_result(project):
    project.start("--tool-calls", "1")
    assert not context(send(project, "pre_tool_use", "BeforeTool.write_file"))
    assert not context(send(project, "post_tool_use", "AfterTool.run_shell_command"))
    assert "running low" in context(send(project, "post_tool_use", "AfterTool.write_file"))


def test_a_subagent_may_return_after_the_lease_has_ended(project):
    project.start("--tool-calls", "1")
    send(project, "pre_tool_use", "BeforeTool.invoke_agent")
    assert refusal("gemini", send(project, "pre_tool_use", "BeforeTool.glob"))
    assert not refusal("gemini", send(project, "pre_tool_use", "BeforeTool.complete_task"))


@pytest.mark.parametrize(("start", "tokens"), [("startup", 600_560), ("resume", 0)])
def test_each_response_counts_once_and_an_earlier_sessions_not_at_all(project, start, tokens):
    project.start()
    first = project.home / ".gemini/tmp/repo/chats/session-2026-12-26T09-04-ad584e97.jsonl"
    first.parent.mkdir(parents=True)
    shutil.copy(DATA / "gemini/transcript.jsonl", first)
    send(project, "session_start", "SessionStart.resume", source=start)
    send(project, "stop", "AfterAgent", transcript_path=str(first))
    assert (project.json("status")["usage"]["tokens"] or 0) == tokens


@pytest.mark.parametrize(
    ("output", "kind"),
    [
        ("An unexpected critical error occurred: API key not valid. (Status: 400)", "auth"),
        ("An unexpected critical error occurred: Overloaded. (Status: 503)", "api-error"),
        ("The test prints (Status: 503) when it fails.", None),
    ],
)
def test_failures(output, kind):
    assert getattr(LAUNCHER.read_failure("", output), "kind", None) == kind


def test_a_spent_quota_is_waited_for_and_an_unknown_model_is_not():
    began = "Error when talking to Gemini API Full report available at: /tmp/error.json "
    quota = f"{began}TerminalQuotaError: Spent.\n  retryDelayMs: 3600000,\n  status: 429\n}}"
    assert LAUNCHER.read_failure("", quota).resets_at == pytest.approx(time.time() + 3600, abs=60)
    unknown = LAUNCHER.read_failure("", f"{began}ModelNotFoundError: None such.\n  code: 404\n}}")
    assert (unknown.message, unknown.may_pass) == ("ModelNotFoundError: None such.", False)


def test_a_command_in_the_agents_shell_finds_its_session_among_several(host, project):
    """The hook takes this process's parent for the client, and so does the command."""
    host.begin(is_running=True)
    host.write("other")
    send(project, "session_start", "SessionStart.startup")
    send(project, "pre_tool_use", "BeforeTool.write_file")
    assert project.json("status", env={"GEMINI_CLI": "1"})["runtime"] == "gemini"


def test_a_dollar_limit_binds_at_the_librarys_price(project):
    sizes = [600_000, *[100] * 5]
    usages = (Usage(input_tokens=size, output_tokens=10) for size in sizes)
    cost = float(sum(calc_price(usage, "gemini-2.5-pro").total_price for usage in usages))
    project.start("--usd", "0.1")
    transcript = shutil.copy(DATA / "gemini/transcript.jsonl", project.home)
    answer = send(project, "pre_tool_use", "BeforeTool.glob", transcript_path=transcript)
    assert refusal("gemini", answer)
    assert project.json("status")["usage"]["usd"] == pytest.approx(cost, abs=1e-4)
