"""The facts that a checkpoint records without taking the agent's word for them."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable
from typing import Any

from context_lifecycle.changes import account
from context_lifecycle.guard import budgets
from context_lifecycle.io import git
from context_lifecycle.journal.file import read_entries
from context_lifecycle.journal.session import Session
from context_lifecycle.models.checkpoint import Observed
from context_lifecycle.text import one_line

MAX_FILES = 300
MAX_COMMANDS = 20
MAX_FAILURES = 10
_JOURNAL_BYTES = 1 << 20  # far more than it takes to hold the last of each
_HASHED_BYTES = 1 << 26


def newest(items: Iterable[str], most: int) -> list[str]:
    """The last `most` distinct items, in order."""
    return list(dict.fromkeys(reversed(list(items))))[:most][::-1]


def evidence_digest(checkout: str, name: str) -> str:
    path = os.path.join(checkout, os.path.expanduser(name))
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return "missing"
    with open(path, "rb") as file:
        return hashlib.sha256(file.read(_HASHED_BYTES)).hexdigest()


def look_at_git(session: Session) -> dict[str, Any]:
    """The slow part, which is done before the session's lock is taken."""
    checkout = session.checkout
    dirty = [name for name in git.dirty_paths(checkout) or () if not account.is_own_state(name)]
    changed = account.changed_in_git(session.paths)
    return {
        "files_changed": changed,
        "out_of_scope": account.out_of_scope(session, changed)[:MAX_FILES],
        "git": {
            "branch": git.ask_git(checkout, "branch", "--show-current") or "",
            "head": git.head(checkout),
            "dirty": dirty[:MAX_FILES],
        },
    }


def recent_entries(session: Session) -> list[dict[str, Any]]:
    """The journal since the last durable checkpoint."""
    start = max(session.totals.saved_offset, session.tail.size - _JOURNAL_BYTES)
    return [entry for entry in read_entries(session.paths.journal, start) if entry]


def observe(
    session: Session, in_git: dict[str, Any], earlier: Observed, entries: list[dict[str, Any]]
) -> dict[str, Any]:
    """The fields of `Observed`, adding what has happened since to `earlier`."""
    places, totals = session.places(), session.totals
    ran = [e for e in entries if e["event"] == "call" and e.get("decision") != "block"]
    commands = [
        e.get("input", "") for e in ran if e.get("kind") == "shell" and not e.get("wrap_up")
    ]
    failures = [
        f"{one_line(e.get('input') or e.get('tool', ''), 120)}: {one_line(e.get('output', ''))}"
        for e in entries
        if (e["event"] == "failure" and not e.get("wrap_up"))
        or (e["event"] == "check" and not e.get("passed"))
    ]
    words = [e["text"] for e in entries if e["event"] == "stop" and e.get("text")]
    roots = (places.checkout, places.anchor, *places.other_checkouts, *session.policy.repos)
    by_calls = [
        path
        for path in account.changed_by_calls(session)
        if path.startswith(tuple(f"{root}/" for root in roots))
    ]

    def relative(paths: list[str]) -> list[str]:
        return [os.path.relpath(path, places.checkout) for path in paths[-MAX_FILES:]]

    files = [*earlier.files_changed, *relative(in_git["files_changed"]), *relative(by_calls)]
    strays = [*earlier.out_of_scope, *relative(in_git["out_of_scope"])]
    return {
        "files_changed": newest(files, MAX_FILES),
        "out_of_scope": newest(strays, MAX_FILES),
        "commands": newest([*earlier.commands, *commands], MAX_COMMANDS),
        "failures": newest([*earlier.failures, *failures], MAX_FAILURES),
        "checked_after_last_edit": totals.checked
        if totals.edits
        else earlier.checked_after_last_edit,
        "last_words": words[-1] if words else earlier.last_words,
        "git": in_git["git"],
        "evidence": earlier.evidence,
        "usage": {b: round(budgets.used(session.holder, b, session.now), 2) for b in budgets.UNITS},
    }
