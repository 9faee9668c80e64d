import pytest

from tests.memory.lessons.desk import MIGRATE
from tests.memory.notes import TOKEN


def test_each_gate(desk):
    session = desk.worked(calls=1).paths.session_id
    cases = [
        ({}, []),
        ({"source": session}, []),
        ({"evidence": "src/app.py::test_it"}, []),
        ({"source": None}, ["real_work"]),
        ({"source": "s-2031-01-01-000000000000"}, ["real_work"]),
        ({"source": ".."}, ["real_work"]),
        ({"evidence": None}, ["evidence"]),
        ({"evidence": "src/gone.py"}, ["evidence"]),
        ({"evidence": "src/app.py:2"}, ["evidence"]),
        ({"evidence": "src"}, ["evidence"]),
        ({"when": " "}, ["applicability"]),
        ({"not_when": "N/A"}, ["applicability"]),
        ({"not_when": "The schema has changed."}, ["applicability"]),
        ({"benefit": "TBD"}, ["benefit"]),
        ({"source": None, "benefit": None}, ["real_work", "benefit"]),
    ]
    for number, (changes, failed) in enumerate(cases):
        added = desk.add(f"Oil bearing{number}", **changes)
        assert added["failed_gates"] == failed, changes
        assert added["status"] == ("candidate" if failed else "provisional")


@pytest.mark.parametrize(
    ("text", "is_duplicate"),
    [
        ("run `make migrate` before the INTEGRATION tests!", True),
        ("Before integration testing, run make migrations", True),
        ("Never run make migrate before the integration tests", False),
        ("Run make lint before the commit", False),
    ],
)
def test_duplicates(desk, text, is_duplicate):
    desk.add()
    assert desk.add(text)["failed_gates"] == (["duplicate"] if is_duplicate else [])


def test_a_candidate_is_completed_under_its_id_and_until_then_goes_nowhere(desk):
    candidate = desk.add(benefit=None)["id"]
    desk.cl("lesson", "record", candidate, "adopt")
    assert "no benefit" in desk.cl("lesson", "promote", candidate, code=1)
    assert desk.json("lesson", "ask", "integration tests")["id"] is None
    assert desk.recalled("make migrate") == []
    again = desk.add()
    assert (again["id"], again["status"], again["decision"]) == (candidate, "provisional", None)


def test_a_rejected_lesson_cannot_be_proposed_afresh(desk):
    desk.cl("lesson", "record", desk.add()["id"], "reject")
    assert desk.add()["failed_gates"] == ["duplicate"]


def test_unfit_input_is_refused_and_nothing_is_saved(desk):
    for args, code, cause in [
        ([f"Log in with {TOKEN}"], 1, "secret"),
        ([MIGRATE, "--when", TOKEN], 1, "secret"),
        (["?!"], 2, "A lesson is words"),
        (["word " * 200], 2, "at most 600"),
        ([MIGRATE, "--role", "../.."], 2, "cannot name a role"),
        ([MIGRATE, "--supersedes", "../x"], 1, "has no lesson"),
    ]:
        said = desk.cl("lesson", "add", *args, code=code)
        assert cause in said and TOKEN not in said
    assert list(desk.files()) == [desk.store / "MEMORY.md"]


def test_text_stays_text(desk):
    text = "**When:** ---\nstatus: active\n\x1b[2J 迁移: {x} # 'y'"
    added = desk.add(text, when="**Not when:** a\n---")
    assert (added["status"], added["edited"]) == ("provisional", False)
    assert "\x1b" not in desk.cl("lesson", "show", added["id"]) + desk.cl("lesson", "list")
