"""`ledger.jsonl`: one JSON row for each decision, in the order in which they were made."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Mapping
from datetime import date, datetime, timedelta
from typing import Any

from context_lifecycle.config.memory_files import LEDGER_NAME
from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.errors import InvalidFile, UsageError
from context_lifecycle.io.files import read_bytes
from context_lifecycle.memory.notes.listing import declare_union, file_in
from context_lifecycle.record import Record
from context_lifecycle.session.events import read_events
from context_lifecycle.text import timestamp

# The time for lessons, sealing and distilling. Leases never read it, so it cannot stretch one.

VARIABLE = "CL_LESSON_CLOCK"
DAY_SECONDS = 86_400


def now() -> float:
    if not (stated := os.environ.get(VARIABLE, "").strip()):
        return time.time()
    try:
        return seconds_of(stated)
    except ValueError:
        problem = f"{VARIABLE} is {stated[:40]!r}, which is not a time."
        raise UsageError(problem, "unset it, or write it as 2030-01-31T09:00Z.") from None


def seconds_of(stamp: str) -> float:
    return datetime.fromisoformat(stamp).timestamp()


def day_of(seconds: float) -> str:
    """The ISO date in local time, since a person's day ends at their own midnight."""
    return time.strftime("%Y-%m-%d", time.localtime(seconds))


def today() -> str:
    return day_of(now())


def yesterday() -> str:
    return (date.fromisoformat(today()) - timedelta(days=1)).isoformat()


# `ledger.jsonl`: one JSON row for each decision, in the order in which they were made.

Row = dict[str, Any]

FORMAT = 1
# What each kind of row must hold. Rows of other kinds are passed over.
_REQUIRED: dict[str, dict[str, type]] = {
    "add": {"lesson": str, "content": dict, "failed_gates": dict},
    "revise": {"lesson": str, "content": dict},
    "offer": {"lesson": str},
    "decision": {"lesson": str, "decision": str},
    "promote": {"lesson": str},
    "feedback": {"lesson": str, "signal": str},
    "role": {"role": str, "domain": str},
    "recipe": {"role": str, "keywords": list},
    "outcome": {"role": str, "keywords": list, "passed": bool},
    "seal": {"log": str, "day": str, "sha256": str, "sessions": list, "parts": list},
    "distilled": {"log": str},
}


class Ledger:
    def __init__(self, store: str) -> None:
        self._store = store
        self.path = os.path.join(store, LEDGER_NAME)
        self.rows: list[Row] = []
        self.damaged_lines: list[int] = []
        data = read_bytes(self.path) or b""
        self._is_torn = bool(data) and not data.endswith(b"\n")
        for number, line in enumerate(data.splitlines(), 1):
            if row := self._parse(line):
                self.rows.append(row)
            elif line.strip():
                self.damaged_lines.append(number)

    def _parse(self, line: bytes) -> Row | None:
        try:
            row: Row = json.loads(line)
            if row["format"] > FORMAT:
                problem = f"{self.path} is in format {row['format']}; this `cl` reads {FORMAT}."
                raise InvalidFile(problem, "upgrade `cl`.")
            seconds_of(row["at"])
            required = {"by": str, **_REQUIRED.get(row["kind"], {})}
            is_whole = all(isinstance(row[key], kind) for key, kind in required.items())
        except (ValueError, KeyError, TypeError, RecursionError):
            return None
        return row if is_whole else None

    def of_kind(self, *kinds: str) -> list[Row]:
        return [row for row in self.rows if row["kind"] in kinds]

    def append(self, kind: str, by: str, **fields: Any) -> None:
        """The caller has held the store's lock since it read this ledger."""
        row = {"format": FORMAT, "at": timestamp(now()), "kind": kind, "by": by}
        required = _REQUIRED[kind]
        row |= {key: value for key, value in fields.items() if value != "" or key in required}
        line = json.dumps(row, separators=(",", ":"))
        if not self.rows:
            declare_union(self._store)
        with open(file_in(self._store, LEDGER_NAME), "a", encoding="ascii") as file:
            file.write(f"\n{line}\n" if self._is_torn else f"{line}\n")
            file.flush()
            os.fsync(file.fileno())
        self._is_torn = False
        self.rows.append(json.loads(line))


# Who is acting on a lesson, and what that allows.


class Actor(Record):
    kind: str  # person, agent, distiller or automatic
    session: SessionPaths | None = None

    @property
    def is_person(self) -> bool:
        return self.kind == "person"

    @property
    def session_id(self) -> str:
        return self.session.session_id if self.session else ""

    @property
    def may_promote(self) -> bool:
        if self.is_person:
            return True
        events = read_events(self.session.journal) if self.session else []
        validations = [event for event in events if event.event == "validation"]
        return any(e.passed and e.approved_by == "person" for e in validations[-1:])


def actor_in(anchor: str | None, env: Mapping[str, str]) -> Actor:
    from context_lifecycle.session.bindings import in_agent_shell

    if not in_agent_shell(env):
        return Actor(kind="person")
    from context_lifecycle.session.directory import named_session

    return Actor(kind="agent", session=named_session(anchor, env) if anchor else None)
