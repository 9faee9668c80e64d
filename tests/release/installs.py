"""`tests/run tests/release/installs.py`: each way to install, from the last commit.

It downloads the dependencies several times over, so it is not part of the usual run.
"""

import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests.hosts.drivers import ALL_DRIVERS, Claude, driver_for
from tests.hosts.test_runs import on_path
from tests.project import ROOT, Project
from tests.release.test_manual import blocks

UV = Path(sys.executable).with_name("uv")
REAL_PROJECT = "toolz==1.0.0"


def call(*argv, **options):
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def clone(folder):
    call("git", "clone", "-q", ROOT, folder / "clone")
    return folder / "clone"


def install(folder, source, installer):
    """The installed `cl`, once the clone that it came from is gone."""
    cloned, scripts = clone(folder), folder / "env/bin"
    package = f"git+file://{cloned}"
    if source == "wheel":
        call(UV, "build", "-q", cwd=cloned)  # by way of the sdist
        [package] = cloned.glob("dist/*.whl")
    if installer == "pip":
        call(sys.executable, "-m", "venv", scripts.parent)
        call(scripts / "pip", "install", "-q", package)
    else:
        places = {"UV_TOOL_DIR": str(folder / "tools"), "UV_TOOL_BIN_DIR": str(scripts)}
        call(UV, "tool", "install", "-q", "-p", sys.executable, package, env=os.environ | places)
    cloned.rename(folder / "gone")
    return scripts / "cl"


@pytest.fixture(scope="module", params=["wheel, pip", "git, uv tool"])
def cl(request, tmp_path_factory):
    return install(tmp_path_factory.mktemp("install"), *request.param.split(", "))


@pytest.fixture(scope="module")
def real_source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    call("python3", "-m", "pip", "download", "-q", "--no-binary=toolz", REAL_PROJECT, cwd=folder)
    return next(folder.glob("toolz-*.tar.gz"))


def test_the_readmes_first_command(tmp_path):
    command = blocks((ROOT / "README.md").read_text(), "bash")[0]
    assert "undone" in call("sh", "-c", command, cwd=clone(tmp_path))


def test_an_install_outside_the_checkout(tmp_path, cl, claude_bin):
    project = Project(tmp_path)
    assert "undone" in project.run(cl, "demo").stdout
    assert "The night" in project.run(cl, "--help").stdout
    project.git("init", "-q")
    for preset in sorted(path.stem for path in ROOT.glob("presets/*.yaml")):
        project.run(cl, "init", "--preset", preset, "--profile", "standard", "--force")
        project.run(cl, "check")
    claude = Claude(project)
    outcome = claude.run([claude.shell("mkdir src && touch src/in"), claude.shell("touch out")])
    assert "[outside-allowed-paths]" in outcome.told
    assert (project.root / "src/in").exists()
    assert "src/in" in project.run(cl, "log").stdout
    project.run(cl, "report")
    project.run(cl, "doctor")


@pytest.mark.parametrize("name", ALL_DRIVERS)
def test_the_readmes_list_on_a_real_project(tmp_path, cl, real_source, name):
    readme = (ROOT / "README.md").read_text()
    with tarfile.open(real_source) as archive:
        archive.extractall(tmp_path, filter="data")
    project = Project(tmp_path, real_source.name.removesuffix(".tar.gz"))
    project.write(".gitignore", "__pycache__/\n.pytest_cache/\n")
    project.git("init", "-q", "-b", "main")
    project.commit("import")
    project.write("TASKS.md", *blocks(readme, "markdown"))
    client, env = driver_for(name, project, wired=False), on_path(name, project)
    (project.home / "bin/cl").unlink()
    (project.home / "bin/cl").symlink_to(cl)
    runner = f'#!/bin/sh\nexec {sys.executable} -m pytest "$@"\n'  # toolz is not installed
    project.write(project.home / "bin/pytest", runner).chmod(0o755)
    steps = [
        client.shell("echo 'def test_more(): assert True' > toolz/tests/test_more.py"),
        *(client.shell("cl checkpoint --summary 'Add a test' --done"), "Done."),
        client.shell("sed -i 's/return next(iter(seq))/return None/' toolz/itertoolz.py"),
        *(client.shell("cl checkpoint --summary 'Simplify first'"), "Stopping."),
        client.shell("sed -i 's/return tail(1, seq)\\[0\\]/return tail(1, seq)[-1]/' toolz/*.py"),
        *(client.shell("cl checkpoint --summary 'Simplify last' --done"), "Done."),
    ]
    [evening] = [block for block in blocks(readme, "sh") if "--tasks" in block]
    [morning] = [block for block in blocks(readme, "sh") if "cl accept" in block]

    night = client.run(steps, command=["sh", "-c", evening], env=env, timeout=400).run
    assert night.exit_code == 0, night.stdout + night.stderr
    runs = [project.json("status", "--run", task)["run"] for task in ("more-tests", "simplify")]
    assert [[cycle["kept"] for cycle in run["cycles"]] for run in runs] == [[True], [False, True]]
    assert [(run["state"], run["concerns"]) for run in runs] == [("ready", [])] * 2
    assert runs[0]["tests"]["now"]["passed"] == runs[0]["tests"]["before"]["passed"] + 1
    has_price = name not in ("opencode", "copilot")  # their rigs' model is made up
    assert runs[0]["tokens"] > 0
    assert runs[0]["usd"] > 0 if has_price else runs[0]["usd"] is None
    assert project.git("status", "--short") == "?? TASKS.md\n"

    project.run("sh", "-ec", morning, env=env)
    assert project.git("diff", "--name-only", "HEAD~") == "toolz/tests/test_more.py\n"
    assert project.git("branch", "--format=%(refname:short)") == "main\n"
    assert not any(os.path.exists(run["worktree"]) for run in runs)
    project.run("pytest", "-q", env=env)
