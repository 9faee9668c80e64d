"""The options that `cl distill` and its timer share."""

from __future__ import annotations

from typing import Annotated

import typer

from context_lifecycle.errors import AnchorMissing, UsageError
from context_lifecycle.memory.distill import lanes
from context_lifecycle.memory.distill.keys import VARIABLES
from context_lifecycle.memory.storage.project_memory import ProjectMemory
from context_lifecycle.models.distill import CLIENT_LANES, LaneName
from context_lifecycle.store.documents import load_config

LaneOption = Annotated[LaneName | None, typer.Option(help="Default: the config's, else auto.")]
ModelOption = Annotated[str, typer.Option(help="Default: the config's, else the lane's own.")]
UrlOption = Annotated[
    str, typer.Option(metavar="URL", help="Default: ANTHROPIC_BASE_URL or OPENAI_BASE_URL.")
]


def anchor_of(memory: ProjectMemory) -> str:
    if not memory.anchor:
        raise AnchorMissing("This project has no sessions to distil.", "run `cl init` first.")
    return memory.anchor


def chosen_lane(anchor: str, name: str | None, model: str, base_url: str) -> lanes.Lane:
    config = load_config(anchor).distill
    name = name or config.lane
    ready = lanes.candidates(name)
    if base_url and (ready or [name])[0] in CLIENT_LANES:  # the log would go somewhere else
        fix = f"set {' or '.join(VARIABLES.values())}, to any word if the server needs no key."
        raise UsageError("--base-url is for the anthropic and openai lanes.", fix)
    if base_url and len(VARIABLES.keys() & ready) > 1:
        raise UsageError("Two keys are set, and --base-url is for one.", "name its --lane.")
    model = model or config.model
    return lanes.Lane(name=name, model=model, base_url=base_url, seconds=config.timeout_seconds)
