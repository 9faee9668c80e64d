"""What all documents share: lenient about how people type, strict about what limits an agent."""

from __future__ import annotations

import difflib
import re
from datetime import UTC, date, datetime
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError

FORMAT_VERSION = "0.1"

_DURATION_PART = re.compile(
    r"(\d+(?:\.\d+)?)[ _]*(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?)(?![a-z]) *"
)
_MINUTES_PER = {"s": 1 / 60, "m": 1.0, "h": 60.0, "d": 1440.0}
_FAILURE_COUNT = re.compile(
    r"(\d+)(?:[ _]*(?:failures?|errors?|(?:failed[ _])?(?:attempts?|calls?|tries|try)))?"
)


def mistake(problem: str, fix: str, *below: str | int) -> PydanticCustomError:
    """Makes an error for a validator. `problem` continues a sentence that names the field.

    `below` leads from the value being validated down to the field at fault.
    """
    context = {"problem": problem, "fix": fix, "below": below, "field": ".".join(map(str, below))}
    return PydanticCustomError("mistake", "{field} {problem}", context)


def _as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, date):
        return value.isoformat()
    return str(value) if isinstance(value, int | float) else value


def _as_prose(value: Any) -> Any:
    """`- Fix: the parser` is a mapping to YAML, and a sentence to the person who typed it."""
    if isinstance(value, dict):
        return ", ".join(f"{k}: {'' if v is None else v}".strip() for k, v in value.items())
    return _as_text(value)


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _as_list(value: Any) -> Any:
    """Templates prefill lists with blank entries, and one item is often typed with no dash."""
    items = value if isinstance(value, list | tuple) else [value]
    return [item for item in items if not _is_blank(item)]


def _as_entry(value: Any) -> Any:
    """Reads one name, path or glob. Anything that could only ever match nothing is refused."""
    value = _as_text(value)
    if not isinstance(value, str):
        return value
    if ", " in value or "\n" in value.strip():
        raise mistake("holds several entries in one", "put each on a line of its own, after `- `.")
    if value.strip().startswith("-"):
        raise mistake("begins with a dash", "put an ordinary space after each `-` of the list.")
    if "\\" in value:
        raise mistake("holds a backslash", "separate folders with `/`.")
    if value.strip()[:1] in "“”‘’":
        raise mistake("is in curly quotes", "use straight quotes, or none.")
    return value.strip()


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise mistake("is true or false, not a number", "write a number.")
    return value


def _as_dollars(value: Any) -> Any:
    """`$5` and `5 USD` are 5. A comma could mean thousands or cents, so it is not guessed at."""
    if not isinstance(value, str):
        return _not_a_flag(value)
    if "," in value:
        raise mistake(f"is {value.strip()}, with a comma", "write it like 5.50 or 1200.")
    return re.sub(r"^(?:us)?\$|^usd|(?:usd|dollars?|\$)$", "", value.strip(), flags=re.I).strip()


def _known_version(version: str, newest: str = FORMAT_VERSION) -> str:
    numbers = [int(digits) for digits in re.findall(r"\d{1,9}", version)[:2]]
    if numbers > [int(digits) for digits in newest.split(".")]:
        problem = f"is {version}, a newer format than the {newest} that this `cl` reads"
        raise mistake(problem, "upgrade `cl`.")
    return version


Text = Annotated[str, BeforeValidator(_as_text)]
Version = Annotated[Text, AfterValidator(_known_version)]
# A config that says 0.2 has the fields of 0.1, and a `manifest_scope` that binds nothing.
ConfigVersion = Annotated[Text, AfterValidator(lambda version: _known_version(version, "0.2"))]
Sentences = Annotated[list[Annotated[str, BeforeValidator(_as_prose)]], BeforeValidator(_as_list)]
Entries = Annotated[list[Annotated[str, BeforeValidator(_as_entry)]], BeforeValidator(_as_list)]
AsList = BeforeValidator(_as_list)
Number = BeforeValidator(_not_a_flag)
Dollars = Annotated[float, Field(ge=0), BeforeValidator(_as_dollars)]


class Block(BaseModel):
    """A mapping that keeps unknown keys. A null or blank value means the default."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False, defer_build=True)

    # Keys that carry policy. An unknown key that resembles one is a typo, not an extension.
    policy_keys: ClassVar[dict[str, str]] = {}

    @model_validator(mode="before")
    @classmethod
    def _read_as_typed(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        fields, given = cls.model_fields, {}
        for key, value in data.items():
            field = fields.get(key)
            if field is None:
                cls._check_unknown(str(key))
                given[str(key)] = value
            elif value is not None and (field.annotation is str or not _is_blank(value)):
                given[key] = value
        return given

    @classmethod
    def _check_unknown(cls, key: str) -> None:
        for near in difflib.get_close_matches(key.lower(), cls.policy_keys, n=1, cutoff=0.8):
            parent = cls.policy_keys[near]
            fix = f"move it under `{parent}:` as {near}." if parent else f"rename it to {near}."
            raise mistake("is not a known field here", fix, key)


class PolicyBlock(Block):
    """A mapping that limits an agent, where an unknown key would be a limit that does not bind."""

    model_config = ConfigDict(extra="forbid")

    @classmethod
    def _check_unknown(cls, key: str) -> None:
        near = difflib.get_close_matches(key.lower(), cls.model_fields, n=1, cutoff=0.5)
        known = ", ".join(cls.model_fields)
        fix = f"rename it to {near[0]}." if near else f"remove it; the fields are {known}."
        raise mistake("is not a known field", fix, key)


def policy_keys_of(**blocks: type[BaseModel]) -> dict[str, str]:
    """Maps each block's name and each of its fields to the parent that it belongs under."""
    fields = {field: name for name, block in blocks.items() for field in block.model_fields}
    return fields | dict.fromkeys(blocks, "")


def parse_time(text: str) -> float | None:
    """Seconds since the epoch for an ISO 8601 time, UTC unless it says otherwise; else None."""
    tidy = re.sub(r" +(?=[+-]\d|Z$)", "", text.strip().upper().replace("UTC", "Z"))
    try:
        moment = datetime.fromisoformat(tidy)
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def parse_minutes(text: str) -> float | None:
    """Returns the minutes in `45m`, `2 hours`, `1h 30m` or `PT20M`; None for anything else."""
    tidy = text.strip().lower().removeprefix("pt")
    if not tidy or _DURATION_PART.sub("", tidy):
        return None
    return sum(float(n) * _MINUTES_PER[unit[0]] for n, unit in _DURATION_PART.findall(tidy))


def parse_failures(text: str) -> int | None:
    """Returns the count in `3` or `3 failures`; None for anything else."""
    found = _FAILURE_COUNT.fullmatch(text.strip().lower())
    return int(found[1]) if found else None


def _check_deadline(text: str) -> str:
    if text.strip() and parse_time(text) is None:
        raise mistake("is not an ISO 8601 time", "write it like 2027-01-31T17:00:00Z.")
    return text.strip()


def _check_threshold(text: str) -> str:
    if text.strip() and parse_minutes(text) is None and parse_failures(text) is None:
        raise mistake(
            "is neither a duration nor a count of failures",
            "write `20m`, `2 hours` or `3 failures`; prose goes in escalation_condition.",
        )
    return text.strip()


Deadline = Annotated[Text, AfterValidator(_check_deadline)]
Threshold = Annotated[Text, AfterValidator(_check_threshold)]
