"""The config's `daily:` and `prices:`."""

from __future__ import annotations

from pydantic import Field

from context_lifecycle.models.base import Dollars, PolicyBlock
from context_lifecycle.models.handoff import Count


class DailyCaps(PolicyBlock):
    """What all sessions together may use in one local day."""

    usd: Dollars = Field(default=0, description="0 is no cap.")
    tokens: Count = 0


class Price(PolicyBlock):
    """Dollars for a million tokens. 0 is a price."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = Field(default=None, description="Default: as `input`.")
    cache_write: Dollars | None = Field(default=None, description="Default: as `input`.")
