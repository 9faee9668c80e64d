"""What a request costs, from the config's prices or else the compiled table."""

from __future__ import annotations

import os
import time

from context_lifecycle.config.caches import folder_stamp
from context_lifecycle.config.paths import UserPaths
from context_lifecycle.hosts.metering import TOKEN_KINDS, Request
from context_lifecycle.io import compact_json
from context_lifecycle.io.files import read_bytes
from context_lifecycle.record import Record
from context_lifecycle.spend.model_names import plain_name, row_key

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Any

    # For each quantity of a Request: [prompt size above which it applies, dollars a million].
    Rates = dict[str, list[list[float]]]
    Overrides = Mapping[str, Mapping[str, float | None]]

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


class PriceList:
    """Loads nothing until it is asked, and the price library only for a model that is new here."""

    def __init__(self, overrides: Overrides | None = None) -> None:
        self._overrides = {model.lower(): given for model, given in (overrides or {}).items()}
        self._table = b""

    def override(self, model: str) -> ModelRates | None:
        given = self._overrides.get(model.lower()) or self._overrides.get(plain_name(model))
        if not given:
            return None
        return ModelRates(
            tiers={"": {kind: [[0, n]] for kind, n in given.items() if n is not None}}
        )

    def price(self, model: str) -> ModelRates | None:
        if not model:
            return None
        if overridden := self.override(model):
            return overridden
        self.prepare([model])
        fields = compact_json.loads(self._row(model))
        return ModelRates(**fields) if fields else None

    def prepare(self, models: Iterable[str]) -> None:
        """Make sure that the table has a row for each, so that no later call waits for one."""
        file = UserPaths(os.environ).prices
        self._table = self._table or _current_table(file)
        if missing := [model for model in models if not self._row(model)]:
            from context_lifecycle.spend.price_table import extended

            self._table = extended(self._table, missing, file)

    def _row(self, model: str) -> bytes:
        return self._table.partition(row_key(model))[2].partition(b"\n")[0]


def _current_table(file: str) -> bytes:
    """Empty once the library has changed, or a price that it dates has come due."""
    try:
        table = read_bytes(file) or b""
        header: dict[str, Any] = compact_json.loads(table.partition(b"\n")[0])
        is_current = folder_stamp(header["library"]) == header["stamp"]
        return (
            table if is_current and time.time() < header["until"] and table[-1:] == b"\n" else b""
        )
    except (OSError, ValueError, LookupError, TypeError):
        return b""
