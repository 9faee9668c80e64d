"""The config's `loop:`, and the keys that stand for the flags of `cl run`."""

from __future__ import annotations

import re
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from context_lifecycle.models.base import (
    Dollars,
    Number,
    PolicyBlock,
    Text,
    mistake,
    parse_minutes,
    parse_time,
)
from context_lifecycle.models.handoff import (
    MAX_MINUTES,
    VALIDATION_SECONDS,
    Count,
    Minutes,
    Seconds,
)

MAX_BRIEF_BYTES = 10_000  # the clients cut longer context
_STOP_MODES: dict[str, bool | str] = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
    "auto": "auto",
}
_CLOCK_TIME = re.compile(r"(\d{1,2})(?::([0-5]\d)(?::([0-5]\d))?)? ?(?:([ap])\.?m\.?)?")
_TIME_FORMS = "write a time like `07:00`, a duration like `8h`, or `2027-01-31T07:00:00Z`."


def _stop_mode(value: Any) -> bool | str:
    if (mode := _STOP_MODES.get(str(value).strip().lower())) is None:
        raise mistake("must be true, false or auto", "write one of those.")
    return mode


def seconds_in(duration: str) -> float | None:
    minutes = 0 if duration.strip() == "0" else parse_minutes(duration)
    return None if minutes is None else min(minutes, MAX_MINUTES) * 60


def deadline_from(until: str, now: float) -> float | None:
    """When `07:00` next comes round, `8h` has passed, or a timestamp falls. Times are local."""
    text = until.strip().lower()
    if (clock := _CLOCK_TIME.fullmatch(text)) and (clock[2] or clock[4]):
        hour, minute, second = (int(digits or 0) for digits in clock.groups()[:3])
        if hour > (12 if clock[4] else 23):
            return None
        hour = hour % 12 + 12 * (clock[4] == "p") if clock[4] else hour
        today = datetime.fromtimestamp(now).replace(
            hour=hour, minute=minute, second=second, microsecond=0
        )
        return (today + timedelta(days=today.timestamp() <= now)).timestamp()
    if seconds := seconds_in(text):
        return now + seconds
    try:
        return datetime.fromisoformat(text.upper()).timestamp()
    except ValueError:
        return parse_time(text)


def _until(value: Any) -> Any:
    if isinstance(value, int | float):  # YAML 1.1 reads 7:00 as 420
        raise mistake("is a bare number", f"put it in quotes, and {_TIME_FORMS}")
    return value


def _check_until(text: str) -> str:
    if text.strip() and deadline_from(text, 0) is None:
        raise mistake("is neither a time nor a duration", _TIME_FORMS)
    return text.strip()


def _check_duration(text: str) -> str:
    if seconds_in(text) is None:
        raise mistake("is not a duration", "write it like `6h`, `90m` or `30s`; `0` is none.")
    return text.strip()


def _none_is_no_limit(value: Any) -> Any:
    return 0 if isinstance(value, str) and value.strip().lower() == "none" else value


_OrNone = BeforeValidator(_none_is_no_limit)


class RunFields(PolicyBlock):
    """The flags of `cl run`, as keys. A flag beats a worker's key, which beats one in `loop:`."""

    cycles: Annotated[int, Field(ge=1), Number] = Field(
        default=1, description="Relaunch until done, at most this many times in all."
    )
    grace: Annotated[float, Field(ge=0), Number] | None = Field(
        default=None, description="The seconds that a process may run on after its lease."
    )
    worktree: Text = Field(default="", description="Work in this worktree. Implies `commit`.")
    worktree_setup: Text = Field(
        default="", description="Runs once in a new worktree, after `cl trust`."
    )
    commit: bool = Field(default=False, description="Commit each kept cycle's own changes.")
    gate: Text = Field(
        default="", description="A cycle that makes this fail is undone. Runs after `cl trust`."
    )
    until: Annotated[Text, BeforeValidator(_until), AfterValidator(_check_until)] = Field(
        default="", description="When the run must end: `07:00`, `8h` or a timestamp."
    )
    total_tokens: Annotated[Count, _OrNone] = Field(
        default=0, description="For all cycles together. 0 is no limit."
    )
    total_usd: Annotated[Dollars, _OrNone] = Field(
        default=0, description="For all cycles together. 0 is no limit."
    )
    unpriced_tokens: Count = Field(
        default=0, description="Takes the place of `total_usd` for a model that has no price."
    )
    idle_minutes: Minutes = Field(
        default=0, description="End a cycle that has been silent for this long. 0 is never."
    )
    max_wait: Annotated[Text, AfterValidator(_check_duration)] = Field(
        default="6h", description="How long a loop may wait for the API, in all."
    )
    notify: Text = Field(
        default="", description="Runs at the end and before a long wait, after `cl trust`."
    )

    @property
    def run_commands(self) -> dict[str, str]:
        """The keys that name a shell command, which `cl trust` has to approve."""
        named = {"worktree_setup": self.worktree_setup, "gate": self.gate, "notify": self.notify}
        return {key: command.strip() for key, command in named.items() if command.strip()}


class RunOptions(RunFields):
    """With the keys that a worker has among its terms."""

    validation_command: Text = Field(
        default="", description="`--validate`: must pass for `--done`. Runs after `cl trust`."
    )
    validation_timeout_seconds: Seconds = Field(
        default=VALIDATION_SECONDS, description="For the gate too."
    )
    sandbox: bool = Field(default=False, description="The kernel enforces the scope of each run.")

    @property
    def run_commands(self) -> dict[str, str]:
        own = self.validation_command.strip()
        return super().run_commands | ({"validation_command": own} if own else {})


class LoopConfig(RunOptions):
    """How sessions end and begin, and what every `cl run` starts from."""

    checkpoint_on_stop: Annotated[bool | Literal["auto"], BeforeValidator(_stop_mode)] = Field(
        default=True,
        description="With unsaved work: true asks once for a checkpoint, auto writes one unasked.",
    )
    relaunch_command: Text = Field(default="", description="Shown by `cl session resume`.")
    max_cycle_minutes: Minutes = Field(default=0, description="Caps every lease. 0 is no cap.")
    brief_bytes: Annotated[int, Field(ge=1_000, le=MAX_BRIEF_BYTES), Number] = Field(
        default=4_000, description="The size of the brief."
    )
