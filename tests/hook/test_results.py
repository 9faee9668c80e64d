"""What the journal says came of a call."""

import pytest

from context_lifecycle.testing.counts import result_of_tests
from tests.host import Host
from tests.rig.codex import apply_patch

TOKEN = "ghp_" + "a1B2c3D4e5" * 4


@pytest.mark.parametrize(
    ("output", "failed", "exit_is_own", "result"),
    [
        ("", False, True, "passed"),
        ("", True, True, "failed"),
        ("FAILED is a word in a test's name\n3 passed", False, True, "passed"),
        ("2 failed, 5 passed in 1s", False, True, "failed"),
        ("sh: 1: pytest: not found", True, True, "unknown"),
        ("=== 2 failed, 5 passed ===", False, False, "failed"),
        ("\x1b[31m1 failed\x1b[0m", False, False, "failed"),
        ("5 passed, 2 xfailed", False, False, "passed"),
        ("test result: ok. 4 passed; 0 failed", False, False, "passed"),
        ("Tests run: 4, Failures: 0, Errors: 1", False, False, "failed"),
        ("# pass 3\n# fail 1", False, False, "failed"),
        ("--- FAIL: TestParse", False, False, "failed"),
        ("12 examples, 0 failures", False, False, "passed"),
        ("Tests:       1 failed, 9 passed, 10 total", False, False, "failed"),
        ("Ran 3 tests in 0.1s\n\nOK", False, False, "passed"),
        ("collecting ...", False, False, "unknown"),
        ("", True, False, "unknown"),
    ],
)
def test_result_of_tests(output, failed, exit_is_own, result):
    assert result_of_tests(output, failed=failed, exit_is_own=exit_is_own) == result


def test_failing_tests_behind_a_pipe_are_a_failure_and_their_end_is_kept(project, host):
    session = project.start()
    host.bash("pytest | tail -500")
    host.finish("banner\n" + "." * 50_000 + f"\nE  assert {TOKEN}\n2 failed")
    line = project.journal(session)[-1]
    assert (line["tests"], line["totals"]["failures"]) == ("failed", 1)
    assert line["output"].startswith("banner") and line["output"].endswith("[redacted]\n2 failed")


def test_a_token_in_a_files_name_stays_out_of_the_journal(project, host):
    session = project.start()
    host.write(f"src/{TOKEN}.txt")
    assert TOKEN not in str(project.journal(session))


def test_emptying_a_subagents_file_refills_nothing(project):
    project.configure(workers=[{"id": "default"}, {"id": "scout", "max_tool_calls": 2}])
    session, host = project.start(), Host(project)
    scout = {"agent_id": "a1", "agent_type": "scout"}
    allowed = []
    for _ in range(4):
        allowed.append(host.read(**scout).allowed)
        project.write(f".context/tmp/sessions/{session}/agents/a1", "")
    assert allowed == [True, True, False, False]


def refusals(project, session):
    return [line["output"] for line in project.journal(session) if line["event"] == "refused"]


@pytest.mark.client
def test_a_call_that_claude_code_refuses(claude):
    session = claude.project.start()
    steps = [[claude.shell("pytest"), claude.write("a.txt")], "done"]
    claude.run(steps, args=("--permission-mode", "acceptEdits"))
    assert refusals(claude.project, session) == ["This command requires approval"]
    assert not claude.project.journal(session)[-1]["totals"].get("checked")


@pytest.mark.client
def test_a_patch_that_codex_cannot_apply(codex):
    session = codex.project.start()
    codex.run([apply_patch("*** Update File: gone.py\n@@\n-a\n+b"), codex.write("a.txt"), "done"])
    [why] = refusals(codex.project, session)
    assert "verification failed" in why
