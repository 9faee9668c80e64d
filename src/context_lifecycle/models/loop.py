"""The config's `loop:`."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from context_lifecycle.models.base import Number, PolicyBlock, Text, mistake
from context_lifecycle.models.handoff import Minutes

MAX_BRIEF_BYTES = 10_000  # the clients cut longer context
_STOP_MODES: dict[str, bool | str] = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
    "auto": "auto",
}


def _stop_mode(value: Any) -> bool | str:
    if (mode := _STOP_MODES.get(str(value).strip().lower())) is None:
        raise mistake("must be true, false or auto", "write one of those.")
    return mode


class LoopConfig(PolicyBlock):
    """How sessions end and begin."""

    checkpoint_on_stop: Annotated[bool | Literal["auto"], BeforeValidator(_stop_mode)] = Field(
        default=True,
        description="With unsaved work: true asks once for a checkpoint, auto writes one unasked.",
    )
    relaunch_command: Text = Field(default="", description="Shown by `cl session resume`.")
    max_cycle_minutes: Minutes = Field(default=0, description="Caps every lease. 0 is no cap.")
    brief_bytes: Annotated[int, Field(ge=1_000, le=MAX_BRIEF_BYTES), Number] = Field(
        default=4_000, description="The size of the brief."
    )
