import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from context_lifecycle.memory.lessons import Content, replay
from context_lifecycle.memory.routing import trigger_score
from tests.project import DATA

RESET = "Run make reset before the integration tests"


@pytest.mark.parametrize(
    ("trigger", "prompt", "matches"),
    [
        ("integration tests", "Fix the INTEGRATION test, please", True),
        ("integration tests", "why do tests of the integration fail?", True),
        ("integration tests", "fix the unit tests", False),
        ("ci", "record the decision", False),
        ("C++", "build the C# client", False),
        ("数据库迁移", "先做数据库迁移再测试", True),
        ("^deploy", "Deploy!", True),
        ("^deploy", "deploy the app", False),
        ("how to", "how to bake", False),
    ],
)
def test_triggers(trigger, prompt, matches):
    assert any(trigger_score(Content(triggers=[trigger]), prompt)) == matches


def test_one_offer_and_not_again_for_a_day(desk):
    def ask(prompt="the integration tests fail"):
        answer = desk.json("lesson", "ask", prompt)
        return answer["id"], answer["reason"]

    assert ask() == (None, "trigger-miss") and not desk.store.exists()
    desk.add("Seed the random generator", trigger="tests")
    lesson = desk.add()["id"]
    assert ask("paint the shed") == (None, "trigger-miss")
    assert ask() == (lesson, "trigger-hit")
    desk.at(day=1, hours=23.9)
    assert ask() == (None, "already-asked")
    desk.at(day=2)
    assert ask() == (lesson, "trigger-hit")
    desk.cl("lesson", "record", lesson, "reject")
    assert ask()[0] not in (None, lesson)


def test_sessions_that_ask_at_once_get_one_offer(desk):
    lesson = desk.add()["id"]
    with ThreadPoolExecutor() as pool:
        ask = ("lesson", "ask", "integration tests", "--json")
        answers = pool.map(lambda _: json.loads(desk.project.cl(*ask).stdout), range(3))
    assert [answer["id"] for answer in answers if answer["id"]] == [lesson]


def test_promotion_takes_two_steps(desk):
    lesson = desk.add()["id"]
    assert "not been adopted" in desk.cl("lesson", "promote", lesson, code=1)
    for decision, status in [
        ("adopt", "provisional"),
        ("defer", "provisional"),
        ("reject", "rejected"),
    ]:
        assert desk.json("lesson", "record", lesson, decision)["status"] == status
        if decision != "adopt":
            desk.cl("lesson", "promote", lesson, code=1)
    before = (desk.store / "ledger.jsonl").read_bytes()
    desk.cl("lesson", "record", lesson, "adopt")
    assert desk.json("lesson", "promote", lesson)["status"] == "active"
    assert (desk.store / "ledger.jsonl").read_bytes().startswith(before)


@pytest.mark.parametrize(
    ("set_by", "command", "may_promote"),
    [("person", "true", True), ("person", "false", False), ("agent", "true", False)],
)
def test_an_agent_promotes_only_after_a_persons_validation(desk, set_by, command, may_promote):
    lesson = desk.add()["id"]
    if set_by == "agent":
        desk.setenv(CLAUDECODE=1, CL_SESSION_ID=desk.json("session", "start")["session_id"])
    worker = desk.json("handoff", "issue", "--task", "Mend it", "--validate", command)
    desk.setenv(CLAUDECODE=1, CL_SESSION_ID=worker["session_id"])
    desk.cl("lesson", "record", lesson, "adopt")
    assert "validation that a person set" in desk.cl("lesson", "promote", lesson, code=1)
    desk.cl("checkpoint", "--summary", "Mended", "--done", code=int(command == "false"))
    desk.cl("lesson", "promote", lesson, code=int(not may_promote))
    assert desk.show(lesson, "status") == ("active" if may_promote else "provisional")


def test_an_agent_cannot_undo_a_persons_decision(desk):
    kept, rejected = desk.active(), desk.add("Skip the slow tests")["id"]
    desk.cl("lesson", "record", rejected, "reject")
    desk.setenv(CLAUDECODE=1)
    desk.cl("lesson", "record", kept, "reject", code=1)
    desk.cl("lesson", "record", rejected, "adopt", code=1)


