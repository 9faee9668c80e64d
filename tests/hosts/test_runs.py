"""`cl night` and `cl run` with every real client."""

import os
import shutil

import pytest

from tests.hosts.drivers import ALL_DRIVERS, DRIVERS, client_program, driver_for
from tests.project import CL
from tests.rig.scripted import Failure

pytestmark = pytest.mark.client


def on_path(name, project):
    folder = project.home / "bin"
    folder.mkdir()
    (folder / name).symlink_to(client_program(name))
    (folder / "cl").symlink_to(CL)
    return {"PATH": f"{folder}:{os.path.dirname(shutil.which('node') or CL)}:{os.defpath}"}


@pytest.mark.parametrize("name", ALL_DRIVERS)
def test_a_night_of_two_cycles_leaves_a_branch_that_merges(repo, name):
    client = driver_for(name, repo, wired=False)
    repo.quick("init", "--runtime", name if not client.can("run-hooks") else "claude")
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


@pytest.mark.parametrize("name", sorted(ALL_DRIVERS.keys() - DRIVERS))
def test_a_loop_ends_on_a_bad_key_and_says_so(project, name):
    client = driver_for(name, project)
    wrap = [CL, "run", "--task", "Write a file", "--cycles", "3", "--"]
    assert client.run([Failure(401, "Bad key.")] * 9, wrap=wrap).run.exit_code == 1
    run = project.json("status")["run"]
    assert (run["ended"], len(run["cycles"])) == ("auth", 1)
