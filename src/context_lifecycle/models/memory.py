"""The config's `memory:` block."""

from __future__ import annotations

from pydantic import Field

from context_lifecycle.models.base import PolicyBlock, Text


class MemoryConfig(PolicyBlock):
    """Where notes are kept."""

    store: Text = Field(
        default="", description="A folder, relative to the anchor. Default: private, in your home."
    )
