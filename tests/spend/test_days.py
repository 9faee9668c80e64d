"""Daily caps and `cl usage`."""

import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from context_lifecycle.lifecycle import opening
from context_lifecycle.lifecycle.requests import LeaseRequest
from tests.host import Host
from tests.inline import fire
from tests.project import DATA

DOLLAR = 250_000


def spend(project, dollars, **more):
    host = Host(project)
    host.respond(DOLLAR * dollars, **more)
    return host, host.read()


def day_file(project):
    [file] = project.home.glob(".local/state/cl/days/*.jsonl")
    return file


@pytest.mark.parametrize("cap", [{"usd": "$2"}, {"tokens": 2 * DOLLAR}])
def test_no_new_session_or_renewal_escapes_the_cap_but_raising_it_does(project, cap):
    project.configure(daily=cap)
    assert spend(project, 1)[1] == ("", "", "", False, {})
    assert "daily cap is near" in spend(project, 0.7)[1].to_user
    assert "[lease-daily-cap]" in spend(project, 0.3)[1].reason
    project.start()
    host = Host(project)
    project.quick("lease", "renew")
    assert "[lease-daily-cap]" in host.read().reason
    project.configure(daily={"usd": 50})
    assert host.read().allowed


def test_the_way_out_stays_open_at_the_cap(project):
    project.configure(daily={"usd": 1})
    host, heard = spend(project, 1)
    assert not heard.allowed
    assert "is saved" in host.bash("cl checkpoint --summary 'Stopped at the cap.'").context


def test_twenty_sessions_overrun_the_cap_by_at_most_one_response_each(project):
    project.configure(daily={"usd": 6})

    def work(host):
        for responses in range(1, 40):
            host.respond(DOLLAR * 0.1)
            if not host.read().allowed:
                return responses
        return 40

    with ThreadPoolExecutor(20) as pool:
        responses = sum(pool.map(work, [Host(project) for _ in range(20)]))
    assert 60 <= responses < 60 + 20
    assert project.json("usage")["total"]["usd"] == pytest.approx(responses * 0.1)


def test_midnight_frees_a_session_and_the_new_day_has_its_own_cap(project, host):
    project.configure(daily={"usd": 1})

    def is_allowed_after_spending(dollars):
        host.respond(DOLLAR * dollars)
        call = {"tool_name": "Read", "tool_input": {"file_path": "a"}}
        answer = fire(paths, "pre_tool_use", transcript_path=str(host.transcript), **call)
        return "permissionDecision" not in answer.get("hookSpecificOutput", {})

    project.configure(workers=[{"id": "default"}])
    with project.inside():
        paths = opening.start(str(project.root), LeaseRequest()).paths
        assert not is_allowed_after_spending(1)
        with mock.patch("time.time", return_value=time.time() + 86_400):
            assert [is_allowed_after_spending(0.6) for _ in range(2)] == [True, False]
    assert [row["usd"] for row in project.json("usage")["rows"]] == [1, 1.2]


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda file: file.write_bytes(b""), id="emptied"),
        pytest.param(lambda file: file.write_bytes(b"\0" * 300), id="zeroed"),
        pytest.param(lambda file: file.write_bytes(file.read_bytes()[:-30]), id="cut short"),
        pytest.param(lambda file: file.unlink(), id="deleted"),
    ],
)
def test_a_damaged_day_blocks_until_it_is_rebuilt_whole(project, damage):
    project.configure(daily={"usd": 10})
    spend(project, 1), spend(project, 2)
    damage(day_file(project))
    host, heard = spend(project, 4)
    assert "cl usage --rebuild" in heard.reason
    assert project.json("usage")["total"]["usd"] is None
    assert "$7.00" in project.quick("usage", "--rebuild").stderr
    assert host.read().allowed


def test_a_plain_process_is_left_alone(project):
    project.configure(daily={"usd": 1})
    spend(project, 2)
    project.cl("run", "--", "true")
    project.cl(
        "hook", "pre_tool_use", stdin='{"tool_name": "Read", "tool_input": {"file_path": "a"}}'
    )


def test_usage_by_each_key_outlives_the_sessions(project):
    spend(project, 1), spend(project, 1, model="claude-sonnet-5-5"), spend(project, 1, model="x")
    project.git("clean", "-fdxq")
    by_model = {row["model"]: row["usd"] for row in project.json("usage", "--by", "model")["rows"]}
    assert by_model == {"claude-opus-5-5": 1, "claude-sonnet-5-5": 0.5, "x": None}
    assert len(project.json("usage", "--by", "session")["rows"]) == 3
    [repo] = project.json("usage", "--by", "repo", "--since", "1h")["rows"]
    assert (repo["repo"], repo["tokens"]) == (str(project.root), 3 * DOLLAR)
    assert project.json("usage", "--since", "2999-01-01")["rows"] == []
    table = project.quick("usage").stdout
    assert "$1.50 + unknown" in table and "750,000" in table and "█" in table


def test_days_of_format_1_still_open(project):
    project.env["XDG_STATE_HOME"] = str(DATA / "formats/days-1")
    assert project.json("usage")["total"] == {"usd": 1.5, "priced_usd": 1.5, "tokens": 500_000}
