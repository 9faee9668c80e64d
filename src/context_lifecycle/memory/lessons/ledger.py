"""`ledger.jsonl`: one JSON row for each decision, in the order in which they were made."""

from __future__ import annotations

import json
import os
from typing import Any

from context_lifecycle.errors import InvalidFile
from context_lifecycle.io.files import read_bytes
from context_lifecycle.memory.lessons import clock
from context_lifecycle.memory.notes.listing import file_in
from context_lifecycle.memory.notes.merging import declare_union
from context_lifecycle.store.memory_files import LEDGER_NAME
from context_lifecycle.text import timestamp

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
            clock.seconds_of(row["at"])
            required = {"by": str, **_REQUIRED.get(row["kind"], {})}
            is_whole = all(isinstance(row[key], kind) for key, kind in required.items())
        except (ValueError, KeyError, TypeError, RecursionError):
            return None
        return row if is_whole else None

    def of_kind(self, *kinds: str) -> list[Row]:
        return [row for row in self.rows if row["kind"] in kinds]

    def append(self, kind: str, by: str, **fields: Any) -> None:
        """The caller has held the store's lock since it read this ledger."""
        row = {"format": FORMAT, "at": timestamp(clock.now()), "kind": kind, "by": by}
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
