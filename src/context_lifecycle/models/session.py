"""A session's place in its lineage."""

from __future__ import annotations

from pydantic import Field

from context_lifecycle.models.base import FORMAT_VERSION, Block, Sentences, Text, Version


class SessionRecord(Block):
    """`session.yaml`: written once, so that clones never disagree about it."""

    session_id: Text = ""
    schema_version: Version = FORMAT_VERSION
    created_at: Text = ""
    resumed_from: Text = Field(default="", description="The session that this one continues.")
    resumed_checkpoint_id: Text = Field(default="", description="The checkpoint it started from.")
    issuers: Sentences = Field(default=[], description="Who handed it down, nearest first.")
    cycle: int = Field(default=1, description="1, plus one for each resume.")
