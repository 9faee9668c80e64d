"""What `cl checkpoint` is told, and its flags. The command and the hook both read this table."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, fields
from typing import Any, Literal, NamedTuple

from context_lifecycle.errors import UsageError

_SEE_HELP = "see `cl checkpoint --help`."


class ProgressFlag(NamedTuple):
    parameter: str
    kind: Literal["required", "optional", "repeatable", "switch"]
    help: str
    metavar: str = "TEXT"


FLAGS = {
    "--summary": ProgressFlag("summary", "required", "What is done so far."),
    "--next": ProgressFlag("next_actions", "repeatable", "What to do next."),
    "--tried": ProgressFlag("tried", "repeatable", "What was attempted."),
    "--avoid": ProgressFlag("avoid", "repeatable", "What not to retry."),
    "--blocker": ProgressFlag("blockers", "repeatable", "An obstacle."),
    "--evidence": ProgressFlag(
        "evidence", "repeatable", "A file, from the checkout's root.", "PATH"
    ),
    "--done": ProgressFlag("done", "switch", "The task is finished; runs its validation, if any."),
    "--session": ProgressFlag("session", "optional", "Default: the current session.", "ID"),
    "--json": ProgressFlag("as_json", "switch", "Print JSON."),
}


@dataclass(frozen=True)
class Progress:
    """The agent's own account of the work."""

    summary: str
    next_actions: Sequence[str] = ()
    tried: Sequence[str] = ()
    avoid: Sequence[str] = ()
    blockers: Sequence[str] = ()
    evidence: Sequence[str] = ()
    done: bool = False

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(astuple(self)).encode()).hexdigest()[:16]


def progress_from(given: Mapping[str, Any]) -> Progress:
    """Builds the progress from `given`, which has the flags' values by parameter."""
    if not given["summary"].strip():
        raise UsageError("--summary is empty.", "say what is done so far.")
    return Progress(**{f.name: given[f.name] for f in fields(Progress) if given.get(f.name)})


def progress_in(arguments: Sequence[str]) -> Progress | None:
    """Returns what `cl checkpoint` would save for these arguments, or None for `--help`."""
    given: dict[str, Any] = {}
    words = iter(arguments)
    for word in words:
        name, is_joined, joined = word.partition("=")
        flag = FLAGS.get(name)
        if word == "--help":
            return None
        if word == "--" and next(words, None) is None:
            break
        if flag is None or (flag.kind == "switch" and is_joined):
            raise UsageError(f"{word[:80]!r} is no option of `cl checkpoint`.", _SEE_HELP)
        value = True if flag.kind == "switch" else joined if is_joined else next(words, None)
        if value is None:
            raise UsageError(f"Option '{name}' requires an argument.", _SEE_HELP)
        earlier = given.get(flag.parameter, ())
        given[flag.parameter] = [*earlier, value] if flag.kind == "repeatable" else value
    for name, flag in FLAGS.items():
        if flag.kind == "required" and flag.parameter not in given:
            raise UsageError(f"Missing option '{name}'.", _SEE_HELP)
    return progress_from(given)
