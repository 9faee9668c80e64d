import json

import pytest

from context_lifecycle.hosts.opencode.install import plugin_with
from tests.hosts.drivers import driver_for

pytestmark = pytest.mark.client
# In place of the hook: it fails in the way that the call's file is named for.
FAILING = """case $(cat) in
  *out-crashes*) exit 1 ;; *out-hangs*) exec sleep 60 ;; *out-babbles*) echo '{oops' ;;
  *out-is-silent*) ;; *) echo {} ;;
esac"""


def test_the_plugin_refuses_a_call_when_the_hook_fails_or_hangs(project):
    opencode = driver_for("opencode", project, wired=False)
    plugin = plugin_with(["sh", "-c", FAILING]).replace("GATE_SECONDS = 60", "GATE_SECONDS = 3")
    project.write(".opencode/plugins/cl.js", plugin)
    names = ("crashes", "hangs", "babbles", "is-silent", "answers")
    outcome = opencode.run([opencode.write(f"out-{name}") for name in names])
    assert [path.name for path in project.root.glob("out*")] == ["out-answers"]
    assert "no answer in 3 seconds" in outcome.told


def test_the_lease_binds_after_a_blocked_stop_and_after_compaction(project):
    """With the user's plugin loaded too, which must not charge or brief again."""
    opencode = driver_for("opencode", project)
    project.quick("init", "--global", "--runtime", "opencode")
    project.configure(loop={"checkpoint_on_stop": True})
    project.start("--task", "Port the parser", "--tool-calls", "3")
    filling = opencode.costing(opencode.write("out0"), 195_000, 10)
    before, after, too_many = (opencode.write(f"out{n}") for n in (1, 2, 3))
    outcome = opencode.run([filling, before, "Finished.", after, too_many])
    assert sorted(path.name for path in project.root.glob("out*")) == ["out0", "out1", "out2"]
    assert outcome.run.requests["side"]
    after_compaction = json.dumps(outcome.run.requests["main"][1]["messages"])
    assert after_compaction.count("Task: Port the parser") == 1
    assert "out0" in after_compaction
