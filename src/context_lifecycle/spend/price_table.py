"""Compiling `genai-prices` into a table that the hook can search without importing it.

The file is a line of JSON that says how long it holds, then one line for each model.
"""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Sequence
from datetime import UTC, datetime, time
from typing import TYPE_CHECKING, Any

import genai_prices
from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelInfo, ModelPrice, StartDateConstraint, TieredPrices

from context_lifecycle.config.caches import folder_stamp
from context_lifecycle.hosts.metering import TOKEN_KINDS
from context_lifecycle.io.files import write_atomic
from context_lifecycle.spend.rates import TABLE_FORMAT, makers_name, plain_name, row_key

if TYPE_CHECKING:
    from context_lifecycle.spend.rates import Rates

_MAKERS = ("anthropic", "openai", "google")  # compiled whole; other models when they are first seen
_TIERS = {
    "fast": {"speed": "fast", "service_tier": "fast"},
    "priority": {"service_tier": "priority"},
    "flex": {"service_tier": "flex"},
}
# Each quantity of a Request: the library's field, and what turns its price into one for a million.
_FIELDS = {kind: (f"{kind}_mtok", 1) for kind in TOKEN_KINDS} | {
    "searches": ("web_searches_kcount", 1_000)
}
_BEDROCK_NAME = re.compile(r"(?:([\w-]+)\.)?(?:anthropic|openai)\.")  # its region comes first
# Times the maker's price, where the library has none. It takes GovCloud for any other region.
_REGION_FACTORS, _OTHER_REGIONS = {"global": 1.0, "us-gov": 1.2}, 1.1
_LONGEST_SECONDS = 30 * 86_400


def extended(table: bytes, models: Sequence[str], file: str) -> bytes:
    """Returns the table with a row for each of these models too, saved if it can be."""
    now = datetime.now(UTC)
    if not table:
        table, models = _header(now), [*(model.id for model in _makers_models()), *models]
    rows = {row_key(model)[1:]: json.dumps(_price(model, now)).encode() for model in models}
    table += b"".join(key + row + b"\n" for key, row in rows.items())
    with contextlib.suppress(OSError):  # without it the next hook is slower, and that is all
        write_atomic(file, table, sync=False)
    return table


def _makers_models() -> list[ModelInfo]:
    return [m for maker in get_snapshot().providers if maker.id in _MAKERS for m in maker.models]


def _header(now: datetime) -> bytes:
    dated = [
        price.constraint
        for model in _makers_models()
        for prices in (model.prices, model.price_variants)
        for price in (prices if isinstance(prices, list) else ())
    ]
    days = (when.start_date for when in dated if isinstance(when, StartDateConstraint))
    changes = [datetime.combine(day, time(), UTC).timestamp() for day in days if day > now.date()]
    library, until = genai_prices.__file__, min([now.timestamp() + _LONGEST_SECONDS, *changes])
    header = {"library": library, "stamp": folder_stamp(library), "until": until}
    return json.dumps(header | {"format": TABLE_FORMAT}).encode() + b"\n"


def _price(model: str, now: datetime) -> dict[str, Any] | None:
    name, factor = makers_name(model), 1.0
    if bedrock := _BEDROCK_NAME.match(plain_name(model)):
        listed = None if bedrock[1] == "us-gov" else _listed(plain_name(model), "aws")
        factor = 1.0 if listed else _REGION_FACTORS.get(bedrock[1], _OTHER_REGIONS)
    else:
        listed = _listed(name) or _listed(model)
    info = listed or _listed(name) or _newest_of_family(name)
    standard = _rates(info.get_prices(now), factor) if info else {}
    if not info or "input" not in standard:
        return None
    tiers = {tier: _rates(info.get_prices(now, terms), factor) for tier, terms in _TIERS.items()}
    return {
        "tiers": {"": standard} | {tier: r for tier, r in tiers.items() if r != standard},
        "estimated_from": "" if listed else info.id,
    }


def _listed(model: str, provider: str | None = None) -> ModelInfo | None:
    try:
        return get_snapshot().find_provider_model(model, None, provider, None)[1]
    except LookupError:
        return None


def _newest_of_family(model: str) -> ModelInfo | None:
    """A family is the words of a name without its numbers: `claude-opus`, `gpt-astra`."""

    def family(name: str) -> list[str]:
        return re.findall("[a-z]+", name)

    def version(info: ModelInfo) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", info.id)]

    relatives = [info for info in _makers_models() if family(info.id) == family(model)]
    newest = max(relatives, key=version, default=None)
    return _listed(newest.id) if newest else None


def _rates(prices: ModelPrice, factor: float) -> Rates:
    rates = {}
    for kind, (field, per_million) in _FIELDS.items():
        price = getattr(prices, field)
        if isinstance(price, TieredPrices):
            steps = [(0, price.base), *((tier.start, tier.price) for tier in price.tiers)]
        else:
            steps = [] if price is None else [(0, price)]
        if steps:
            rates[kind] = [[start, float(rate) * per_million * factor] for start, rate in steps]
    return rates
