import sys

import pytest

from tests.hosts.drivers import driver_for

pytestmark = pytest.mark.client


def test_a_hook_that_crashes_refuses_the_call(project):
    gemini, settings = driver_for("gemini", project), project.root / ".gemini/settings.json"
    settings.write_text(settings.read_text().replace(sys.executable, "false"))
    assert "[guard-fault]" in gemini.run([gemini.write("out")]).told
    assert not (project.root / "out").exists()


def test_in_github_actions_the_lease_binds_and_a_closed_one_ends_the_turn(project):
    gemini = driver_for("gemini", project)
    project.start("--tool-calls", "1")
    outcome = gemini.run([gemini.write(f"out{n}") for n in range(12)], env={"GITHUB_SHA": "0"})
    assert [path.name for path in project.root.glob("out*")] == ["out0"]
    assert outcome.responses < 9
