"""The config's `distill:` block."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from context_lifecycle.hosts.registry import part, records
from context_lifecycle.models.base import Number, PolicyBlock, Text

CLIENT_LANES = tuple(host.name for host in records() if part(host.name, "distill"))

if TYPE_CHECKING:
    LaneName = str
else:
    LaneName = Literal[("auto", "anthropic", "openai", *CLIENT_LANES)]


# It has no base URL: a cloned repository must not choose where its user's key is sent.
class DistillConfig(PolicyBlock):
    """Which model turns sealed logs into proposed lessons."""

    lane: LaneName = Field(default="auto", description="`auto` takes the first that is ready.")
    model: Text = Field(default="", description="Default: the lane's own.")
    timeout_seconds: Annotated[float, Number] = Field(
        default=300, gt=0, le=86_400, description="How long to wait for one day's reply."
    )
