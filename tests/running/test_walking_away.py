"""A night outlives its terminal, and can be stopped and given more to do."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.running.nights import begin, install_client, run_named, wait_for
from tests.running.test_checks import column

WAITS = 'DO touch one "$HOME/started"; await go; echo still here; finish one END'
NIGHT = ("--worktree", "w", "--gate", "true")


@pytest.fixture(autouse=True)
def client(repo):
    install_client(repo)
    yield
    (repo.home / "go").touch()


def at_work(repo):
    wait_for((repo.home / "started").exists)


@pytest.mark.parametrize("output", ["a terminal", "a pipe"])
def test_a_night_finishes_after_its_output_is_closed(repo, output):
    ours, theirs = os.openpty() if output == "a terminal" else os.pipe()
    night = begin(repo, WAITS, *NIGHT, stdout=theirs, stderr=theirs, start_new_session=True)
    at_work(repo)
    os.close(ours)
    os.close(theirs)
    os.killpg(night.pid, signal.SIGHUP)
    (repo.home / "go").touch()
    assert night.wait(150) == 0
    run = run_named(repo, "w")
    assert run["state"] == "ready" and run["log"] in repo.quick("status").stdout
    assert "still here" in Path(run["log"]).read_text()


def test_a_pipe_that_is_closed_from_the_start_stops_nothing(repo):
    night = begin(repo, "DO touch one; finish one END", *NIGHT, stdout=subprocess.PIPE)
    night.stdout.close()
    assert (night.wait(150), run_named(repo, "w")["state"]) == (0, "ready")


def test_ctrl_c_still_stops_it(repo):
    night = begin(repo, WAITS, *NIGHT, start_new_session=True, stderr=subprocess.DEVNULL)
    at_work(repo)
    os.killpg(night.pid, signal.SIGINT)
    assert (night.wait(150), run_named(repo, "w")["ended"]) == (130, "signal")


def test_detach_returns_once_the_agent_works_and_stop_commits_its_work(repo):
    said = repo.cl("night", WAITS, *NIGHT, "--no-sandbox", "--detach").stderr
    assert "The gate passed" in said and run_named(repo, "w")["state"] == "running"
    at_work(repo)
    assert "stopped" in repo.cl("stop", "--now").stdout
    run = run_named(repo, "w")
    assert (run["ended"], run["exit_code"], column(run, "gate")) == ("stopped", 124, ["passed"])
    assert repo.git("diff", "--name-only", "main", "cl/w") == "one\n"
    assert "not running" in repo.cl("stop", code=1).stderr


def test_a_stop_during_the_review_leaves_the_claim_for_the_resume(repo):
    reviewer = 'touch "$HOME/started"; await go'
    order = f"DO if [ -e one ]; then {reviewer}; else touch one; fi; finish one END"
    repo.cl("night", order, *NIGHT, "--no-sandbox", "--review", "claude", "--detach")
    at_work(repo)
    repo.cl("stop", "--now")
    run = run_named(repo, "w")
    assert (run["ended"], run["concerns"]) == ("stopped", [])
    (repo.home / "go").touch()
    repo.cl("night", "--resume")
    run = run_named(repo, "w")
    assert (run["state"], len(run["cycles"]), run["cycles"][0]["files"]) == ("ready", 1, ["one"])


def test_detach_shows_a_refusal(repo):
    flags = ("--gate", "no-such-runner", "--no-sandbox", "--detach")
    assert "no-such-runner" in repo.cl("night", WAITS, *flags, code=125).stderr
    assert (repo.json("status", "--all")["runs"], repo.git("branch", "--list", "cl/*")) == ([], "")


def test_resume_adds_to_the_task_of_the_run_that_status_shows(repo):
    repo.cl(
        "night", "DO touch old END", "--worktree", "old", "--cycles", "1", "--no-sandbox", code=124
    )
    repo.cl("night", "DO touch one; finish one END", *NIGHT, "--no-sandbox", "--total-usd", "5")
    assert "is done" in repo.cl("night", "--resume", code=125).stderr
    said = repo.cl("night", "--resume", "Use Postgres").stdout
    run = run_named(repo, "w")
    assert run["task"] == "DO touch one; finish one END\n\nUse Postgres"
    assert (column(run, "number"), column(run, "gate")) == ([1, 2], ["passed", "passed"])
    assert "At most: $5" in said and "Use Postgres" in (repo.home / "briefs").read_text()
    assert len(run_named(repo, "old")["cycles"]) == 1
