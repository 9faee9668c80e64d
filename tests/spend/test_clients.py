"""`cl`'s dollars against the real clients' own, and a dollar limit on both."""

import json

import genai_prices
import pytest

from tests.rig.claude import Call, Turn

pytestmark = pytest.mark.client

BASE = {"input_tokens": 10_000, "output_tokens": 1_000}
ADVICE = {"type": "advisor_message", "model": "claude-fable-5-2"}
PRICED_CASES = {
    "plain": {},
    "cache": {
        "cache_creation_input_tokens": 20_000,
        "cache_creation": {"ephemeral_5m_input_tokens": 20_000, "ephemeral_1h_input_tokens": 0},
        "cache_read_input_tokens": 50_000,
    },
    "cache for an hour": {
        "cache_creation_input_tokens": 20_000,
        "cache_creation": {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 20_000},
    },
    "long context": {"input_tokens": 300_000},
    "searches": {"server_tool_use": {"web_search_requests": 3, "web_fetch_requests": 1}},
    "fast": {"speed": "fast"},
    "US inference": {"inference_geo": "us"},
    "advisor": {
        "iterations": [
            {"type": "message", **BASE},
            {**ADVICE, "input_tokens": 40_000, "output_tokens": 2_000},
        ]
    },
}


def clients_total(outcome):
    return json.loads(outcome.run.stdout)["total_cost_usd"]


@pytest.mark.parametrize(
    ("model", "case"),
    [
        *(("claude-opus-5-6", case) for case in PRICED_CASES),
        ("claude-haiku-5-5", "long context"),
        ("claude-sonnet-5-6", "cache"),
    ],
)
def test_each_response_costs_what_claude_code_says(claude, model, case):
    session = claude.project.start()
    args = ("--model", model, "--output-format", "json")
    outcome = claude.run([Turn(["done"], BASE | PRICED_CASES[case])], args=args)
    # At Stop the client has not yet written its total, so this is `cl`'s own pricing.
    [stop] = (line for line in claude.project.journal(session) if line["event"] == "stop")
    assert stop["totals"]["usd"] == pytest.approx(clients_total(outcome), rel=0.01)
    assert claude.project.json("status")["usage"]["usd"] == pytest.approx(
        clients_total(outcome), rel=0.01
    )


def test_a_web_searchs_own_request_is_settled_once_across_a_resume(claude):
    project, args = claude.project, ("--allowedTools", "WebSearch", "--output-format", "json")
    steps = [Call("WebSearch", {"query": "cats"}), Turn(["found"], {"input_tokens": 50_000}), "ok"]
    for more in ((), ("--continue",)):
        project.start()
        outcome = claude.run(steps, args=(*args, *more))
        assert project.json("status")["usage"]["tokens"] == 50_230
    assert project.json("usage")["total"]["usd"] == pytest.approx(clients_total(outcome))


@pytest.mark.parametrize("tier", ["default", "priority"])
def test_codex_costs_what_the_library_says(codex, tier):
    codex.project.start()
    args = ("-c", "service_tier=fast") if tier == "priority" else ()
    step = codex.costing("done", 10_000, 1_000, cached=50_000)
    codex.run([step], args=args, model="gpt-6.3-astra")
    usage = genai_prices.Usage(input_tokens=60_000, cache_read_tokens=50_000, output_tokens=1_000)
    price = genai_prices.calc_price(usage, "gpt-6.3-astra", price_context={"service_tier": tier})
    assert codex.project.json("status")["usage"]["usd"] == pytest.approx(float(price.total_price))


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_dollar_stops_the_client_at_most_one_response_late(request, name):
    client = request.getfixturevalue(name)
    price = {"input": 10, "output": 0}
    client.project.configure(prices={"claude-opus-5-6": price, "gpt-6.2-sol": price})
    client.project.start("--usd", "1")
    outcome = client.run([client.costing(client.write(f"f{n}"), 40_000, 10) for n in range(8)])
    assert 2 <= len(list(client.project.root.glob("f?"))) <= 3  # the third response passes $1
    assert "[usd-spent]" in outcome.told
