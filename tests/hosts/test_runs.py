"""`cl night`, `cl run` and `cl memory connect` with the real clients."""

import json
import os
import shutil

import pytest

from tests.hosts.drivers import ALL_DRIVERS, DRIVERS, client_program, driver_for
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
def test_a_night_of_two_cycles_leaves_a_branch_that_merges(repo, name):
    client = driver_for(name, repo, wired=False)
    repo.quick("init", "--runtime", "claude")
    repo.commit("set up cl")
    steps = [
        *(client.shell("echo 1 > one.txt"), client.shell("echo x > src/app.py")),
        *(client.shell('cl checkpoint --summary "Write one" --next "write two"'), "Stopping."),
        client.shell("echo 2 > two.txt"),
        *(client.shell('cl checkpoint --summary "Write two" --done'), "Done."),
    ]
    flags = ["--no-sandbox", "--forbid", "src/", "--gate", "test -f README.md"]
    night = [CL, "night", "Write two files", "--runtime", name, *flags]
    outcome = client.run(steps, command=night, env=on_path(name, repo), timeout=400)
    assert outcome.run.exit_code == 0, outcome.run.stdout + outcome.run.stderr
    assert "write two" in outcome.told
    run = repo.json("status")["run"]
    assert run["ended"] == "done"
    assert all(cycle["tokens"] for cycle in run["cycles"])
    assert not (repo.root / "one.txt").exists()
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
