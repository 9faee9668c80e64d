"""What the journal says came of a call."""

import pytest

from context_lifecycle.testing.counts import counts_in, result_of_tests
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
        ("test result: ok. 4 passed; 0 failed", True, False, "unknown"),
        (
            "test result: ok. 4 passed; 0 failed\nerror: test failed, to rerun",
            False,
            False,
            "failed",
        ),
        ("test result: FAILED. 0 passed; 1 failed\n" + "ok  \n" * 2_000, False, False, "failed"),
    ],
)
def test_result_of_tests(output, failed, exit_is_own, result):
    assert result == result_of_tests(
        output, counts_in(output), failed=failed, exit_is_own=exit_is_own
    )


def test_failing_tests_behind_a_pipe_are_a_failure_and_their_end_is_kept(project, host):
    session = project.start()
    host.bash("pytest | tail -500")
    host.finish("banner\n" + "." * 50_000 + f"\nE  assert {TOKEN}\n2 failed")
    line = project.journal(session)[-1]
    assert (line["tests"], line["totals"]["failures"]) == ("failed", 1)
    assert line["output"].startswith("banner") and line["output"].endswith("[redacted]\n2 failed")


@pytest.mark.parametrize(
    "command",
    [
        "cd .; cargo test",
        "cd .\ncargo test",
        "echo 'a | b'; cargo test 2>&1",
        "(cd . ; cargo test)",
    ],
)
def test_a_failing_exit_code_outranks_a_suite_that_passed(project, host, command):
    session = project.start()
    host.bash(command)
    host.finish("test result: ok. 4 passed; 0 failed; 0 ignored", failed=True)
    line = project.journal(session)[-1]
    assert (line["tests"], line["tally"]["passed"]) == ("failed", 4)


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


WIDE_FAILS = ("pytest", "2 failed, 38 passed in 1.0s")
NARROW_PASSES = ("pytest -k one", "1 passed, 39 deselected in 0.1s")
SAVE = None


@pytest.mark.parametrize(
    ("steps", "result", "passed"),
    [
        ([WIDE_FAILS, NARROW_PASSES], "failed", 38),
        ([WIDE_FAILS, SAVE, NARROW_PASSES], "failed", 38),
        ([WIDE_FAILS, ("pytest -k one", "1 failed in 0.1s"), NARROW_PASSES], "failed", 38),
        ([WIDE_FAILS, ("ruff check", "All checks passed!")], "failed", 38),
        ([WIDE_FAILS, ("npm test", "# pass 90\n# fail 0")], "failed", 38),
        ([WIDE_FAILS, SAVE, ("pytest -q", "40 passed in 1.0s"), NARROW_PASSES], "passed", 1),
        ([WIDE_FAILS, ("pytest", "37 passed in 1.0s")], "passed", 37),
    ],
)
def test_a_narrower_run_clears_no_wider_failure(project, host, steps, result, passed):
    project.start()
    for step in (*steps, SAVE):
        if step is SAVE:
            project.quick("checkpoint", "--summary", "so far")
        else:
            host.bash(step[0])
            host.finish(step[1], failed=" failed" in step[1])
            said = project.quick("status").stdout
    assert f"Tests {result}" in said and f"{passed} passed" in said
    last = project.documents("checkpoints")[-1]["observed"]["last_test"]
    assert (last["result"], last["tally"]["passed"]) == (result, passed)


def test_a_validation_by_day_is_tallied_and_names_a_failure_far_from_its_end(project):
    prints = "echo 'FAILED t.py::test_far - no'; seq 100000; echo '1 failed, 2 passed in 0.1s'"
    project.configure(workers=[{"id": "default", "validation_command": f"{prints}; exit 1"}])
    project.quick("trust")
    project.start()
    refused = project.cl("checkpoint", "--summary", "all", "--done", code=None)
    assert refused.returncode and "Failing: t.py::test_far" in refused.stderr
    assert "1 failed, 2 passed)" in project.quick("status").stdout
