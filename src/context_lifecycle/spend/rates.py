"""A model's rates, and the name under which the table of prices holds them."""

from __future__ import annotations

from context_lifecycle.hosts.metering import TOKEN_KINDS, Request
from context_lifecycle.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    # For each quantity of a Request: [prompt size above which it applies, dollars a million].
    Rates = dict[str, list[list[float]]]

TABLE_FORMAT = 2  # a table of another format is compiled again
# What a quantity is charged as when it has no rate of its own.
_FALLS_BACK_TO = {"cache_write_1h": "cache_write", "cache_write": "input", "cache_read": "input"}


class ModelRates(Record):
    tiers: Mapping[str, Rates]  # by `Request.tier`; "" is the standard one
    estimated_from: str = ""  # the relative whose price stands in for an unlisted model's

    def of(self, request: Request) -> float:
        rates = self.tiers.get(request.tier, self.tiers[""])
        cost = {
            kind: getattr(request, kind) * _rate(rates, kind, request.prompt)
            for kind in (*TOKEN_KINDS, "searches")
        }
        return float(cost.pop("searches") + sum(cost.values()) * request.surcharge) / 1e6


def _rate(rates: Rates, kind: str, prompt: int) -> float:
    if kind not in rates:
        return _rate(rates, _FALLS_BACK_TO[kind], prompt) if kind in _FALLS_BACK_TO else 0.0
    return max(step for step in rates[kind] if step[0] < prompt or not step[0])[1]


def plain_name(model: str) -> str:
    """Returns without its provider, its context marker or its date: `claude-opus-5-5`."""
    name = model.lower().rpartition("/")[2].partition("[")[0].partition("@")[0]
    stem, _, last = name.rpartition("-")
    return stem if len(last) == len("YYYYMMDD") and last.isdigit() else name


def makers_name(model: str) -> str:
    """Returns the plain name, without what Amazon Bedrock puts around it."""
    name = plain_name(model)
    for maker in ("anthropic.", "openai."):
        if maker in name:
            return plain_name(name.partition(maker)[2].partition("-v")[0])
    return name


def row_key(model: str) -> bytes:
    return f"\n{plain_name(model)!a}\t".encode()
