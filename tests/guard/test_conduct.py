"""The working protocol, and the warnings about what can be observed of it."""

import pytest

from context_lifecycle.guard.action import Action
from context_lifecycle.guard.conduct import PROTOCOL, conduct_findings
from context_lifecycle.guard.facts import Conduct, Facts, Places
from context_lifecycle.models.config import MAX_PROTOCOL_BYTES
from tests.workplace import project as project


def test_the_protocol_is_in_the_brief_and_can_be_replaced(host, project):
    assert len(PROTOCOL.encode()) <= MAX_PROTOCOL_BYTES
    assert "Conduct" not in host.begin().context
    project.configure(conduct=True)
    assert PROTOCOL in host.begin().context
    assert PROTOCOL in host.fire("SubagentStart", agent_id="a1", agent_type="Explore").context
    project.configure(conduct={"protocol": "Answer in French."})
    assert host.begin().context.endswith("Conduct: Answer in French.")
    project.configure(conduct={"protocol": "é" * 751})
    refusal = project.cl("check", code=None)
    assert refusal.returncode and "1,500 bytes" in refusal.stdout + refusal.stderr


@pytest.mark.parametrize(
    ("prompt", "is_vague"),
    [
        ("Look into the bug", True),
        ("Have a look around, e.g. at the parser and/or the lexer.", True),
        ("Fix the listener", True),
        ("Fix the bug in src/parser", False),
        ("Tidy app.py", False),
        ("Tidy a.c", False),
        ("Find the slow queries and report the three worst", False),
        ("gAAAAAB" + "x9_Zq-" * 20, False),
        ("", False),
    ],
)
def test_a_delegation_needs_a_file_or_a_deliverable(prompt, is_vague):
    action = Action(tool="Agent", kind="spawn", prompt=prompt)
    facts = Facts(now=0, action=action, places=Places(anchor="/repo", checkout="/repo"))
    rules = [finding.rule for finding in conduct_findings(facts, Conduct())]
    assert rules == (["vague-delegation"] if is_vague else [])


def test_a_vague_delegation_is_warned_of_only_under_conduct(host, project):
    assert host.spawn("Look around").raw == {}
    project.configure(conduct=True)
    heard = host.spawn("Look around")
    assert heard.allowed and "[vague-delegation]" in heard.context


def test_spreading_edits_are_warned_of_once(host, project):
    project.configure(conduct={"max_files": 2})
    warned = ["[edit-spread]" in host.write(name).context for name in "abacd"]
    assert warned == [False, False, False, True, False]


@pytest.mark.parametrize("command", ["make", "make > build.log"])
def test_a_failing_call_is_warned_of_until_something_is_edited(host, project, command):
    def attempt():
        heard = host.bash(command)
        host.finish("Exit code 2", failed=True)
        return heard.allowed and "[repeated-failure]" in heard.context

    project.configure(conduct=True)
    assert [attempt(), attempt(), attempt()] == [False, False, True]
    host.write("Makefile")
    assert not attempt()
