"""A real client that is cut off leaves its plan to the next agent."""

import pytest

from tests.hosts.drivers import driver_for
from tests.rig import claude, codex

pytestmark = pytest.mark.client
PLAN = "My plan: split the lexer, then port the tests."
MESSAGE = {"type": "message", "role": "assistant"}


def test_claude_code(project):
    client = driver_for("claude", project)
    project.start("--task", "Port the parser")
    steps = [[PLAN, client.write("a")], ["Now b.", client.write("b")], *[claude.Failure(401)] * 5]
    client.run(steps, env=claude.NO_RETRIES)
    brief = project.json("brief")["brief"]
    assert f"Last stated plan: {PLAN}" in brief and "Last words: Now b." in brief


def test_codex(project):
    client = driver_for("codex", project)
    project.start("--task", "Port the parser")
    words = MESSAGE | {"content": [{"type": "output_text", "text": "Now a."}]}
    plan = codex.call("update_plan", plan=[{"step": "split the lexer", "status": "pending"}])
    client.run([plan, [words, client.write("a")], codex.Failure(400)])
    brief = project.json("brief")["brief"]
    assert "plan: split the lexer (pending)" in brief and "Last words: Now a." in brief
