"""The config's `distill:` block."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from context_lifecycle.models.base import Number, PolicyBlock, Text

API_LANES = ("anthropic", "openai")


# It has no base URL: a cloned repository must not choose where its user's key is sent.
class DistillConfig(PolicyBlock):
    """Which model turns sealed logs into proposed lessons."""

    lane: Text = Field(
        default="auto",
        description="`anthropic`, `openai` or a client's name. `auto` takes the first one ready.",
    )
    model: Text = Field(default="", description="Default: the lane's own.")
    timeout_seconds: Annotated[float, Number] = Field(
        default=300, gt=0, le=86_400, description="How long to wait for one day's reply."
    )
