"""Many hooks at once, and processes that are killed part-way."""

import contextlib
import itertools
import json
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from tests.project import CL


def test_of_640_hooks_on_a_budget_of_400_exactly_400_pass(project, host):
    session = project.start("--tool-calls", "400")
    installed = host.argv
    host.argv = lambda event: ["nice", *installed(event)]  # or the other tests would starve
    with ThreadPoolExecutor(32) as pool:
        answers = list(pool.map(lambda n: host.read(tool_use_id=f"call-{n}"), range(640)))
    assert sum(answer.allowed for answer in answers) == 400
    assert not [answer.reason for answer in answers if "[guard-fault]" in answer.reason]
    assert sum(entry["event"] == "call" for entry in project.journal(session)) == 640


def killed_part_way(project, attempts, make):
    """Run `make(n)`'s command once whole, then kill it around where its writes fall.

    Yields each attempt's number, and whether it finished.
    """
    moments, whole = random.Random(7), None
    for number in range(attempts):
        argv, stdin = make(number)
        started, pipe = time.monotonic(), subprocess.PIPE
        options = {"cwd": project.root, "env": project.env, "text": True}
        with subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, **options) as process:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.communicate(stdin, whole and whole * moments.uniform(0.6, 1.05))
            process.kill()
        whole = whole or time.monotonic() - started
        assert process.returncode in (0, -9)
        yield number, process.returncode == 0


def test_killed_hooks_lose_no_call_that_was_let_through(project, host):
    session = project.start("--tool-calls", "1000")

    def hook(number):
        call = {"tool_name": "Bash", "tool_input": {"command": "ls"}, "tool_use_id": f"c{number}"}
        return host.argv("PreToolUse"), json.dumps(host.payload("PreToolUse", **call))

    passed = {f"c{n}" for n, finished in killed_part_way(project, 40, hook) if finished}
    assert host.read().allowed
    calls = [entry for entry in project.journal(session) if entry["event"] == "call"]
    assert passed <= {entry["call"] for entry in calls}
    assert calls[-1]["totals"]["tool_calls"] == len(calls)


def test_killed_checkpoints_and_resumes_lose_nothing(project):
    project.json("session", "start", "--task", "Port the parser")

    def checkpoint(number):
        return [CL, "checkpoint", "--summary", f"step {number}"], ""

    saved = {f"step {n}" for n, finished in killed_part_way(project, 8, checkpoint) if finished}
    assert saved <= {found["operator_summary"] for found in project.documents("checkpoints")}
    project.cl("checkpoint", "--summary", "the last word")
    list(killed_part_way(project, 8, lambda _: ([CL, "session", "resume"], "")))
    project.enter(project.json("session", "resume"))
    assert "the last word" in project.cl("brief").stdout
    assert project.json("check")["problems"] == []
    assert ".part" not in project.git("status", "--porcelain", "-uall")


DIES_BEFORE_A_RENAME = """
import itertools, os, signal, sys
from context_lifecycle.__main__ import main

fatal, numbers, rename = int(sys.argv.pop(1)), itertools.count(), os.replace
def replace(source, target):
    if "/.context/tmp/" not in str(target) and next(numbers) == fatal:
        os.kill(os.getpid(), signal.SIGKILL)
    rename(source, target)
os.replace = replace
main()
"""


@pytest.mark.parametrize("command", ["checkpoint --summary later", "session resume"])
def test_a_kill_at_each_durable_write_leaves_git_nothing_half_written(project, host, command):
    project.start("--task", "Port the parser")
    assert host.read().allowed  # unsaved work, which a resume checkpoints first
    project.leave()
    for fatal in itertools.count():
        argv = (sys.executable, "-c", DIES_BEFORE_A_RENAME, fatal, *command.split())
        if (code := project.run(*argv, code=None).returncode) == 0:
            break
        assert code == -9
        assert ".part" not in project.git("status", "--porcelain", "-uall")
    assert list(project.root.glob(".context/sessions/**/.*.part"))
    assert project.json("check")["problems"] == []


def test_a_users_own_ignore_file_is_left_alone(repo):
    own = repo.write(".context/.gitignore", "archived/\n")
    repo.quick("init")
    assert own.read_text() == "archived/\n"


def test_killed_installs_leave_whole_files(repo):
    settings = repo.write(".claude/settings.local.json", "")

    def install(_):
        settings.write_text('{"model": "mine"}')
        (repo.root / ".context/config.yaml").unlink(missing_ok=True)
        return [CL, "init"], ""

    for _ in killed_part_way(repo, 8, install):
        assert json.loads(settings.read_text())["model"] == "mine"
        assert all(yaml.safe_load(p.read_text())["workers"] for p in repo.root.glob(".c*/*.yaml"))
    repo.cl("init")
    assert "PreToolUse" in json.loads(settings.read_text())["hooks"]
