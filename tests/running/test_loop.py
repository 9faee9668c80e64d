"""`cl run --cycles`, with shell scripts as the agent."""

import pytest

from tests.project import CL


@pytest.mark.parametrize(
    ("script", "ending", "code"),
    [
        ("echo x >> log", "3 cycles: the cycle limit", 124),
        ("exit 3", "2 cycles: no progress", 3),
        ('"$0" checkpoint --summary "finished" --done', "1 cycle: the task is done", 0),
        pytest.param(
            'echo same > file; "$0" checkpoint --summary "the same again"',
            "3 cycles: no progress",
            124,
            id="saying and writing the same again is no progress",
        ),
        pytest.param(
            '"$0" checkpoint --summary "learnt $$"',
            "3 cycles: the cycle limit",
            124,
            id="a new finding is progress",
        ),
    ],
)
def test_it_says_why_it_ended(repo, script, ending, code):
    result = repo.cl("run", "--cycles", "3", "--", "sh", "-c", script, CL, code=code)
    assert f"The loop ended after {ending}" in result.stderr


def test_each_cycle_gets_the_input_a_capped_lease_and_the_last_checkpoint(repo):
    repo.write(".context/config.yaml", "loop: {max_cycle_minutes: 0.02, relaunch_command: ./go}")
    command = ("sh", "-c", "cat >> heard; sleep 300")
    repo.cl("run", "--cycles", "2", "--grace", "0", "--", *command, stdin="go\n", code=124)
    assert (repo.root / "heard").read_text() == "go\ngo\n"
    first, second = repo.documents("checkpoints")
    assert first["session_id"] != second["session_id"]
    assert second["parent_checkpoint_id"] == first["checkpoint_id"]
    assert "Relaunch with: ./go" in repo.cl("session", "resume").stderr
