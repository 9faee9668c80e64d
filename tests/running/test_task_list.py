"""`cl night --tasks`."""

import json
import os
import re
import shutil
import subprocess

import pytest
import yaml

from tests.hosts.drivers import Claude
from tests.project import CL, ROOT
from tests.rig import claude
from tests.running.nights import begin, install_client, kill, run_named, wait_for


def task(name, order, *keys):
    return "".join([f"- [ ] DO {order} END\n", *(f"  {key}\n" for key in (f"name: {name}", *keys))])


def makes(name, *keys, first="true"):
    return task(name, f"{first}; echo {name} > {name}; finish {name}", *keys)


def write_list(repo, *tasks):
    return str(repo.write(repo.home / "tasks.md", "".join(tasks)))


def work(repo, *flags, code):
    return repo.cl(
        "night", "--tasks", repo.home / "tasks.md", "--no-sandbox", *flags, code=code, timeout=400
    )


def launches(repo):
    return [line.removeprefix("repo-") for line in (repo.home / "launches").read_text().split()]


def files_on(repo, name):
    return repo.git("diff", "--name-only", "main", f"cl/{name}").split()


def test_tasks_stack_and_a_stuck_one_stops_only_those_after_it(repo):
    install_client(repo)
    write_list(
        repo,
        task("stuck", "true"),
        makes("behind", "after: stuck"),
        makes("both", "after: left, right"),
        makes("left", "validate: test -e left", first="echo 1 > same"),
        makes("right"),
        makes("rival", first="echo 2 > same"),
        makes("torn", "after: left, rival"),
    )
    notify = ("--notify", 'cat >> "$HOME/heard"')
    result = work(repo, "--jobs", "3", "--gate", "true", *notify, code=124)
    assert "validate: test -e left" in result.stdout and "4 of 7 tasks" in result.stderr
    runs = {run["name"]: run for run in json.loads((repo.home / "heard").read_text())["runs"]}
    assert {name for name, run in runs.items() if run["state"] == "ready"} == {
        "both",
        "left",
        "right",
        "rival",
    }
    assert files_on(repo, "both") == ["both", "left", "right", "same"]
    assert "Did left" in (repo.home / "briefs").read_text()
    assert {"behind", "torn"}.isdisjoint(launches(repo))
    assert "conflicts in same" in runs["torn"]["detail"]
    assert "waits for stuck" in repo.quick("status", "--run", "behind").stdout
    assert os.path.exists(re.search("Report: (.*)", result.stderr)[1])


def test_the_same_command_goes_on_after_a_kill_a_merge_and_an_edit_of_the_list(repo):
    install_client(repo)
    slow = makes("slow", first='touch "$HOME/started"; await go')
    path = write_list(repo, makes("first"), makes("second"), slow, makes("dropped"))
    night = begin(repo, "--tasks", path, stderr=subprocess.DEVNULL)
    wait_for((repo.home / "started").exists)
    kill(night)
    repo.git("merge", "-q", "cl/first")
    (repo.home / "go").touch()
    ticked = makes("dropped").replace("[ ]", "[x]")
    write_list(repo, makes("new", "after: first"), slow, ticked, makes("second"), makes("first"))
    work(repo, code=0)
    assert launches(repo) == ["first", "second", "slow", "slow", "new"]
    assert files_on(repo, "new") == ["new"]
    assert {run["name"] for run in repo.json("status", "--all")["runs"]} == {
        "second",
        "slow",
        "new",
    }


def test_stop_ends_one_task_or_the_list(repo):
    install_client(repo)
    waits = [makes(name, first=f'touch "$HOME/{name}"; await go') for name in "abc"]
    write_list(repo, *waits)
    work(repo, "--detach", code=0)
    try:
        wait_for((repo.home / "a").exists)
        repo.cl("stop", "a", "--now")
        wait_for((repo.home / "b").exists)
        repo.cl("stop", "--now")
    finally:
        (repo.home / "go").touch()
    assert [run_named(repo, name)["ended"] for name in "abc"] == ["stopped", "stopped", None]
    assert launches(repo) == ["a", "b"]


