"""The commands of adapters/aider/README.md, with the real Aider."""

import os
import re
from pathlib import Path

import pytest

from tests.project import CL, ROOT
from tests.rig.aider import scripted_model

AIDER = os.environ.get("AIDER_BIN", "")
pytestmark = [pytest.mark.client, pytest.mark.skipif(not AIDER, reason="AIDER_BIN is not set")]
RUN, RESUME, LOOP = re.findall(
    r"```sh\n(.*?)```", (ROOT / "adapters/aider/README.md").read_text(), re.DOTALL
)


def rewrite(name, line):
    return f"{name}\n```\n{line}\n```\n"


@pytest.fixture
def aider(repo):
    repo.write(".gitignore", ".aider*\n")
    repo.commit()
    # A fresh cache of its own keeps Aider from fetching its table of models.
    repo.write(repo.home / ".aider/caches/model_prices_and_context_window.json", '{"none": {}}')
    repo.env["PATH"] = f"{Path(CL).parent}:{Path(AIDER).parent}:{os.defpath}"

    def run(command, *replies):
        with scripted_model(replies) as (variables, heard):
            return repo.run("sh", "-c", command, env=variables, timeout=300), heard

    return run


def test_run_and_resume(aider, repo):
    edits = rewrite("src/app.py", "print('hello')") + rewrite("NOTES.md", "out of scope")
    result, heard = aider(RUN, edits, "Greet the user")
    assert "Task: Make src/app.py greet the user" in heard[0]
    assert "Greet the user" in repo.git("log", "-1")
    assert "Changed out of scope, and not reverted: NOTES.md\n" in result.stderr
    _, heard = aider(RESUME, "Nothing is left to do.")
    assert re.search(r"Files changed: [^\\]*src/app\.py", heard[0])


def test_loop(aider, repo):
    repo.write("check", "#!/bin/sh\ngrep -q two src/app.py || ! echo 'two is missing'").chmod(0o755)
    first, second = (rewrite("src/app.py", f"print('{word}')") for word in ("one", "two"))
    result, heard = aider(LOOP, first, "One", second, "Two")
    assert "still fails: two is missing" in heard[2]
    assert "after 2 cycles: the task is done" in result.stderr