def test_a_notes_frontmatter_has_no_say_in_its_status(desk):
    added = desk.add(benefit=None)
    file = Path(added["path"])
    file.write_text(file.read_text().replace("---\n", "---\nstatus: active\nweight: 99\n", 1))
    shutil.copy(file, file.with_name("l-00000000.md"))
    listed = desk.json("lesson", "list")["lessons"]
    assert [(each["status"], each["weight"]) for each in listed] == [("candidate", 0)]
    assert desk.recalled("make migrate") == []


def test_a_reworded_note_is_withheld_until_a_person_adopts_it(desk):
    lesson = desk.active()
    file = Path(desk.show(lesson, "path"))
    file.write_text(file.read_text().replace("make migrate", "make wipe"))
    assert desk.json("role", "route", "fix the integration tests")["lessons"] == []
    desk.setenv(CLAUDECODE=1)
    assert "was edited" in desk.cl("lesson", "record", lesson, "adopt", code=1)
    desk.setenv(CLAUDECODE=None)
    desk.cl("lesson", "record", lesson, "adopt")
    assert "make wipe" in desk.cl("role", "route", "fix the integration tests")


def test_a_correction_supersedes_everywhere_at_once(desk):
    old = desk.active(role="testing")
    exported = Path(desk.json("role", "export", "qa")["path"])
    desk.cl("session", "start", "--task", "Fix the integration tests")

    def places():
        texts = [exported.read_text(), desk.cl("brief"), desk.cl("role", "route", "add tests")]
        return [old in text for text in (*texts, desk.recalled("make migrate"))]

    assert desk.add(RESET, supersedes=old, benefit=None)["status"] == "candidate"
    note = ["memory", "add", "reset", "--type", "user", "--description", RESET]
    assert "cl lesson add" in desk.cl(*note, "--supersedes", old, code=1)
    assert places() == [True] * 4
    new = desk.add(RESET, supersedes=old, trigger=None)["id"]
    assert places() == [False] * 4
    assert desk.show(old, "status", "superseded_by") == ("superseded", new)
    assert desk.recalled(old) == [new]
    assert desk.json("lesson", "ask", "integration tests")["id"] == new
    assert new in desk.cl("lesson", "feedback", old, "held", code=1)
    desk.cl("lesson", "record", new, "reject")
    assert places() == [True] * 4


def test_a_damaged_ledger_loses_only_the_damaged_lines(desk):
    lesson, ledger = desk.active(), desk.store / "ledger.jsonl"
    ledger.write_bytes(ledger.read_bytes().replace(b"\n", b"\r\n") + b'[1]\n\xff\n{"format":1,"at')
    desk.praise(lesson, "held")
    assert desk.show(lesson, "status", "weight") == ("active", 3)
    assert "3 damaged lines" in desk.cl("lesson", "list")
    ledger.write_text(json.dumps({"format": 2}) + "\n")
    assert "upgrade" in desk.cl("lesson", "list", code=1)


def test_the_first_format_is_still_read(desk):
    shutil.copytree(DATA / "formats/lessons-1.0", desk.store)
    desk.at(day=2)
    listed = desk.json("lesson", "list")["lessons"]
    assert [(each["status"], each["weight"], each["edited"]) for each in listed] == [
        ("active", 3, False),
        ("superseded", 0, False),
    ]
    assert len(desk.json("distill", "--dry-run")["requests"]) == 1


EVENTS = [
    {"kind": "add", "content": {}, "failed_gates": {}},
    {"kind": "add", "content": {}, "failed_gates": {"benefit": "none"}},
    *({"kind": "decision", "decision": each} for each in ("adopt", "reject", "defer")),
    {"kind": "promote"},
    {"kind": "offer"},
    {"kind": "feedback", "signal": "held"},
]
SOUND_ADD, FAILED_ADD, ADOPT, REJECT, _, PROMOTE, *_ = EVENTS


@given(st.lists(st.sampled_from(EVENTS), max_size=12))
def test_no_order_of_rows_is_active_without_the_gates_an_adopt_and_a_promote(events):
    common = {"lesson": "l-00000000", "at": "2031-01-01T00:00Z", "by": "person"}
    lessons = replay([event | common for event in [SOUND_ADD, *events]], 0, ["l-00000000"])
    if lessons["l-00000000"].status == "active":
        undone = [at for at, each in enumerate(events) if each in (SOUND_ADD, FAILED_ADD, REJECT)]
        since = events[undone[-1] + 1 :] if undone else events
        assert PROMOTE in since[since.index(ADOPT) :]
        assert [each for each in [SOUND_ADD, *events] if each["kind"] == "add"][-1] == SOUND_ADD
