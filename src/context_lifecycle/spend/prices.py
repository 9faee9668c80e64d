"""What a request costs, from the config's prices or else the compiled table."""

from __future__ import annotations

import os
import time

from context_lifecycle.config.caches import folder_stamp
from context_lifecycle.config.paths import UserPaths
from context_lifecycle.io import compact_json
from context_lifecycle.io.files import read_bytes
from context_lifecycle.spend.rates import TABLE_FORMAT, ModelRates, makers_name, plain_name, row_key

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Any

    Overrides = Mapping[str, Mapping[str, float | None]]


class PriceList:
    """Loads nothing until it is asked, and the price library only for a model that is new here."""

    def __init__(self, overrides: Overrides | None = None) -> None:
        self._overrides = {model.lower(): given for model, given in (overrides or {}).items()}
        self._table = b""

    def override(self, model: str) -> ModelRates | None:
        names = (model.lower(), plain_name(model), makers_name(model))
        if not (given := next(filter(None, map(self._overrides.get, names)), None)):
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
        """Makes sure that the table has a row for each, so that no later call waits for one."""
        file = UserPaths(os.environ).prices
        self._table = self._table or _current_table(file)
        if missing := [model for model in models if not self._row(model)]:
            from context_lifecycle.spend.price_table import extended

            self._table = extended(self._table, missing, file)

    def _row(self, model: str) -> bytes:
        return self._table.partition(row_key(model))[2].partition(b"\n")[0]


def _current_table(file: str) -> bytes:
    """Returns nothing once the library has changed, or a price that it dates has come due."""
    try:
        table = read_bytes(file) or b""
        header: dict[str, Any] = compact_json.loads(table.partition(b"\n")[0])
        is_same = header["format"] == TABLE_FORMAT and header["stamp"] == folder_stamp(
            header["library"]
        )
        return table if is_same and time.time() < header["until"] and table[-1:] == b"\n" else b""
    except (OSError, ValueError, LookupError, TypeError):
        return b""
