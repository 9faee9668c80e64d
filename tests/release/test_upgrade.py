"""Work that the released version began goes on in this one. That version comes from Git."""

import subprocess
import sys

import pytest

from tests.project import ROOT
from tests.running.test_checks import column, in_turn
from tests.running.test_loop import DONE, loop, run_of

RELEASE = "3c78f3a"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE], capture_output=True)
    if archive.returncode:
        pytest.skip("this clone lacks the released commit")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    program = folder / "cl"
    program.write_text(
        f'#!/bin/sh\nPYTHONPATH={folder}/src exec {sys.executable} -m context_lifecycle "$@"\n'
    )
    program.chmod(0o755)
    return program


def test_a_night_that_was_cut_off_goes_on_with_its_gate_and_its_work(repo, released):
    script = in_turn(
        'touch one; "$0" checkpoint --summary one',
        "touch half src/bad; git add -A; git commit -qm mine; touch unsaved; kill $PPID; sleep 300",
        f"rm src/bad; touch last; {DONE}",
    )
    flags = ["--worktree", "w", "--cycles", "3", "--task", "Old", "--gate", "test ! -e src/bad"]
    repo.run(released, "run", *flags, "--", "sh", "-c", script, released, code=143)
    assert "src/bad" in repo.git("ls-tree", "-r", "cl/w")
    assert run_of(repo)["state"] == "attention"

    loop(repo, ["--resume"], "kill $PPID; sleep 300", code=143)
    assert repo.git("diff", "--name-only", "main", "cl/w").split() == ["one"]
    loop(repo, ["--resume"], script, code=0)
    assert column(run_of(repo), "number") == [1, 2, 3, 4]
    assert not (repo.root / "last").exists()
    repo.cl("accept")
    assert {"one", "half", "unsaved", "last"} < set(repo.git("ls-files").split())
    assert len(repo.git("worktree", "list").splitlines()) == 1


def test_a_session_goes_on_and_is_undone(repo, released):
    repo.run(released, "run", "--task", "Old task", "--", "sh", "-c", "echo x >> README.md")
    brief = repo.cl("run", "--resume", "--", "sh", "-c", 'touch new; cat "$CL_BRIEF_FILE"').stdout
    assert "Old task" in brief and "README.md" in brief
    assert repo.json("undo")["restored"] == ["README.md", "new"]
    assert repo.git("status", "--short", ":!.context") == ""
