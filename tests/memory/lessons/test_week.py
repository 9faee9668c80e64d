"""A week in the life of one lesson, with the real Claude Code and both lanes."""

import json
import os
import re

import pytest

from tests.memory.lessons.desk import MIGRATE
from tests.memory.lessons.model import proposal, proposing
from tests.project import CL
from tests.rig.claude import Call, run_claude

pytestmark = pytest.mark.client

RESET = "Run sh reset.sh before the integration tests, since migrating is no longer enough"


def test_a_week(desk, model, claude_bin):
    project = desk.project
    project.write("check.sh", "test -e migrated || { echo 'no such table: orders'; exit 1; }\n")
    project.write("migrate.sh", "touch migrated\n")
    project.write("reset.sh", "touch migrated\n")
    project.commit()

    def work(prompt, *commands, validated=False):
        """One session of the client. Returns what its model was told."""
        (project.root / "migrated").unlink(missing_ok=True)
        env = {"PATH": f"{os.path.dirname(CL)}:{os.defpath}"}
        env["CL_LESSON_CLOCK"] = project.env["CL_LESSON_CLOCK"]
        if validated:
            issued = desk.json("handoff", "issue", "--task", prompt, "--validate", "sh check.sh")
            env["CL_SESSION_ID"] = issued["session_id"]
        steps = [*(Call("Bash", {"command": command}) for command in commands), "Finished."]
        return run_claude(project.root, steps, prompt=prompt, env=env, home=project.home)

    def distil(**changes):
        """The scripted model cites the session that the log names."""
        [waiting] = desk.json("distill", "--dry-run")["requests"]
        source = re.findall(r"## Session (\S+),", waiting["request"])[0]
        model.replies = [proposing(proposal(source, **changes))]
        done = desk.json("distill")
        [lesson] = done["distilled"][0]["lessons"]
        assert lesson["status"] == "provisional"
        return done["lane"], lesson["id"]

    # Monday: a failure, and its fix.
    work("Run the suite", "ls", "sh check.sh", "cat check.sh", "sh migrate.sh", "sh check.sh")
    assert desk.json("distill")["sealed"] == [] and not model.requests

    # Tuesday: it is sealed, distilled with an API key, and offered. Adopting is not promoting.
    desk.at(day=2)
    model.serve_api(desk, "anthropic")
    lane, lesson = distil(evidence=["migrate.sh"])
    sent = json.dumps(model.requests)
    assert lane == "anthropic" and re.search("failed: Bash sh check.sh.*ran: Bash sh migrate", sent)
    adopt, promote = f"cl lesson record {lesson} adopt", f"cl lesson promote {lesson}"
    run = work("Why do the integration tests fail?", adopt, promote)
    assert "It is unproven" in run.told() and MIGRATE in run.told()
    assert [result.is_error for result in run.results()] == [False, True]
    assert desk.show(lesson, "status", "decision") == ("provisional", "adopt")

    # Wednesday: the agent promotes it, once a person's validation has passed.
    desk.at(day=3)
    done = "cl checkpoint --summary Migrated --done"
    work("Repair the integration tests", "sh migrate.sh", done, promote, validated=True)
    assert desk.show(lesson, "status", "weight") == ("active", 0)

    # Thursday and Friday: it is in the brief, and reuse and validations add to its weight.
    for day, weight in [(4, 5), (5, 9.99)]:
        desk.at(day)
        told = work("Extend the integration tests", "sh migrate.sh", done, validated=True).told()
        assert f"Lessons from earlier work:\n- {MIGRATE}" in told
        assert desk.show(lesson, "weight", "key") == (weight, False)
    desk.praise(lesson, "faster")
    assert desk.show(lesson, "weight", "key") == (11.99, True)

    # Saturday: it decays, and a session finds it wanting.
    desk.at(day=6)
    assert desk.show(lesson, "weight", "key") == (11.97, True)
    desk.at(day=126)
    assert desk.show(lesson, "weight", "key") == (9.75, False)
    desk.at(day=6)
    work(
        "Use reset.sh from now on",
        "ls",
        "sh check.sh",
        "cat reset.sh",
        "sh reset.sh",
        "sh check.sh",
    )

    # Sunday: the logged-in client distils a correction, which a person promotes.
    desk.at(day=7)
    desk.setenv(ANTHROPIC_API_KEY=None)
    model.serve_client(desk, "claude", claude_bin)
    lane, correction = distil(text=RESET, evidence=["reset.sh"], supersedes=lesson)
    assert lane == "claude" and desk.show(lesson, "status") == "active"
    desk.cl("lesson", "record", correction, "adopt")
    desk.cl("lesson", "promote", correction)
    assert desk.show(lesson, "status", "key") == ("superseded", False)
    told = work("Tidy the integration tests", validated=True).told()
    assert RESET in told and MIGRATE not in told
