"""The config's `distill:` block."""

from __future__ import annotations

from pydantic import Field

from context_lifecycle.models.base import PolicyBlock, Text


class DistillConfig(PolicyBlock):
    """Which model turns sealed logs into proposed lessons."""

    model: Text = Field(default="", description="Default: the lane's own.")