def test_a_stuck_task_keeps_its_answer_and_one_that_never_started_can_be_discarded(repo):
    install_client(repo)
    write_list(repo, task("stuck", "true"), makes("behind", "after: stuck"))
    work(repo, "--cycles", "1", code=124)
    assert "has not started" in repo.cl("accept", "behind", code=1).stderr
    repo.cl("discard", "behind")
    assert run_named(repo, "behind")["state"] == "discarded"
    repo.cl("night", "--resume", "Use Postgres", code=124)
    work(repo, "--cycles", "1", code=124)
    assert run_named(repo, "stuck")["task"].endswith("Use Postgres")
    other = repo.write(repo.home / "other.md", makes("stuck"))
    assert "another task" in repo.cl("night", "--tasks", other, "--no-sandbox", code=125).stderr


def test_the_top_of_a_stack_merges_after_its_bottom_was_squashed_and_edited(repo):
    install_client(repo)
    write_list(repo, makes("a"), makes("b", "after: a"), makes("c", "after: b"))
    work(repo, "--gate", "true", code=0)
    repo.cl("accept", "a", "--squash")
    repo.write("a", "edited")
    repo.commit()
    assert run_named(repo, "c")["concerns"] == []
    assert "+++ b/c" in repo.cl("diff", "--run", "c", cwd=repo.home).stdout
    assert repo.cl("accept", "c").stdout.startswith("c stands on b,")
    assert [(repo.root / name).read_text() for name in "abc"] == ["edited", "b\n", "c\n"]


def test_a_task_is_not_ready_on_work_that_was_discarded(repo):
    install_client(repo)
    write_list(repo, makes("a", first="echo bad > bad"), makes("b", "after: a"))
    work(repo, "--gate", "true", code=0)
    repo.cl("discard", "a")
    assert run_named(repo, "b")["state"] == "attention"
    write_list(repo, makes("a"), makes("b", "after: a"))
    work(repo, "--gate", "true", code=124)
    assert "work of a, which was discarded" in repo.cl("status", "--run", "b").stdout
    assert "not ready" in repo.cl("accept", "b", code=1).stderr
    repo.cl("discard", "b")
    work(repo, "--gate", "true", code=0)
    repo.cl("accept", "b")
    assert [(repo.root / name).exists() for name in ("a", "b", "bad")] == [True, True, False]


def test_the_command_to_go_on_works_from_another_folder(repo):
    install_client(repo)
    path = write_list(repo, makes("a"), makes("b", "after: a"))
    flags = ("--tasks", path, "--no-sandbox", "--gate", "test -e app.py", "--only", "b")
    said = repo.cl("night", *flags, cwd=repo.root / "src", code=124).stderr
    repo.run("sh", "-c", re.search("To go on: (.*)", said)[1])
    assert files_on(repo, "b") == ["src/a", "src/b"]


def test_the_reserve_stops_every_task_and_all_wait_for_the_reset(repo):
    """The reset comes after half of the time, which is all that one task may have."""
    install_client(repo)
    first = 'await b; window 0.9 9000; touch "$HOME/a"; sleep 600'
    second = 'touch "$HOME/b"; await a; sleep 2; window 0.9 9000; sleep 600'
    path = write_list(repo, task("a", first), task("b", second), makes("c"))
    work(
        repo, "--jobs", "2", "--reserve", "20", "--until", "4h", "--grace", "0", "--detach", code=0
    )
    try:
        assert f"cl stop {path}" in work(repo, code=125).stderr
        wait_for(lambda: sum(bool(run_named(repo, name)["waiting"]) for name in "abc") == 2)
        streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        follow = subprocess.Popen([CL, "status", "-f"], cwd=repo.root, env=repo.env, **streams)
        assert all("Waiting" in follow.stderr.readline() for _ in range(2))
        assert all("--reserve" in run_named(repo, name)["cycles"][0]["detail"] for name in "ab")
    finally:
        repo.cl("stop", path, "--now")
    follow.communicate(timeout=60)
    assert sorted(launches(repo)) == ["a", "b"]


@pytest.mark.parametrize(
    ("flags", "keys", "said"),
    [
        ((), ["total_usd: lots"], "tasks.md:1: --total-usd lots"),
        (("--only", "b"), [], "no open task named b"),
        (("--worktree", "w"), [], "drop the task"),
        (("--jobs", "0"), [], "at least 1"),
    ],
)
def test_a_list_is_refused_before_any_work(repo, flags, keys, said):
    install_client(repo)
    write_list(repo, makes("a", *keys))
    assert said in work(repo, *flags, code=125).stderr
    assert not (repo.home / "launches").exists()


