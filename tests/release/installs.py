"""`tests/run tests/release/installs.py`: each way to install, from the last commit.

It downloads the dependencies several times over, so it is not part of the usual run.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.hosts.drivers import Claude
from tests.project import ROOT, Project
from tests.release.test_manual import blocks

UV = Path(sys.executable).with_name("uv")


def call(*argv, **options):
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture
def clone(tmp_path):
    call("git", "clone", "-q", ROOT, tmp_path / "clone")
    return tmp_path / "clone"


def test_the_readmes_first_command(clone):
    command = blocks((clone / "README.md").read_text(), "bash")[0]
    assert "[calls-spent]" in call("sh", "-c", command, cwd=clone)


@pytest.mark.parametrize("installer", ["pip", "uv tool"])
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_outside_the_checkout(tmp_path, clone, claude_bin, source, installer):
    package, scripts = f"git+file://{clone}", tmp_path / "env/bin"
    if source == "wheel":
        call(UV, "build", "-q", cwd=clone)  # by way of the sdist
        [package] = clone.glob("dist/*.whl")
    if installer == "pip":
        call(sys.executable, "-m", "venv", scripts.parent)
        call(scripts / "pip", "install", "-q", package)
    else:
        places = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(scripts)}
        call(UV, "tool", "install", "-q", "-p", sys.executable, package, env=os.environ | places)
    clone.rename(tmp_path / "gone")
    cl, project = scripts / "cl", Project(tmp_path)
    assert "[calls-spent]" in project.run(cl, "demo").stdout
    assert "Start here" in project.run(cl, "--help").stdout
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
