"""A session's place in its lineage."""

from __future__ import annotations

from pydantic import Field

from context_lifecycle.models.base import FORMAT_VERSION, Block, Sentences, Text, Version


class Trigger(Block):
    """The file that made a watcher open a session. It is how the watcher knows not to again."""

    watcher: Text = ""
    path: Text = ""
    sha256: Text = ""
    size: int = 0
    sequence: int = Field(default=1, description="1, plus one for each dispatch on that file.")
    with_command: bool = Field(default=False, description="The watcher is to run the worker too.")


class SessionRecord(Block):
    """`session.yaml`: written once, so that clones never disagree about it."""

    session_id: Text = ""
    schema_version: Version = FORMAT_VERSION
    created_at: Text = ""
    resumed_from: Text = Field(default="", description="The session that this one continues.")
    resumed_checkpoint_id: Text = Field(default="", description="The checkpoint it started from.")
    issuers: Sentences = Field(default=[], description="Who handed it down, nearest first.")
    cycle: int = Field(default=1, description="1, plus one for each resume.")
    trigger: Trigger | None = None


class PrunedSession(SessionRecord):
    """`pruned/<id>.yaml`: what is left of a session, so that links to it do not dangle."""

    held: Sentences = Field(default=[], description="The ids of its checkpoints and capsules.")
