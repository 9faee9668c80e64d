"""`--until`, and how long a loop waits for the API."""

import time
from types import SimpleNamespace

import pytest
from context_lifecycle.run.waiting import Patience

from context_lifecycle.hosts.api_failure import ApiFailure
from context_lifecycle.models.base import parse_time
from context_lifecycle.models.loop import RunOptions, deadline_from

OVERLOAD = ApiFailure("api-error", "Overloaded")


@pytest.fixture
def in_berlin(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("until", "moment"),
    [
        ("23:30", "2027-03-27T23:30+01:00"),
        pytest.param("07:00", "2027-03-28T07:00+02:00", id="the clocks change overnight"),
        ("7am", "2027-03-28T07:00+02:00"),
        ("12:15 AM", "2027-03-28T00:15+01:00"),
        ("22:00", "2027-03-28T22:00+02:00"),
        ("90s", "2027-03-27T22:01:30+01:00"),
        ("1h 30m", "2027-03-27T23:30+01:00"),
        ("2027-04-01 07:00", "2027-04-01T07:00+02:00"),
        ("2027-04-01T07:00:00Z", "2027-04-01T07:00Z"),
        *((bad, "") for bad in ("7", "24:00", "13pm", "7:60", "0", "tomorrow")),
    ],
)
def test_until(in_berlin, until, moment):
    assert deadline_from(until, parse_time("2027-03-27T22:00+01:00")) == parse_time(moment)


def patience(max_wait="6h", deadline=None):
    options = RunOptions(max_wait=max_wait)
    return Patience(SimpleNamespace(options=options, may_wait=True, deadline=deadline))


def test_retries_grow_longer_until_the_api_answers_or_the_time_is_spent():
    waits = patience("45s")
    assert [waits.retry_at(OVERLOAD, 1, 0) for _ in range(3)] == [5, 10, 20]
    waits.start_over()
    assert waits.retry_at(OVERLOAD, 1, 0) == 5
    assert waits.retry_at(OVERLOAD, 1, 0).reason == "api-error"


@pytest.mark.parametrize(
    ("failure", "limits", "outcome"),
    [
        (ApiFailure("usage-limit", "", resets_at=3_700), {}, 3_703),
        pytest.param(ApiFailure("usage-limit", "", resets_at=50), {}, 105, id="reset is past"),
        (ApiFailure("usage-limit", "", resets_at=90_000), {}, ("usage-limit", 1)),
        (ApiFailure("usage-limit", "", resets_at=3_700), {"deadline": 200}, ("deadline", 124)),
        (OVERLOAD, {"max_wait": "0"}, ("api-error", 1)),
        (ApiFailure("auth", ""), {}, ("auth", 1)),
        (ApiFailure("api-error", "", is_final=True), {}, ("api-error", 1)),
    ],
)
def test_when_to_try_again(failure, limits, outcome):
    answer = patience(**limits).retry_at(failure, 1, 100)
    assert (answer[::2] if isinstance(answer, tuple) else answer) == outcome
