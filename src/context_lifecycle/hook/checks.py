"""The config's `checks:`, run after the edits that concern them."""

from __future__ import annotations

import os
import time

from context_lifecycle.guard.safety.entries import Entries
from context_lifecycle.guard.verdict import WARNING_PREFIX
from context_lifecycle.io.files import read_state, write_state
from context_lifecycle.session.journal import journal_text
from context_lifecycle.text import inert, one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any

    from context_lifecycle.session.state import Session

    Check = Mapping[str, Any]

_SHOWN_CHARACTERS = 1_200
_MAX_FILES = 200


def run_checks(session: Session, edited: Sequence[str], *, stopping: bool = False) -> list[str]:
    """Runs those that are due, outside the lock. Returns the failures, worded for the model."""
    outcomes = (_run(session, check, files) for check, files in _due(session, edited, stopping))
    return list(filter(None, outcomes))


def _due(session: Session, edited: Sequence[str], stopping: bool) -> list[tuple[Check, list[str]]]:
    """An edit within a check's debounce waits for a later call, or for the agent to stop."""
    file, due, places = session.paths.check_state, [], session.places()
    with session:
        saved, now = read_state(file), time.time()
        state = dict(saved)
        for number, check in enumerate(session.policy.checks):
            key = f"{number} {check['command']}"
            ran_at, waiting = state.get(key, (0, []))
            covering = Entries(check["glob"], places, "").covering
            files = list(dict.fromkeys([*waiting, *filter(covering, edited)]))[-_MAX_FILES:]
            is_resting = 0 <= now - ran_at < check["debounce_seconds"] and not stopping
            if files and not is_resting:
                due.append((check, files))
            if files:
                state[key] = [ran_at, files] if is_resting else [now, []]
        if state != saved:
            write_state(file, state)
    return due


def _run(session: Session, check: Check, files: list[str]) -> str:
    from context_lifecycle.config.trust import approver
    from context_lifecycle.io.commands import run_limited
    from context_lifecycle.sandbox.commands import confined_line

    command, checkout = check["command"], session.places(os.path.dirname(files[-1])).checkout
    if approver(session.paths.anchor, command) != "person":
        _mention_untrusted(session, command)
        return ""
    names = [os.path.relpath(file, checkout) for file in files if os.path.isfile(file)]
    if not names and "{files}" in command:
        return ""
    edits = session.totals.edits
    line = confined_line(session, _with_files(command, names), checkout)
    outcome = run_limited(line, checkout, check["timeout_seconds"])
    failure = "" if outcome.passed else outcome.describe(_SHOWN_CHARACTERS)
    with session:
        is_current = session.totals.edits == edits  # no other agent edited while it ran
        session.record(
            "check",
            session.totals.replace(checked=session.totals.checked or is_current),
            input=journal_text(command),
            passed=outcome.passed,
            output="" if outcome.passed else journal_text(outcome.describe(400)),
        )
    return (
        failure
        and f"{WARNING_PREFIX}The check `{one_line(journal_text(command))}` {inert(failure)}"
    )


def _with_files(command: str, names: Sequence[str]) -> str:
    """An odd name travels in a variable, so it stays text even inside the command's own quotes."""
    from shlex import quote

    exports, words = "", []
    for number, name in enumerate(f"./{n}" if n.startswith("-") else n for n in names):
        is_plain = quote(name) == name
        exports += "" if is_plain else f"export CL_FILE_{number}={quote(name)}; "
        words.append(name if is_plain else f'"$CL_FILE_{number}"')
    unquoted = command.replace('"{files}"', "{files}").replace("'{files}'", "{files}")
    return exports + unquoted.replace("{files}", " ".join(words))


def _mention_untrusted(session: Session, command: str) -> None:
    with session:
        if "untrusted-check" not in session.totals.told:
            shown = one_line(journal_text(command))
            text = f"The check `{shown}` will not run until you run `cl trust`."
            session.notice(text, told=(*session.totals.told, "untrusted-check"))
