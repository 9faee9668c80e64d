import pytest

from context_lifecycle.record import Record


class Point(Record):
    x: int
    y: int = 0


class Pinned(Point):
    x: int = 1
    name: str


@pytest.mark.parametrize(
    ("kind", "fields", "problem"),
    [
        (Point, {}, "needs the field x"),
        (Point, {"x": 1, "z": 2}, "no field z"),
        (Pinned, {}, "name"),
    ],
)
def test_a_missing_or_unknown_field_is_refused(kind, fields, problem):
    with pytest.raises(TypeError, match=problem):
        kind(**fields)


def test_a_subclass_may_give_a_required_field_a_default():
    assert Pinned(name="a").replace(y=2).given() == {"name": "a", "y": 2}
