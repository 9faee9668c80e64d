"""What a journal's lines say."""

import pytest

from context_lifecycle.session.events import EventReader, JournalEvent, last_test, with_outcomes

EDIT = {"event": "call", "call": "e", "kind": "file", "writes": ["/a.py"]}
SHELL = {"event": "call", "call": "e", "kind": "shell", "writes": ["/a.py"]}
TEST = {"event": "call", "call": "t", "kind": "shell", "input": "pytest", "tests": "unknown"}


def joined(*entries):
    return with_outcomes(JournalEvent(at=at, **entry) for at, entry in enumerate(entries, 1))


def after(call, event, **fields):
    return [call, {"event": event, "call": call["call"], **fields}]


@pytest.mark.parametrize(
    ("entries", "holds"),
    [
        (after(EDIT, "result"), {"has_run", "has_edited"}),
        (after(EDIT, "failure"), {"has_run", "has_failed"}),
        (after(SHELL, "failure"), {"has_run", "has_failed", "has_edited"}),
        (after(EDIT, "refused"), {"was_refused"}),
        (after(TEST, "result", tests="failed"), {"has_run", "has_failed"}),
        ([*after(EDIT, "refused"), after(EDIT, "result")[1]], {"has_run", "has_edited"}),
        ([*after(EDIT, "refused"), {"event": "stop"}], {"was_refused"}),
        ([EDIT], set()),
        ([EDIT, {"event": "stop"}], {"unreported"}),
        ([{**EDIT, "decision": "block"}, {"event": "stop"}], {"is_blocked"}),
        ([{"event": "gate"}], {"has_failed"}),
        ([{"event": "check", "passed": True}], set()),
    ],
)
def test_what_came_of_a_call(entries, holds):
    questions = ("has_run", "has_edited", "has_failed", "was_refused", "unreported", "is_blocked")
    assert {name for name in questions if getattr(joined(*entries)[0], name)} == holds


PASSED, FAILED = (after(TEST, "result", tests=result) for result in ("passed", "failed"))
EDITED, LINTED = after(EDIT, "result"), [{"event": "check", "input": "ruff", "passed": True}]


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        (EDITED, (None, True)),
        (FAILED + EDITED + PASSED, (("pytest", "passed"), False)),
        (PASSED + EDITED, (("pytest", "passed"), True)),
        (PASSED + after(EDIT, "refused"), (("pytest", "passed"), False)),
        (FAILED + after(TEST, "refused"), (("pytest", "failed"), False)),
        ([*PASSED, TEST], (("pytest", "unknown"), False)),
        (FAILED + LINTED, (("pytest", "failed"), False)),
        (EDITED + LINTED, (("ruff", "passed"), False)),
        ([*PASSED, {"event": "check", "input": "ruff"}], (("ruff", "failed"), False)),
    ],
)
def test_the_last_test(entries, expected):
    event, was_edited = last_test(joined(*entries))
    assert (event and (event.input, event.test_result), was_edited) == expected


def test_damaged_lines_are_counted_and_an_unfinished_one_is_awaited(tmp_path):
    fields = ['"at":1,"new":1', '"at":"x"', '"at":1e99', '"at":2,"input":5', '"at":3']
    lines = [f'{{"event":"call",{given},"totals":{{"format":2}}}}\n' for given in fields]
    (path := tmp_path / "journal").write_text("".join(lines)[:-5])
    reader = EventReader(str(path))
    assert [vars(e) for e in reader.read(following=True)] == [{"event": "call", "at": 1, "new": 1}]
    path.write_text("".join(lines))
    assert ([event.at for event in reader.read()], reader.skipped) == ([3], 3)