def test_the_recipe_for_github_actions_works(repo):
    if not shutil.which("jq"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("`jq` is not on PATH")
    install_client(repo)
    gh = '#!/bin/sh\necho "$*" >> "$HOME/gh"\n[ "$2" != create ] || echo https://example.com/pull/1\n'
    repo.write(repo.home / "bin/gh", gh).chmod(0o755)
    repo.write("Makefile", "test:\n\ttrue\n")
    repo.write("TASKS.md", makes("one") + makes("two", "after: one"))
    repo.commit()
    repo.git("init", "-q", "--bare", "../remote")
    repo.git("remote", "add", "origin", repo.root.parent / "remote")
    repo.git("push", "-q", "origin", "main")
    recipe = (ROOT / "docs/tasks.md").read_text().partition("```yaml")[2].partition("```")[0]
    jobs = yaml.safe_load(recipe)["jobs"]

    def run_steps(job, **env):
        for step in jobs[job]["steps"]:
            if "run" in step and step.get("name") != "Install":
                script = step["run"].replace("--total-usd", "--no-sandbox --total-usd")
                repo.run("bash", "-ec", script, env=env)

    run_steps("plan", RUNNER_TEMP=str(repo.home), GITHUB_OUTPUT=str(repo.home / "output"))
    assert (repo.home / "output").read_text() == 'names=["one"]\n'
    run_steps("task", NAME="one")
    assert repo.git("-C", "../remote", "show", "cl/one:one") == "one\n"
    assert "pr create" in (repo.home / "gh").read_text()


def real_list(repo, tasks, scripts, *flags, env=None):
    """Each task is long enough to be in the prompt, by which the scripted model knows it."""
    padding = "Take care. " * 50
    text = "".join(f"- TASK-{n}. {padding}\n  name: {n}\n  {keys}\n" for n, keys in tasks.items())
    command = [CL, "night", "--tasks", write_list(repo, text), "--gate", "true", *flags]
    scripts = {f"TASK-{name}.": steps for name, steps in scripts.items()}
    env = {"CLAUDE_BIN": os.environ["CLAUDE_BIN"], **repo.env, **(env or {})}
    options = {"command": command, "prompt": "", "env": env, "home": repo.home, "timeout": 600}
    return claude.run_claude(repo.root, [], subagents=scripts, **options)


@pytest.mark.client
def test_six_tasks_in_a_real_client_keep_to_one_total(claude_bin, repo):
    client = Claude(repo)

    def finishes(name):
        done = client.shell(f"{CL} checkpoint --summary 'Did {name}' --done")
        return [client.shell(f"touch {name}"), done, "bye"]

    blocked = [client.shell(f"{CL} checkpoint --summary stuck --blocker 'No database'"), "bye"]
    costly = [client.costing(client.shell(f"touch r{n}"), 40_000, 1_000) for n in range(60)]
    scripts = {"runaway": costly, "blocks": blocked * 2}
    scripts |= {name: finishes(name) for name in ("behind", "lower", "upper", "alone")}
    tasks = dict.fromkeys(scripts, "") | {"behind": "after: blocks", "upper": "after: lower"}
    result = real_list(repo, tasks, scripts, "--jobs", "3", "--total-usd", "2", "--grace", "0")
    assert result.exit_code == 124, result.stderr
    runs = {name: run_named(repo, name) for name in tasks}
    assert {name: run["ended"] for name, run in runs.items()} == {
        "runaway": "budget",
        "blocks": "blocked",
        "behind": None,
        **dict.fromkeys(("lower", "upper", "alone"), "done"),
    }, result.stderr
    assert files_on(repo, "upper") == ["lower", "upper"]
    worked = sum(len(cycle["files"]) for cycle in runs["runaway"]["cycles"])
    responses = sum(request.script == "TASK-runaway." for request in result.requests)
    each = runs["runaway"]["usd"] / responses
    assert float(re.search(r"To go on: .*--total-usd (\S+)", result.stderr)[1]) >= 4
    assert runs["runaway"]["usd"] > 1 and (worked - 1) * each <= 2


@pytest.mark.client
def test_a_bad_login_ends_the_whole_list(claude_bin, repo):
    refused = [claude.Failure(401, "authentication_error")] * 5
    scripts = {"a": refused, "b": [Claude(repo).shell("sleep 100")]}
    tasks = dict.fromkeys("abc", "")
    result = real_list(repo, tasks, scripts, "--jobs", "2", env=claude.NO_RETRIES)
    assert result.exit_code == 124
    assert [run_named(repo, name)["ended"] for name in "abc"] == ["auth", "auth", None]
    assert run_named(repo, "c")["cycles"] == []
