import pytest

from tests.hosts.drivers import driver_for
from tests.rig.scripted import Call

pytestmark = pytest.mark.client


def test_claude_codes_hooks_alone_hold_it_and_its_subagents_to_one_lease(project):
    copilot = driver_for("copilot", project, wired=False)
    project.write(".env", "KEY=hidden-value\n")
    worker = {"id": "default", "task": "Port the parser", "max_tool_calls": 4, "max_tokens": 9000}
    project.configure(workers=[worker])
    steps = [Call("grep", {"pattern": "KEY", "paths": [".env"]}), copilot.patch("out0")]
    nested = [copilot.spawn("SUBTASK b"), copilot.patch("out1"), copilot.patch("out2")]
    outcome = copilot.run(
        [*steps, copilot.spawn("SUBTASK a")], subagent=nested, **dict(copilot.PATCHING)
    )
    assert "Port the parser" in outcome.told
    assert "hidden-value" not in outcome.told
    assert sorted(path.name for path in project.root.glob("out*")) == ["out0", "out1"]
    assert len(list(project.root.glob(".context/tmp/sessions/s-*"))) == 1
