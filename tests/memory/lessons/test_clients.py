"""What the real clients' models are told of lessons."""

import pytest

from tests.rig.claude import Call, run_claude
from tests.rig.codex import run_codex

pytestmark = pytest.mark.client


def test_a_subagent_of_claude_code_gets_its_roles_lesson(desk, claude_bin):
    lesson = desk.active("Lock rows in id order", role="database", trigger="deadlock")
    desk.project.write(".context/config.yaml", "schema_version: '0.1'\n")
    task = "Add an index to the orders table"
    spawn = Call("Agent", {"description": "index", "prompt": task, "run_in_background": False})
    project = desk.project
    run = run_claude(
        project.root, [spawn, "Done."], subagents={task: ["Added."]}, home=project.home
    )
    assert lesson in run.told(task) and lesson not in run.told()
    assert desk.json("role", "show", "database")["passed"] == 1


def test_codex_is_offered_a_provisional_lesson(desk, codex_bin):
    desk.cl("init", "--runtime", "codex")
    lesson, project = desk.add()["id"], desk.project
    run = run_codex(project.root, ["Done."], prompt="Fix the integration tests", home=project.home)
    assert run.told(f"cl lesson record {lesson} adopt")
