"""The compiled table against the library that it comes from, and the rules around it."""

import os

import genai_prices
import pytest
from hypothesis import given
from hypothesis import strategies as st

from context_lifecycle.config.paths import UserPaths
from context_lifecycle.hosts.metering import Request
from context_lifecycle.spend.prices import PriceList

pytestmark = pytest.mark.usefixtures("scratch_environment")

MODELS = (
    *("claude-opus-5-5", "claude-haiku-5-5", "claude-sonnet-4-5-20250929", "claude-fable-5-2"),
    *("gpt-6.3-astra", "gpt-6.2-sol", "gpt-5.1-codex", "gemini-3.5-flash"),
)
CONTEXTS = {"": None, "priority": {"service_tier": "priority"}}
amounts = st.sampled_from([0, 1, 90_000, 100_000, 100_001, 300_000])


@given(
    model=st.sampled_from(MODELS),
    tier=st.sampled_from(list(CONTEXTS)),
    counts=st.tuples(amounts, amounts, amounts, amounts),
)
def test_the_table_agrees_with_the_library(model, tier, counts):
    fresh, read, written, output = counts
    request = Request(
        model=model, input=fresh, cache_read=read, cache_write=written, output=output, tier=tier
    )
    usage = genai_prices.Usage(
        input_tokens=request.prompt,
        cache_read_tokens=read,
        cache_write_tokens=written,
        output_tokens=output,
    )
    expected = genai_prices.calc_price(usage, model, price_context=CONTEXTS[tier]).total_price
    assert PriceList().price(model).of(request) == pytest.approx(float(expected))


@pytest.mark.parametrize(
    ("model", "estimated_from"),
    [
        ("claude-opus-5-5[1m]", ""),
        ("anthropic/claude-opus-5-5", ""),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", ""),
        ("claude-opus-99-1", "claude-opus-"),
        ("claude-sonnet-99-20300101", "claude-sonnet-"),
        ("gpt-99.1-astra", "-astra"),
    ],
)
def test_an_unlisted_model_is_priced_as_the_newest_of_its_family(model, estimated_from):
    relative = PriceList().price(model).estimated_from
    assert estimated_from in relative and bool(relative) == bool(estimated_from)


@pytest.mark.parametrize(
    "model", ["claude-opus-5-5", "claude-haiku-4-5-20251001", "claude-opus-99"]
)
@pytest.mark.parametrize(
    ("region", "times"), [("global", 1), ("us", 1.1), ("eu", 1.1), ("us-gov", 1.2)]
)
def test_a_region_of_bedrock_costs_more_than_the_maker_asks(model, region, times):
    request = Request(input=9000, cache_read=800, cache_write=70, cache_write_1h=600, output=50)
    regional = PriceList().price(f"{region}.anthropic.{model}-v1:0")
    assert regional.of(request) == pytest.approx(PriceList().price(model).of(request) * times)
    assert bool(regional.estimated_from) == (region == "us-gov" or "99" in model)


@pytest.mark.parametrize("model", ["", "my-model", "claude-nonesuch-9", "x\n'y\t"])
def test_a_stranger_has_no_price(model):
    assert PriceList().price(model) is None


def test_the_configs_prices_win_and_cache_prices_default_to_input():
    prices = PriceList({"Claude-Opus-5-5": {"input": 2, "output": 0, "cache_read": None}})
    request = Request(input=1_000_000, cache_read=500_000, cache_write_1h=500_000, output=9)
    assert prices.price("claude-opus-5-5-20261001").of(request) == 4


@pytest.mark.parametrize("damage", [b"", b"{}\n", b"\xff\x00", b'{"library": 1}\n'])
def test_a_damaged_table_is_compiled_again(damage):
    expected = PriceList().price("gpt-6.2-sol")
    with open(UserPaths(os.environ).prices, "wb") as file:
        file.write(damage)
    assert PriceList().price("gpt-6.2-sol") == expected
