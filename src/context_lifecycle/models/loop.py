"""The config's `loop:`, and the keys that stand for the flags of `cl run`."""

from __future__ import annotations

import re
import shlex
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal, NamedTuple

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
    SandboxFields,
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
    """Tells when `07:00` next comes, `8h` has passed, or a timestamp falls. Times are local."""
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


def _percent(value: Any) -> Any:
    return value.strip().removesuffix("%") if isinstance(value, str) else value


def _comma_separated(value: Any) -> Any:
    return ",".join(map(str, value)) if isinstance(value, list) else value


def _as_words(value: Any) -> Any:
    return shlex.split(value) if isinstance(value, str) else value


class AsFlag(NamedTuple):
    """Marks a key that is also a flag of the same name, with its description as the help."""

    metavar: str | None  # None: a switch
    is_for_nights: bool = False


class RunFields(PolicyBlock):
    """The flags of a run, as keys. A flag beats a worker's key, which beats one in `loop:`."""

    gate: Annotated[Text, AsFlag("COMMAND")] = Field(
        default="", description="Your tests. A cycle that breaks them is undone."
    )
    cycles: Annotated[int, Field(ge=1), Number, AsFlag("N")] = Field(
        default=1, description="Start the agent again until it is done, at most N times."
    )
    until: Annotated[
        Text, BeforeValidator(_until), AfterValidator(_check_until), AsFlag("TIME")
    ] = Field(default="", description="End by then: 07:00, 8h or a timestamp.")
    total_usd: Annotated[Dollars, _OrNone, AsFlag("N")] = Field(
        default=0, description="Dollars for the whole run, or `none`."
    )
    total_tokens: Annotated[Count, _OrNone, AsFlag("N")] = Field(
        default=0, description="Tokens for the whole run, or `none`."
    )
    unpriced_tokens: Annotated[Count, AsFlag("N")] = Field(
        default=0, description="Takes the place of --total-usd if the model has no price."
    )
    review: Annotated[Text, AsFlag("CLIENT")] = Field(
        default="", description="A second agent must approve the work before it is done."
    )
    worktree: Annotated[Text, AsFlag("NAME")] = Field(
        default="", description="Work in a private copy, on the branch cl/NAME."
    )
    base: Annotated[Text, AsFlag("REF")] = Field(
        default="", description="Start that branch here, not at HEAD."
    )
    worktree_setup: Text = Field(default="", description="Runs once in a new working copy.")
    commit: Annotated[bool, AsFlag(None)] = Field(
        default=False, description="Without a working copy, commit each kept cycle in place."
    )
    idle_minutes: Annotated[Minutes, AsFlag("N")] = Field(
        default=0, description="End a cycle after this long with no call and no output."
    )
    max_wait: Annotated[Text, AfterValidator(_check_duration), AsFlag("DURATION")] = Field(
        default="6h", description="How long a loop may wait for the API, in all. Default: 6h."
    )
    notify: Annotated[Text, AsFlag("COMMAND")] = Field(
        default="", description="Gets the run as JSON when it ends or begins a long wait."
    )
    grace: Annotated[Annotated[float, Field(ge=0), Number] | None, AsFlag("SECONDS")] = Field(
        default=None,
        description="How long it may run on after its lease. Default: 60 for a client, else 5.",
    )
    runtime: Annotated[Text, BeforeValidator(_comma_separated), AsFlag("A,B", True)] = Field(
        default="", description="The client, and any that take over at its usage limit."
    )
    reserve: Annotated[
        Annotated[float, Field(ge=0, lt=100), Number, BeforeValidator(_percent)] | None,
        AsFlag("PERCENT", True),
    ] = Field(default=None, description="Leave this share of a subscription's usage windows.")
    detach: Annotated[bool, AsFlag(None, True)] = Field(
        default=False, description="Return once the agent has started."
    )
    client_args: dict[str, Annotated[list[Text], BeforeValidator(_as_words)]] = Field(
        default={}, description="Each client's own flags in a night or a review, by its name."
    )

    @property
    def run_commands(self) -> dict[str, str]:
        """Gives the keys that run something, which `cl trust` has to approve."""
        named = {"worktree_setup": self.worktree_setup, "gate": self.gate, "notify": self.notify}
        for client, words in self.client_args.items():
            named[f"client_args.{client}"] = shlex.join([client, *words]) if words else ""
        return {key: command.strip() for key, command in named.items() if command.strip()}


class RunOptions(SandboxFields, RunFields):
    """Adds the keys that a worker has among its terms."""

    validation_command: Annotated[Text, AsFlag("COMMAND")] = Field(
        default="", description="Must pass before the task counts as done."
    )
    validation_timeout_seconds: Seconds = Field(
        default=VALIDATION_SECONDS, description="For the gate too."
    )

    @property
    def run_commands(self) -> dict[str, str]:
        own = self.validation_command.strip()
        return super().run_commands | ({"validation_command": own} if own else {})


FLAGS = {
    key: mark
    for key, field in RunOptions.model_fields.items()
    for mark in field.metadata
    if isinstance(mark, AsFlag)
}


def flag_of(key: str) -> str:
    return "--validate" if key == "validation_command" else "--" + key.replace("_", "-")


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
