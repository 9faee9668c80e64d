"""`cl night`, `cl run` and `cl memory connect` with the real clients."""

import json
import os
import shutil

import pytest

from context_lifecycle.hosts.registry import installer_for
from tests.hosts.drivers import ALL_DRIVERS, DRIVERS, client_program, driver_for, night
from tests.project import CL
from tests.rig.scripted import Failure

pytestmark = pytest.mark.client
FURTHER = sorted(ALL_DRIVERS.keys() - DRIVERS)  # `tests/running` has the first two


def on_path(name, project):
    folder = project.home / "bin"
    folder.mkdir()
    (folder / name).symlink_to(client_program(name))
    (folder / "cl").symlink_to(CL)
    return {"PATH": f"{folder}:{os.path.dirname(shutil.which('node') or CL)}:{os.defpath}"}


@pytest.mark.parametrize("name", FURTHER)
def test_a_reviewed_night_needs_no_set_up_and_leaves_a_branch_that_merges(repo, name):
    client = driver_for(name, repo, wired=False)
    repo.write("opencode.json", "{}")  # OpenCode edits this file, and installs into that folder
    repo.write(".opencode/commands/hello.md", "Say hello.")
    repo.write(".gemini/settings.json", "{}")
    repo.commit("Configure the clients")
    steps = [
        *(client.shell("echo 1 > one.txt"), client.shell("echo x > src/app.py")),
        *(client.shell('cl checkpoint --summary "Write one" --next "write two"'), "Stopping."),
        client.shell("echo 2 > two.txt"),
        *(client.shell('cl checkpoint --summary "Write two" --done'), "Done."),
        client.shell("echo 3 > three.txt"),
        *(client.shell('cl checkpoint --summary "Both are there" --done'), "Approved."),
    ]
    command = night("Write two files", "--runtime", name, "--forbid", "src/", "--review", name)
    untrusted = dict.fromkeys(
        ("GEMINI_CLI_TRUST_WORKSPACE", "GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS")
    )
    env = on_path(name, repo) | untrusted | {"GEMINI_CLI_NO_RELAUNCH": None}
    outcome = client.run(steps, command=command, env=env, timeout=400)
    assert outcome.run.exit_code == 0, outcome.run.stdout + outcome.run.stderr
    assert "write two" in outcome.told and "+++ b/two.txt" in outcome.told
    run = repo.json("status")["run"]
    assert (run["ended"], [review["verdict"] for review in run["reviews"]]) == (
        "done",
        ["approved"],
    )
    assert all(cycle["tokens"] for cycle in run["cycles"])
    assert repo.git("status", "--porcelain", "--ignored") == ""
    assert not any(map(installer_for(name).has_hooks, repo.home.glob(f".{name}/**/*.json")))
    assert not (repo.home / ".gemini/trustedFolders.json").exists()
    repo.git("merge", "--ff-only", run["branch"])
    assert repo.git("diff", "--name-only", "HEAD~2", "HEAD").split() == ["one.txt", "two.txt"]


@pytest.mark.parametrize(("name", "tries"), [("gemini", 1), ("opencode", 6), ("copilot", 6)])
def test_a_loop_waits_out_an_outage_and_ends_on_a_bad_key(project, name, tries):
    client = driver_for(name, project)
    steps = [Failure(503, "Overloaded.")] * tries + [Failure(401, "Bad key.")] * 9
    wrap = [CL, "run", "--task", "Write a file", "--cycles", "3", "--"]
    assert client.run(steps, wrap=wrap).run.exit_code == 1
    run = project.json("status")["run"]
    assert (run["ended"], [len(cycle["waits"]) for cycle in run["cycles"]]) == ("auth", [1])


@pytest.mark.parametrize("name", FURTHER)
def test_a_connected_client_is_told_how_to_use_the_memory(repo, name):
    client = driver_for(name, repo, wired=False)
    repo.quick("memory", "connect", name)
    assert "cl memory recall" in json.dumps(client.run([]).run.requests)
