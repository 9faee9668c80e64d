"""Journals as rows: each call with what came of it, and repeats folded into a count."""

from __future__ import annotations

import gc
import math
import os
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Any

from context_lifecycle.session.journal import Tail, parse_entry
from context_lifecycle.session.layout import SessionPaths
from context_lifecycle.text import count
from context_lifecycle.views import lineage
from context_lifecycle.views.history import entries_from_documents

Row = dict[str, Any]  # a journal entry, with `session_id`, and `outcome` and `count` if it has them
Sample = tuple[float, float, float]  # a time, the tokens used by then, and the context's size

FOLD_SECONDS = 60
_HIDDEN = ("bookkeeping", "worker_use")
_OUTCOMES = ("result", "failure")
_FOLDED = ("call", *_OUTCOMES, "check", "notice", "settings")
_IDENTITY = (
    "session_id",
    "agent",
    "event",
    "digest",
    "input",
    "reason",
    "outcome",
    "output",
    "text",
)
_LAST_DATE = 2**37  # well within what the platform's calendar can show


class Reader:
    """One session's journal. Each `read` gives the rows that are new since the last."""

    def __init__(self, paths: SessionPaths, *, sampling: bool = False) -> None:
        Tail(paths.journal)  # refuses a newer format
        self.paths = paths
        self.began_elsewhere = lineage.began_elsewhere(paths)
        self.samples: list[Sample] = []
        self._sampling = sampling
        self._skipped = 0
        self._offset: int | None = None
        self._agent_types: dict[str, str] = {}

    def read(self, *, following: bool = False) -> list[Row]:
        """When `following`, an unfinished last line is left for the next time."""
        gc.disable()  # its passes over a long journal's rows would double the time
        try:
            is_first = self._offset is None
            entries = self._entries(following)
            if is_first and self.began_elsewhere:
                entries = self._after_its_past(list(entries))
            return self._rows(entries)
        finally:
            gc.freeze()
            gc.enable()

    def remarks(self) -> list[str]:
        """What the rows read since the last time leave out."""
        skipped, self._skipped = self._skipped, 0
        where = self.paths.shown(self.paths.journal)
        return [f"Skipped {count(skipped, 'torn or damaged line')} in {where}."] if skipped else []

    def _entries(self, following: bool) -> Iterator[Row]:
        self._offset = self._offset or 0
        if not os.path.exists(self.paths.journal):
            return
        with open(self.paths.journal, "rb") as file:
            file.seek(self._offset)
            for line in file:
                if following and not line.endswith(b"\n"):
                    return
                self._offset += len(line)
                entry = parse_entry(line, with_totals=self._sampling)
                at = entry and entry.get("at")
                if entry and isinstance(at, int | float) and 0 <= at < _LAST_DATE:
                    yield entry
                elif line.strip():
                    self._skipped += 1

    def _after_its_past(self, local: list[Row]) -> Iterator[Row]:
        past = entries_from_documents(self.paths, local[0]["at"] if local else math.inf)
        return iter([*past, *local[1:]] if past else local)  # the local start is not its start

    def _rows(self, entries: Iterable[Row]) -> list[Row]:
        rows: list[Row] = []
        waiting: dict[str, Row] = {}
        name = self.paths.session_id
        for entry in entries:
            event, totals = entry["event"], entry.pop("totals", None)
            if totals and self._sampling:
                self._sample(entry["at"], totals)
            if event in _OUTCOMES and (call := waiting.pop(_call_key(entry), None)):
                call["outcome"], call["output"] = event, entry.get("output", "")
                continue
            if event in _HIDDEN:
                continue
            if event == "call" and entry.get("decision") != "block":
                waiting[_call_key(entry)] = entry
            elif event == "start":
                entry["resumed_from"] = lineage.resumed_from(self.paths)
            if agent := entry.get("agent"):
                entry["agent_type"] = self._agent_types.setdefault(
                    str(agent), entry.get("agent_type", "")
                )
            entry["session_id"] = name
            rows.append(entry)
        return rows

    def _sample(self, at: float, totals: dict[str, Any]) -> None:
        tokens, context = totals.get("tokens", 0), totals.get("context_tokens", 0)
        if tokens and isinstance(tokens, int | float) and isinstance(context, int | float):
            self.samples.append((at, tokens, context))


def _call_key(entry: Row) -> str:
    return str(entry.get("call") or entry.get("digest"))


def read_together(readers: Iterable[Reader], *, following: bool = False) -> list[Row]:
    rows = [row for reader in readers for row in reader.read(following=following)]
    return sorted(rows, key=itemgetter("at"))


def fold(rows: Iterable[Row]) -> list[Row]:
    """An edit or a turn of the conversation ends every fold: the same call after it is news."""
    folded: list[Row] = []
    recent: dict[tuple[Any, ...], Row] = {}
    for row in rows:
        key = tuple(map(row.get, _IDENTITY))
        first = recent.get(key)
        if first and row["at"] - first["at"] <= FOLD_SECONDS:
            first["count"] += 1
            continue
        row["count"] = 1
        folded.append(row)
        is_observation = row["event"] in _FOLDED
        if not is_observation or row.get("writes"):
            recent.clear()
        if is_observation:
            recent[key] = row
    return folded


def is_blocked(row: Row) -> bool:
    """Counting what observe mode would have blocked."""
    return row.get("decision") == "block" or "would_block" in row


def has_failed(row: Row) -> bool:
    if row["event"] in ("check", "validation"):
        return not row.get("passed")
    return bool(row.get("outcome", row["event"]) == "failure")
