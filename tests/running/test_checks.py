"""`--gate`, `--validate`, `--commit` and `--worktree`, with shell scripts as the agent."""

from pathlib import Path

import pytest

from tests.running.test_loop import DONE, loop, run_of
from tests.running.test_process import is_gone

GATE = "if grep -q bug src/app.py; then echo 'found a bug'; exit 1; fi"


def in_turn(*scripts):
    """Each launch runs the next script, and leaves its brief in the home."""
    cases = " ".join(f"{n}) {script};;" for n, script in enumerate(scripts, 1))
    return (
        'echo >> "$HOME/turns"; n=$(($(wc -l < "$HOME/turns"))); '
        f'cp "$CL_BRIEF_FILE" "$HOME/brief$n"; case $n in {cases} esac'
    )


def column(run, key):
    return [cycle[key] for cycle in run["cycles"]]


@pytest.mark.parametrize("commits", ["true", "git commit -qam 'my bug'"])
def test_a_cycle_that_breaks_the_gate_is_undone_even_if_it_claims_to_be_done(repo, commits):
    script = in_turn(
        'echo good > good; "$0" checkpoint --summary "Add good"',
        f'echo bug >> src/app.py; rm good; {commits}; "$0" checkpoint --summary "A rewrite" --done',
        DONE,
    )
    said = loop(repo, ["--cycles", "5", "--gate", GATE, "--commit"], script, code=0).stderr
    run = run_of(repo)
    assert column(run, "gate") == ["passed", "failed", "passed"]
    assert column(run, "kept") == [True, False, True]
    assert column(run, "files") == [["good"], ["good", "src/app.py"], []]
    assert repo.git("diff", "HEAD") == ""
    assert repo.git("show", "HEAD:good", "HEAD:src/app.py") == "good\nprint('app')\n"
    assert "Add good" in repo.git("log", "--format=%s")
    brief = (repo.home / "brief3").read_text()
    assert "A rewrite" in brief and "found a bug" in brief
    assert "+bug" in repo.quick("diff", "--cycle", "2").stdout
    assert "your own edits" in said


def test_a_gate_that_fails_from_the_start_undoes_nothing_until_it_has_passed(repo):
    script = in_turn("touch tried", "touch ok", "rm ok")
    said = loop(repo, ["--cycles", "3", "--gate", "test -e ok"], script).stderr
    assert "fails already" in said
    assert column(run_of(repo), "kept") == [True, True, False]
    assert (repo.root / "tried").exists() and (repo.root / "ok").exists()


def test_an_earlier_runs_cycles_can_be_named_after_a_resume(repo):
    script = in_turn("touch one", "touch two", f"touch three; {DONE}")
    loop(repo, ["--cycles", "2"], script)
    loop(repo, ["--resume", "--cycles", "2"], script, code=0)
    assert column(run_of(repo), "number") == [1, 2, 3]
    assert repo.json("undo", "--cycle", "1")["restored"] == ["one"]
    assert repo.json("undo", "--cycle", "3")["restored"] == ["three"]


def test_a_gate_that_the_undo_does_not_mend_ends_the_loop(repo):
    script = f'touch new "$HOME/broken"; {DONE}'
    loop(repo, ["--cycles", "3", "--gate", 'test ! -e "$HOME/broken"'], script)
    run = run_of(repo)
    assert (run["ended"], column(run, "kept")) == ("blocked", [False])
    assert "still fails" in run["detail"]


def test_done_needs_the_validation_and_the_validation_alone_ends_nothing(repo):
    script = in_turn(DONE, "touch ok", DONE)
    loop(repo, ["--cycles", "5", "--validate", "ls ok"], script, code=0)
    run = run_of(repo)
    assert column(run, "validation") == ["failed", "passed", "passed"]
    assert column(run, "ended") == ["exited", "exited", "done"]
    assert "No such file" in (repo.home / "brief2").read_text()


def test_a_done_that_later_work_spoils_does_not_count(repo):
    script = f'touch "$HOME/ok"; {DONE}; rm "$HOME/ok"'
    loop(repo, ["--validate", 'test -e "$HOME/ok"'], script)
    assert run_of(repo)["ended"] == "cycles"
    assert not repo.documents("checkpoints")[-1]["done"]


def test_ctrl_c_ends_a_check_and_nothing_unchecked_is_kept_or_undone(repo):
    gate = 'test -e new || exit 0; echo $$ > "$HOME/pid"; kill -INT $PPID; sleep 300'
    loop(repo, ["--cycles", "3", "--gate", gate, "--commit"], f"touch new; {DONE}", code=130)
    run = run_of(repo)
    assert (run["ended"], column(run, "gate"), column(run, "commit")) == ("signal", [None], [""])
    assert (repo.root / "new").exists() and is_gone(repo)


@pytest.mark.parametrize(
    ("goes_on", "kept", "files"),
    [("true", False, ["good"]), ("git restore src", True, ["good", "half", "more"])],
)
def test_a_resume_answers_for_the_cycle_that_was_cut_off(repo, goes_on, kept, files):
    script = in_turn(
        "touch good",
        "touch half; echo bug >> src/app.py; kill -TERM $PPID; sleep 300",
        f"touch more; {goes_on}",
    )
    loop(repo, ["--cycles", "3", "--gate", GATE, "--worktree", "w"], script, code=143)
    assert "Cycle 2 was cut off" in loop(repo, ["--resume", "--cycles", "1"], script).stderr
    run = run_of(repo)
    assert (column(run, "kept"), run["now"]["gate"]) == ([True, kept, kept], "passed")
    assert repo.git("diff", "--name-only", "main", "cl/w").split() == files


def test_checks_spend_no_minutes_and_a_hanging_one_fails(repo):
    repo.write(".context/config.yaml", "loop: {validation_timeout_seconds: 5}")
    gate = 'test -e "$HOME/ran" || sleep 300'
    loop(repo, ["--gate", gate, "--minutes", "0.08"], 'touch "$HOME/ran"', code=0)
    run = run_of(repo)
    assert "timed out" in run["before"]["gate_output"]
    assert (run["ended"], run["now"]["gate"]) == ("exited", "passed")


def test_a_worktree_is_set_up_once_and_kept_through_a_resume(repo):
    repo.write(".context/config.yaml", 'loop: {worktree_setup: echo once >> "$HOME/set-up"}')
    repo.quick("trust")
    script = in_turn("touch one", "echo bug >> app.py")
    flags = ["--worktree", "fix", "--gate", "! grep -q bug app.py"]
    loop(repo, flags, script, code=0, cwd=repo.root / "src")
    loop(repo, ["--task", "later work"], "touch elsewhere", code=0)
    loop(repo, ["--resume", "--worktree", "fix"], script, cwd=repo.root / "src")
    run = run_of(repo)
    assert (run["branch"], column(run, "kept")) == ("cl/fix", [True, False])
    assert (Path(run["worktree"]) / "src/one").exists()
    assert repo.git("diff", "--name-only", "main", "cl/fix") == "src/one\n"
    assert not (repo.root / "src/one").exists()
    assert (repo.home / "set-up").read_text() == "once\n"


def test_a_commit_hooks_refusal_goes_to_the_next_brief(repo):
    repo.write(".git/hooks/pre-commit", "#!/bin/sh\necho 'needs a header'; test -e header\n").chmod(
        0o755
    )
    loop(repo, ["--cycles", "2", "--commit"], in_turn("touch code", "touch header"))
    assert "needs a header" in (repo.home / "brief2").read_text()
    assert repo.git("show", "--format=", "--name-only").split() == ["code", "header"]
