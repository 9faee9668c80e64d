"""Dollars as a lease's budget, through the installed hook."""

import json
import shutil

import pytest

from tests.host import Host
from tests.project import DATA

DOLLAR = 250_000  # input tokens of the stand-in's model


def usage(project):
    return project.json("status")["usage"]


def test_a_lease_warns_at_80_percent_ends_and_is_renewed(project, host):
    project.start("--usd", "1")
    host.respond(DOLLAR * 0.7)
    assert host.read() == ("", "", "", False, {})
    host.respond(DOLLAR * 0.1)
    low = host.read()
    assert "$0.20" in low.context and "!cl lease renew" in low.to_user
    host.respond(DOLLAR * 0.3)
    spent = host.read()
    assert "allows $1.00 and has used $1.10" in spent.reason and "!cl lease renew" in spent.to_user
    assert "$2.00" in project.quick("lease", "renew", "--usd", "2").stdout
    host.respond(DOLLAR * 1.5)
    assert host.read() == ("", "", "", False, {})
    assert usage(project)["usd"] == pytest.approx(2.6)


def test_a_worker_spends_its_issuers_dollars_and_cannot_be_given_more(project, host):
    issuer = project.start("--usd", "1")
    refused = project.quick("handoff", "issue", "--task", "x", "--usd", "2", code=None)
    assert "lease.max_usd" in refused.stderr and "$1.00" in refused.stderr
    project.enter(project.json("handoff", "issue", "--task", "x") | {"anchor": str(project.root)})
    host.respond(DOLLAR)
    assert not host.read().allowed
    assert project.json("status", "--session", issuer)["usage"]["usd"] == 1


@pytest.mark.parametrize("amount", ["0", "-1", "nan", "inf", "5,50"])
def test_a_bad_amount_is_refused_by_name(project, amount):
    assert "--usd" in project.quick("session", "start", f"--usd={amount}", code=2).stderr


@pytest.mark.parametrize(
    ("typed", "read"), [("$5", 5), ("5 USD", 5), ("US$ 0.5", 0.5), ("5,50", 0)]
)
def test_dollars_in_a_file(project, typed, read):
    project.configure(workers=[{"id": "default", "max_usd": typed}])
    if read:
        project.start()
        assert project.json("status")["limits"]["usd"] == read
    else:
        assert "max_usd" in project.quick("check", code=1).stdout


def test_a_model_with_no_price_is_unknown_and_blocks_only_under_a_dollar_limit(project, host):
    project.start()
    host.respond(1_000_000, model="house-model")
    assert host.read().allowed
    assert usage(project)["usd"] is None
    project.quick("lease", "renew", "--usd", "5")
    assert "`prices:`" in host.read().reason
    project.configure(prices={"house-model": {"input": 3, "output": 15}})
    assert host.read().allowed
    assert usage(project)["usd"] == project.json("usage")["total"]["usd"] == 3


def test_an_estimate_is_announced_once(project, host):
    project.start("--usd", "5")
    heard = []
    for _ in range(2):
        host.respond(100, model="claude-opus-99")
        heard.append(host.read().to_user)
    assert "estimate" in heard[0] and not heard[1]


def test_a_gateway_that_reports_nothing_does_not_turn_a_limit_off(project, host):
    project.start("--tokens", "1000")
    host.respond(0)
    assert "[usage-unknown]" in host.read().reason
    host.respond(10)
    assert host.read().allowed


def test_the_context_is_the_last_iteration(project, host):
    project.start("--context-tokens", "80000")
    step = {"type": "message", "input_tokens": 50_000}
    host.respond(100_000, iterations=[step, step])
    assert host.read().allowed
    assert (usage(project)["tokens"], usage(project)["context_tokens"]) == (100_000, 50_000)


def test_a_response_in_two_transcripts_is_charged_once(project, host):
    project.start()
    host.respond(DOLLAR)
    copy = host.transcript.with_suffix("") / "subagents/agent-a.jsonl"
    copy.parent.mkdir(parents=True)
    shutil.copy(host.transcript, copy)
    host.read()
    assert (usage(project)["tokens"], usage(project)["usd"]) == (DOLLAR, 1)


def test_a_response_that_grows_is_charged_at_its_last_size(project, host):
    project.start()
    host.respond(DOLLAR, 1)
    host.read()
    line = json.loads(host.transcript.read_text())
    line["message"]["usage"]["output_tokens"] = 50_000
    with host.transcript.open("a") as file:
        file.write(json.dumps(line) + "\n")
    host.read()
    assert usage(project)["usd"] == project.json("usage")["total"]["usd"] == 2


def test_a_killed_clients_last_response_is_counted_when_the_session_ends(project, host):
    session = project.start()
    host.read()
    host.respond(DOLLAR)
    project.quick("session", "end")
    assert project.json("status", "--session", session)["usage"]["usd"] == 1


def test_a_conversation_that_moves_between_sessions_is_charged_once(project, host):
    first, second = (project.json("session", "start") for _ in range(2))
    for started, dollars in ((first, 1), (second, 2), (first, 4)):
        project.enter(started)
        host.begin("resume")
        host.respond(DOLLAR * dollars)  # and the client is killed
    for started in (first, second):
        project.quick("session", "end", "--session", started["session_id"])
    rows = project.json("usage", "--by", "session")["rows"]
    assert {row["session"]: row["usd"] for row in rows} == {
        first["session_id"]: 5,
        second["session_id"]: 2,
    }


def test_a_subagents_cost_is_unknown_when_part_of_it_has_no_price(project, host):
    project.start()
    subagent = Host(project)
    subagent.transcript = host.transcript.with_suffix("") / "subagents/agent-a.jsonl"
    subagent.transcript.parent.mkdir(parents=True)
    subagent.respond(DOLLAR), subagent.respond(DOLLAR, model="house-model")
    host.read(agent_id="a")
    assert "$1.00" not in project.quick("status").stdout


def test_the_clients_total_does_not_charge_today_for_what_came_before_the_upgrade(project, host):
    session = project.start()
    host.respond(DOLLAR * 9)
    released = {"path": str(host.transcript), "runtime": "claude", "tokens": DOLLAR * 9}
    meters = {host.transcript.name: released | {"offset": host.transcript.stat().st_size}}
    project.write(f".context/tmp/sessions/{session}/usage.json", json.dumps(meters))
    host.respond(DOLLAR)
    models = {"claude-opus-5-5": {"inputTokens": DOLLAR * 10}}
    with host.transcript.open("a") as file:
        file.write(json.dumps({"type": "cost-state", "totalCostUSD": 10, "modelUsage": models}))
    host.end()
    assert project.json("usage")["total"]["usd"] == 1


def test_tokens_from_before_the_upgrade_leave_the_cost_unknown(repo):
    shutil.copytree(DATA / "formats/sessions-1.0", repo.root / ".context")
    repo.quick("init")
    rows = {row["task"]: row["session_id"] for row in repo.json("session", "list")[::-1]}
    repo.enter({"anchor": str(repo.root), "session_id": rows["Port the parser"]})
    assert Host(repo).read().allowed
    assert (usage(repo)["tokens"], usage(repo)["usd"]) == (150, None)
