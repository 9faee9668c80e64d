"""`cl undo` and `cl diff` on a run's branch, and which work a command means."""

import re
import shutil

import pytest

from tests.host import Host
from tests.project import CL


def words_on_branch(project):
    return re.findall("first|second|third", project.git("show", "cl/x:a.txt"))


def test_one_cycle_is_reversed_beside_a_later_edit_to_its_file(morning):
    before = morning.state()
    assert "lib/new.txt" in morning.quick("undo", "--cycle", "2", "--dry-run").stdout
    assert morning.state() == before
    undone = morning.cl("undo", "--cycle", "2")
    assert words_on_branch(morning) == ["first", "third"] and "gate passed" in undone.stderr
    assert not (morning.copy() / "lib").exists() and morning.state()[1] == before[1]
    run = morning.record()
    assert run["state"] == "ready" and [c["kept"] for c in run["cycles"]] == [True, False, True]
    assert "The user undid them" in morning.quick("brief").stdout
    assert "no changes to undo" in morning.quick("undo", "--cycle", "2").stdout

    morning.cl(*undone.stdout.splitlines()[-1].partition(": cl ")[2].split())
    assert words_on_branch(morning) == ["first", "second", "third"]
    assert morning.record()["concerns"] == []


def test_the_whole_run_or_some_paths_are_reversed_even_without_its_copy(morning):
    shutil.rmtree(morning.copy().parent)
    morning.cl("undo", "lib")
    assert morning.git("diff", "--name-only", "main", "cl/x") == "a.txt\n"
    morning.cl("undo")
    assert not morning.git("diff", "main", "cl/x") and morning.record()["state"] == "attention"
    morning.refuses("accept", saying="holds no change")


def test_an_overlap_is_skipped_and_a_failing_gate_needs_attention(morning):
    later = "sed s/second/mine/ a.txt > a; mv a a.txt; echo 'grep -q mine a.txt' > check.sh"
    morning.sh(f"git switch -q cl/x; {later}; git commit -qam mine; git switch -q main")
    assert morning.json("undo", "--cycle", "2")["skipped"] == ["a.txt"]
    assert "mine" in morning.git("show", "cl/x:a.txt") and morning.record()["state"] == "ready"
    morning.cl("undo", "--cycle", "2", "--force")
    run = morning.record()
    assert (run["state"], run["now"]["gate"]) == ("attention", "failed")


def test_a_cycle_that_was_cut_off_is_undone_in_the_copy(morning):
    morning.night("y", "echo half > half.txt; kill -TERM $(cat $HOME/cl); sleep 60", code=143)
    assert "Cycle 1 is not on the branch" in morning.quick("diff").stderr
    assert morning.json("undo", "--cycle", "1")["restored"] == ["half.txt"]
    assert not (morning.copy("y") / "half.txt").exists()
    assert not morning.record("y")["cycles"][0]["kept"]


def test_what_undo_refuses(morning):
    morning.refuses("undo", "--cycle", "9", saying="has no cycle 9", code=2)
    morning.git("merge", "-q", "cl/x")
    morning.refuses("undo", saying="x is merged")


def test_the_diff_is_the_branchs_and_says_so(morning):
    morning.sh("echo more >> b.txt; git commit -qam 'Main moves on'")
    shown = morning.cl("diff")
    assert shown.stdout == morning.git("diff", "main...cl/x") and "Run x" in shown.stderr
    assert morning.json("diff", "--cycle", "2", "lib")["files"] == [
        {"path": "lib/new.txt", "status": "added"}
    ]


def test_all_commands_mean_the_same_work(morning):
    morning.night("y", f"echo y > y.txt; {CL} checkpoint --summary y --blocker key", code=124)
    assert not (morning.root / ".context").exists() and not morning.git("status", "--short")
    assert morning.json("status")["run"]["name"] == morning.json("diff")["run"] == "y"
    assert morning.json("diff", "--run", "cl/x")["run"] == "x"
    assert morning.json("diff", cwd=morning.copy("x"))["run"] == "x"
    assert "Do x" in morning.quick("brief", "--run", "x").stdout
    assert "use one of y, x" in morning.quick("log", "--run", "z", code=1).stderr

    morning.quick("init")
    host = Host(morning)
    host.fire("UserPromptSubmit", prompt="One question")
    assert morning.json("status")["run"]["name"] == "y"
    host.write("mine.txt")
    assert morning.json("status")["run"] is None
    assert [file["path"] for file in morning.json("diff")["files"]] == ["mine.txt"]
    assert {run["name"] for run in morning.json("status")["runs"]} == {"x", "y"}


def test_a_run_leaves_the_persons_own_client_unguarded(morning):
    call = '{"session_id": "mine", "tool_name": "Read", "tool_input": {"file_path": ".env"}}'
    assert not morning.cl("hook", "pre_tool_use", "--runtime", "claude", stdin=call).stdout


@pytest.mark.parametrize("command", ["accept", "discard x", "undo --cycle 1", "diff --run x"])
def test_an_agent_may_not(host, command):
    assert not host.bash(f"cl {command}").allowed
