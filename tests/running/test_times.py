"""`--until`, and how long a loop waits for the API."""

import time
from types import SimpleNamespace

import pytest

from context_lifecycle.hosts.allowance import ApiFailure
from context_lifecycle.models.base import parse_time
from context_lifecycle.models.loop import RunOptions, deadline_from
from context_lifecycle.run.clients import Clients
from context_lifecycle.run.endings import RunEnded
from context_lifecycle.run.target import RunRequest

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


@pytest.fixture
def retry_at(monkeypatch):
    """Gives when a run would try again after a failure at the time 100, or else how it ends."""
    monkeypatch.setattr(time, "time", lambda: 100)
    client = SimpleNamespace(command=SimpleNamespace(runtime="claude"))

    def ask(clients, failure):
        clients.note_failure(client, failure, 1)
        try:
            clients.choose([client])
        except RunEnded as ended:
            return ended.ending[::2]
        return clients._pause_of(client).until

    return ask


def patience(max_wait="6h", deadline=None):
    options, request = RunOptions(max_wait=max_wait), RunRequest()
    plan = SimpleNamespace(options=options, may_wait=True, deadline=deadline, request=request)
    return Clients(SimpleNamespace(plan=plan))


def test_retries_grow_longer_until_the_api_answers_or_the_time_is_spent(retry_at):
    clients = patience("30s")
    assert [retry_at(clients, OVERLOAD) for _ in range(4)] == [105, 110, 120, ("api-error", 1)]
    clients.note_answer()
    assert retry_at(clients, OVERLOAD) == 105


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
def test_when_to_try_again(retry_at, failure, limits, outcome):
    assert retry_at(patience(**limits), failure) == outcome
