"""The rules that compare tallies. In a row, `a !b ~c` is: a passed, b failed and c was skipped."""

import pytest
from pydantic import TypeAdapter

from context_lifecycle.testing.tally import Tally, flaky, lesser_losses, lost_tests, new_failures

MANY = " ".join(f"f::t{n}" for n in range(9))
MARKS = {"!": "failed", "~": "skipped"}


def tally(text):
    """A final `...` means that the run stopped early, and `?` that only failures are named."""
    if text is None:
        return None
    words = [word for word in text.split() if word not in ("...", "?")]
    outcomes = {word.lstrip("!~"): MARKS.get(word[0], "passed") for word in words}
    counts = map(list(outcomes.values()).count, ("passed", "failed", "skipped"))
    if "?" in text:
        outcomes = {name: how for name, how in outcomes.items() if how == "failed"}
    whole = Tally(*counts, stopped_early="..." in text, names_all="?" not in text)
    return whole.with_outcomes(outcomes)


@pytest.mark.parametrize(
    ("before", "first", "second", "broken"),
    [
        pytest.param("a b !c", "a !b !c", "a !b !c", ["b"], id="a new failure among old ones"),
        pytest.param("a b !c", "a !b c", "a !b c", ["b"], id="one is traded for another"),
        pytest.param("a b !c ?", "a !b !c ?", "a !b !c ?", ["b"], id="only failures are named"),
        pytest.param("a b !c", "a !b !c", "a b !c", [], id="flaky"),
        pytest.param("a !c", "a !c !new", "a !c !new", [], id="a new test fails"),
        pytest.param("a !b ...", "a b !c ...", "a b !c ...", [], id="fail-fast uncovers the next"),
        pytest.param("f::a !f::b", "!f ...", "!f ...", ["f"], id="a file no longer loads"),
        pytest.param(None, "!a", "!a", [], id="no earlier tally"),
    ],
)
def test_new_failures(before, first, second, broken):
    assert new_failures(tally(before), tally(first), tally(second)) == broken


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        ("!a b !c", "a !b !c", ["a", "b"]),
        ("!a b ?", "a b ?", ["a"]),
        ("a !b ... ?", "!a ... ?", []),
        ("!a", None, []),
    ],
)
def test_flaky(first, second, names):
    assert flaky(tally(first), tally(second)) == names


@pytest.mark.parametrize(
    ("start", "now", "lost", "lesser"),
    [
        pytest.param("a b", "a b c", "", "", id="one more"),
        pytest.param(None, None, "", "", id="never a tally"),
        pytest.param("a b", None, "2 tests ran before, and none", "", id="no tally now"),
        pytest.param("!a ...", None, "", "", id="Go without its flag, repaired"),
        pytest.param("a b", "a", "2 ran before, 1 now. Gone: b.", "", id="deleted"),
        pytest.param(MANY, "", "Gone: 9 test functions of f.", "", id="a whole file"),
        pytest.param("a b ?", "a ?", "2 ran before, 1 now.", "", id="deleted, unnamed"),
        pytest.param("a b", "a ~b c", "now skipped: b.", "", id="skipped, count held"),
        pytest.param("f::a g::b", "f::a ~g f::c", "now skipped: g::b.", "", id="a file skipped"),
        pytest.param("p[1] p[2]", "p[1] ~p[2] c", "now skipped: p.", "", id="a case skipped"),
        pytest.param("a !b", "a c", "failing are gone: b.", "gone or renamed", id="failing, gone"),
        pytest.param("a bad", "a c", "failing are gone: bad.", "renamed", id="failed tonight"),
        pytest.param("!g ...", "g::a g::b", "", "", id="a file loads again"),
        pytest.param("a b c", "!a ...", "", "", id="stopped early"),
        pytest.param("p[/tmp/1] m::TestA/1", "p[/tmp/2] m::TestA/2", "", "", id="parameters"),
        pytest.param("a b", "a c", "", "no fewer run: b.", id="renamed"),
        pytest.param("f::a f::b", "f::a g::b", "", "", id="moved"),
        pytest.param("a", "a ~new", "", "0 before, 1 now. Newly skipped: new.", id="new skip"),
        pytest.param("a b ?", "a ~b c ?", "", "0 before, 1 now.", id="unnamed skip"),
    ],
)
def test_losses(start, now, lost, lesser):
    start, now = tally(start), tally(now)
    found = lost_tests(start, now, ["bad", "added_then_undone"]), lesser_losses(start, now)
    for sentences, expected in zip(found, (lost, lesser), strict=True):
        assert len(sentences) == bool(expected) and expected in "".join(sentences)


def test_a_large_tally_is_small_as_json_and_comes_back_whole():
    outcomes = {f"tests/test_{n // 100}.py::test_case_{n}": "passed" for n in range(50_000)}
    large, stored = Tally(passed=50_000).with_outcomes(outcomes), TypeAdapter(Tally)
    assert len(stored.dump_json(large)) < 300_000
    assert stored.validate_json(stored.dump_json(large)).outcomes() == outcomes
