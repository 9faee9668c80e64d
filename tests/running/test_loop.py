"""`cl run --cycles`, with shell scripts as the agent."""

import json
import shutil
import time

import pytest

from tests.project import CL, DATA

DONE = '"$0" checkpoint --summary "finished" --done'
STUCK = '"$0" checkpoint --summary "try $$" --blocker "No database"'


def run_of(project):
    return project.json("status")["run"]


def loop(project, flags, script, code=124, **options):
    return project.cl("run", *flags, "--", "sh", "-c", script, CL, code=code, **options)


@pytest.mark.parametrize(
    ("flags", "script", "ended", "cycles", "code"),
    [
        ("--cycles 2", "echo x >> log", "cycles", ["exited"] * 2, 124),
        ("--cycles 3", "exit 3", "no-progress", ["exited"] * 2, 3),
        pytest.param(
            "--cycles 4",
            'echo same > file; "$0" checkpoint --summary "the same again"',
            *("no-progress", ["exited"] * 3, 124),
            id="saying and writing the same again is no progress",
        ),
        pytest.param(
            "--cycles 2",
            '"$0" checkpoint --summary "learnt $$"',
            *("cycles", ["exited"] * 2, 124),
            id="a new finding is progress",
        ),
        ("--cycles 5", STUCK, "blocked", ["exited"] * 2, 124),
        ("--cycles 2", f"echo x >> log; {STUCK}", "cycles", ["exited"] * 2, 124),
        ("--cycles 3 --grace 0", f"{DONE}; sleep 300", "done", ["done"], 0),
        ("--cycles 3 --idle-minutes 0.01", "sleep 300", "no-progress", ["idle"] * 2, 124),
        ("--minutes 0.01 --grace 0", "sleep 300", "lease", ["lease"], 124),
        ("", "exit 7", "exited", ["exited"], 7),
    ],
)
def test_it_says_why_it_ended(repo, flags, script, ended, cycles, code):
    said = loop(repo, flags.split(), script, code).stderr
    run = run_of(repo)
    assert (run["ended"], [cycle["ended"] for cycle in run["cycles"]]) == (ended, cycles)
    assert run["detail"] in said
    assert ("cl run --resume" in said) == (ended != "done")


def test_each_cycle_gets_the_input_a_capped_lease_and_the_last_checkpoint(repo):
    repo.write(".context/config.yaml", "loop: {max_cycle_minutes: 0.05, relaunch_command: ./go}")
    loop(repo, ["--cycles", "2", "--grace", "0"], "cat >> heard; sleep 300", stdin="go\n")
    assert (repo.root / "heard").read_text() == "go\ngo\n"
    first, second = repo.documents("checkpoints")
    assert first["session_id"] != second["session_id"]
    assert second["parent_checkpoint_id"] == first["checkpoint_id"]
    assert "Relaunch with: ./go" in repo.cl("session", "resume").stderr


def test_until_shrinks_the_last_lease_and_not_the_next_mornings(repo):
    began = time.time()
    loop(repo, ["--cycles", "5", "--minutes", "30", "--until", "6s", "--grace", "0"], "sleep 300")
    assert 6 <= time.time() - began < 100
    assert run_of(repo)["ended"] == "deadline"
    repo.quick("session", "resume")
    assert repo.json("status")["limits"]["minutes"] == pytest.approx(30, abs=0.1)


def test_output_is_a_sign_of_life(repo):
    script = "for n in $(seq 30); do echo $n; echo e$n >&2; sleep 0.2; done"
    result = loop(repo, ["--idle-minutes", "0.06"], script, code=0)
    assert result.stdout.split() == [str(n) for n in range(1, 31)]
    assert "e30\n" in result.stderr


def test_notify_gets_the_run_and_its_failure_harms_nothing(repo):
    notify = 'cat > "$HOME/heard"; echo "$CL_RUN_MESSAGE"; exit 9'
    said = loop(repo, ["--notify", notify], DONE, code=0).stderr
    assert json.loads((repo.home / "heard").read_text()) == run_of(repo)
    assert "exit code 9:\ndone: It took 1 cycle." in said


def test_the_record_survives_in_a_clone_and_no_tracked_file_is_rewritten(repo):
    script = "echo x >> log; git add -A; git commit -qm work"
    loop(repo, ["--cycles", "2", "--validate", "false"], script)
    repo.commit()
    assert repo.git("log", "--format=", "--name-only", "--diff-filter=MD", "--", ".context") == ""
    repo.git("clone", "-q", ".", "../clone")
    run = repo.json("status", cwd=repo.root.parent / "clone")["run"]
    shared = ("run_id", "name", "ended", "detail", "before", "now", "cycles", "concerns")
    assert [run[key] for key in shared] == [run_of(repo)[key] for key in shared]
    assert "git add" not in json.dumps(run)
    assert [(c["files"], c["validation"]) for c in run["cycles"]] == [(["log"], "failed")] * 2


@pytest.mark.parametrize("was_killed", [False, True])
def test_a_record_in_the_first_format_still_opens(repo, was_killed):
    shutil.copytree(DATA / "formats/runs-1", repo.root / ".context")
    repo.write(".context/config.yaml")
    if was_killed:
        max(repo.root.glob(".context/sessions/*/runs/*"), key=lambda file: file.name).unlink()
    run = run_of(repo)
    assert (run["ended"], run["branch"]) == (None if was_killed else "cycles", "cl/b")
    assert [(cycle["number"], cycle["kept"]) for cycle in run["cycles"]] == [(1, False), (2, True)]


def test_the_record_outlasts_an_agent_that_cleans_the_checkout(repo):
    loop(repo, ["--cycles", "2"], "git clean -qfd; echo x >> README.md")
    assert ["README.md" in cycle["files"] for cycle in run_of(repo)["cycles"]] == [True] * 2


def test_a_flag_beats_a_worker_which_beats_the_loop_block_and_files_need_trust(repo):
    config = "loop: {cycles: 9, notify: touch told}\nworkers: [{id: w, cycles: 2, gate: 'true'}]"
    repo.write(".context/config.yaml", config)
    assert "cl trust" in loop(repo, ["--worker", "w"], "true", code=125).stderr
    repo.quick("trust")
    loop(repo, ["--worker", "w"], "echo x >> log")
    assert [cycle["gate"] for cycle in run_of(repo)["cycles"]] == ["passed"] * 2
    assert (repo.root / "told").exists()
    loop(repo, ["--worker", "w", "--cycles", "1"], "echo x >> log")
    assert len(run_of(repo)["cycles"]) == 1


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--cycles 0", "--cycles 0"),
        ("--until soon", "--until soon is neither"),
        ("--until 25:00", "--until 25:00 is neither"),
        ("--until 2020-01-01T00:00Z", "has passed"),
        ("--max-wait 5", "--max-wait 5 is not a duration"),
        ("--total-usd 0", "--total-usd 0 is ambiguous"),
        ("--total-usd nan", "--total-usd nan"),
        ("--total-usd 5,50", "--total-usd 5,50"),
        ("--total-tokens -1", "--total-tokens -1"),
        ("--idle-minutes 0", "--idle-minutes 0 is ambiguous"),
        ("--grace inf", "--grace inf"),
        ("--total-usd 5", "cannot enforce --total-usd"),
        ("--session s", "--resume"),
    ],
)
def test_bad_flags_are_refused_by_name(repo, flags, said):
    assert said in repo.quick("run", *flags.split(), "--", "true", code=125).stderr
    assert not (repo.root / ".context").exists()
