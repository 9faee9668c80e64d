"""The config's `watchers:` entries."""

from __future__ import annotations

from pydantic import Field

from context_lifecycle.models.base import PolicyBlock, Text


class WatcherConfig(PolicyBlock):
    """Dispatches a worker when a matching file appears or changes."""

    id: Text
    watch_path: Text = Field(description="A file or folder, relative to the anchor.")
    trigger_on: Text = Field(default="", description="What a file must show. Empty: any change.")
    dispatch_worker: Text = Field(description="A worker's id.")
