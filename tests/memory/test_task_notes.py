import pytest

from context_lifecycle.memory import recall
from context_lifecycle.memory.recall import notes_for
from tests.memory.notes import put


@pytest.fixture
def notes(folder):
    put(folder, "migrate-first", "Or the fixtures fail.", description="Integration tests need it")
    put(folder, "short-replies", "Fix the wording, and add no page.", description="Be brief")
    put(folder, "webhooks", "Stripe retries an invoice event for days.", description="Idempotency")
    put(folder, "old-tests", description="Integration tests use SQLite", status="superseded")
    put(folder, "logs/day", description="Integration tests ran")
    return folder


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("Fix the flaky integration tests", ["migrate-first"]),
        ("Stop Stripe sending an invoice twice on retry", ["webhooks"]),
        ("Fix the login page and add a logo", []),
        ("", []),
    ],
)
def test_only_notes_that_bear_on_the_task(notes, task, expected):
    assert [line.partition(":")[0] for line in notes_for(str(notes), task)] == expected


def test_lines_are_few_and_short(folder):
    for n in range(3):
        put(folder, f"n{n}", description="kiln\n\x1b[2J " + "long " * 200)
    lines = notes_for(str(folder), "kiln", limit=2)
    assert len(lines) == 2 and lines[0].endswith(f"({folder}/n0.md)")
    assert lines[0].isprintable() and len(lines[0]) < 200 + len(str(folder))


def test_a_missing_store_creates_nothing(tmp_path):
    assert notes_for(str(tmp_path / "absent"), "integration tests") == []
    assert list(tmp_path.rglob("*")) == [tmp_path / "home"]


def test_a_slow_first_indexing_does_not_hold_up_a_session(notes, monkeypatch):
    monkeypatch.setattr(recall, "_INDEXING_SECONDS", -1)
    assert notes_for(str(notes), "integration tests") == []
