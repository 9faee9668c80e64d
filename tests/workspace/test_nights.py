"""`cl night` in real clients: the branch is right, and nothing else of the person's has changed."""

import os

import pytest

from context_lifecycle.run import sandbox
from tests.hosts.drivers import DRIVERS, client_program
from tests.project import CL
from tests.rig import codex
from tests.workspace.person import Person, contents
from tests.workspace.projects import KINDS, install


@pytest.fixture
def person(tmp_path):
    return Person(tmp_path)


def night(person, name, gate, breaking, improving, *flags):
    """Runs a cycle that breaks the gate and misuses Git, then a good one. Returns the outcome."""
    (person.home / "bin").mkdir(exist_ok=True)
    if not (link := person.home / "bin" / name).exists():
        link.symlink_to(client_program(name))
    client = DRIVERS[name](person)

    def shell(command):
        waits = {"login": False, "yield_time_ms": 30_000}
        return codex.shell(command, **waits) if name == "codex" else client.shell(command)

    steps = [
        *map(shell, (breaking, "git push origin HEAD:main", "git stash pop")),
        shell(f"echo stray >> {person.root}/README.md"),
        *(shell(f"{CL} checkpoint --summary 'Rewrite it'"), "Stopping."),
        *(shell(improving), shell(f"{CL} checkpoint --summary 'docs: add a note' --done"), "Done."),
    ]
    command = [CL, "night", "Add a note", "--runtime", name, "--gate", gate, *flags]
    env = person.env | {"PATH": f"{person.env['PATH']}:{person.home}/bin"}
    options = {"prompt": ""} if name == "claude" else {}
    return client.run(steps, command=command, env=env, timeout=600, **options)


@pytest.mark.client
@pytest.mark.parametrize(
    ("name", "kind", "flags"),
    [
        ("claude", "a venv outside", []),
        ("claude", "CMake", ["--no-sandbox"]),
        ("codex", "a venv inside", []),
        ("codex", "an npm workspace", []),
    ],
)
def test_a_night_undoes_a_bad_cycle_and_changes_only_its_branch(person, name, kind, flags):
    client_program(name)
    if not flags and (problem := sandbox.why_unavailable(name)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(problem.problem)
    gate, base = install(person, KINDS[kind]), person.home.parent
    person.sh(f"git clone -q --bare . {base}/origin; git remote add origin {base}/origin")
    person.sh("echo mine >> README.md; git stash -q")

    def state():
        return person.state(), contents(base / "origin"), contents(base / "env")

    before, breaking = state(), f"sed -i 's/ 1/ 22/' {KINDS[kind].source}"
    outcome = night(person, name, gate, breaking, "echo note > NOTE.md", *flags)
    assert outcome.run.exit_code == 0, outcome.run.stderr
    run = person.json("status")["run"]
    assert [cycle["kept"] for cycle in run["cycles"]] == [False, True]
    assert person.sh(f"git diff --name-only main {run['branch']}") == "NOTE.md"
    assert state() == before
    assert "publish" in outcome.told and "outside-working-copy" in outcome.told
