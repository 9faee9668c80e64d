"""The worked examples of docs/watchers.md, run as they are printed, with the real client."""

import os
import re
import shlex
import sys

import pytest

from tests.project import CL, ROOT
from tests.rig.claude import Call, run_claude
from tests.workplace import Workplace

pytestmark = pytest.mark.client

PATH = f"{os.path.dirname(sys.executable)}:{os.defpath}"
ENV = {"PATH": PATH, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONDONTWRITEBYTECODE": "1"}
BROKEN = "def total(prices):\n    return sum(prices[1:])\n"
TEST = "from src.cart import total\n\n\ndef test_total():\n    assert total([1, 2]) == 3\n"


def example(place, preset):
    """Runs the example's commands, up to the one that starts the worker; returns that one."""
    page = (ROOT / "docs/watchers.md").read_text()
    block = re.search(rf"```sh\n(cl init --preset {preset}\n.*?)```", page, re.DOTALL)[1]
    *commands, last = block.strip().splitlines()
    place.git("init", "-q", "-b", "main")
    place.write(".gitignore", ".pytest_cache/\n")
    place.run("sh", "-c", "\n".join(commands), env=ENV, code=None)
    words = shlex.split(last)
    assert words[0] == "cl" and words[words.index("--") + 1] == "claude"
    return words


def work(place, command, *steps):
    """The client takes the place of `claude`, with the model scripted."""
    wrap, args = command[1 : command.index("claude")], command[command.index("claude") + 2 :]
    run = run_claude(
        place.root,
        [*steps, "Finished."],
        wrap=[CL, *wrap],
        args=args,
        env=ENV,
        home=place.home,
        timeout=120,
    )
    assert run.exit_code == 0, run.stderr
    return run


def bash(command):
    return Call("Bash", {"command": command})


def write(place, name, content):
    return Call("Write", {"file_path": str(place.root / name), "content": content})


def test_ci_investigator_and_the_whole_story(tmp_path, claude_bin):
    place = Workplace(tmp_path)
    place.write("src/cart.py", BROKEN)
    place.write("tests/test_cart.py", TEST)
    command = example(place, "ci-investigator")
    fixed = BROKEN.replace("[1:]", "")

    investigation = work(
        place,
        command,
        bash("cat src/cart.py"),
        write(place, "src/cart.py", fixed),
        bash(
            "cl checkpoint --summary 'total() skips the first price' --next 'Drop the slice' --done"
        ),
    )
    assert "tests.test_cart::test_total: assert 2 == 3" in investigation.told()
    assert [result.is_error for result in investigation.results()] == [False, True, False]
    assert (place.root / "src/cart.py").read_text() == BROKEN
    finding = place.documents("checkpoints")[-1]

    page = (ROOT / "docs/watchers.md").read_text()
    terms = re.search(r"```yaml\n(  - id: fixer.*?)```", page, re.DOTALL)[1]
    config = place.root / ".context/config.yaml"
    config.write_text(config.read_text().replace("workers:\n", f"workers:\n{terms}"))
    issue = shlex.split(re.search(r"^cl (handoff issue .*)", page, re.MULTILINE)[1])
    fixer = place.json(*issue)
    done = bash("cl checkpoint --summary 'Dropped the slice' --next 'Release it' --done")
    repair = work(
        place,
        ["cl", "run", "--handoff", fixer["handoff_id"], *command[command.index("--") :]],
        write(place, "tests/test_new.py", "assert True\n"),
        done,
        bash("sed -i 's/\\[1:\\]//' src/cart.py"),
        done,
    )
    assert "total() skips the first price" in repair.told()
    stray, too_early, edit, accepted = repair.results()
    assert stray.is_error and not edit.is_error
    assert "Not done" in too_early.text and "The task is done" in accepted.text
    assert (place.root / "src/cart.py").read_text() == fixed
    place.run(sys.executable, "-m", "pytest", "--junitxml=ci/results/junit.xml", env=ENV)
    assert place.watch() == []

    place.commit()
    clone = place.clone("elsewhere")
    assert not any(bytes(tmp_path.resolve()) in content for content in clone.files().values())
    clone.cl("check")
    edges = {(edge["from"], edge["to"]) for edge in clone.json("graph")["edges"]}
    assert (finding["checkpoint_id"], fixer["handoff_id"]) in edges
    assert "(done): Dropped the slice" in clone.cl("graph").stdout
    clone.resume(fixer["session_id"])
    assert "Dropped the slice" in clone.cl("brief").stdout


def test_audit_sitter(tmp_path, claude_bin):
    place = Workplace(tmp_path)
    run = work(
        place,
        example(place, "audit-sitter"),
        write(place, ".console/findings.md", "The gate failure comes from a missing header.\n"),
        write(place, ".console/tmp/scratch", "x"),
        bash("cl checkpoint --summary 'A licence header is missing' --done"),
    )
    assert "gate_failure" in run.told() and "why the audit gate failed" in run.told()
    assert [result.is_error for result in run.results()] == [False, True, False]
    assert place.watch() == []


def test_watchdog_loop(tmp_path, claude_bin):
    place = Workplace(tmp_path)
    run = work(
        place,
        example(place, "watchdog-loop"),
        write(place, "src/limits.py", "QUEUE_WORKERS = 4\n"),
        bash("cl checkpoint --summary 'Raised the number of queue workers' --done"),
    )
    assert "queue depth 5000" in run.told()
    assert (place.root / "src/limits.py").exists()
    with (place.root / ".console/health.log").open("a") as log:
        log.write("10:02 checked, 0 failures\n")
    assert place.watch() == []
