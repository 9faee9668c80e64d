"""Journals as rows: each call with what came of it, and repeats folded into a count."""

from __future__ import annotations

import gc
import json
import math
import os
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Any

from pydantic_core import PydanticSerializationError, from_json, to_json

from context_lifecycle.journal import related_sessions
from context_lifecycle.journal.file import TOTALS_KEY, Tail, parse_entry
from context_lifecycle.store.paths import SessionPaths
from context_lifecycle.text import count
from context_lifecycle.views.checkpoint_rows import entries_from_documents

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
    "reason",
    "outcome",
    "output",
    "text",
    "input",
)
_BUFFER_BYTES = 1 << 20
_SAMPLE_SECONDS = 1  # how often amounts that stay the same are sampled
_LAST_DATE = 2**37  # well within what the platform's calendar can show


class Reader:
    """One session's journal. Each `read` gives the rows that are new since the last."""

    def __init__(self, paths: SessionPaths, *, sampling: bool = False) -> None:
        Tail(paths.journal)  # refuses a newer format
        self.paths = paths
        self.began_elsewhere = related_sessions.began_elsewhere(paths)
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
        sampling = self._sampling
        with open(self.paths.journal, "rb", buffering=_BUFFER_BYTES) as file:
            file.seek(self._offset)
            for line in file:
                try:  # at twice the speed of `parse_entry`, which judges every unusual line
                    cut = line.rindex(TOTALS_KEY, 0, line.rindex(b"}}\n", -3))
                    entry = from_json(line if sampling else line[:cut] + b"}", cache_strings="keys")
                except ValueError:
                    if following and not line.endswith(b"\n"):
                        self._offset = file.tell() - len(line)
                        return
                    entry = parse_entry(line, with_totals=sampling)
                try:
                    is_sound = 0 <= entry["at"] < _LAST_DATE and entry["event"]
                except (LookupError, TypeError):
                    is_sound = False
                if is_sound:
                    yield entry
                elif line.strip():
                    self._skipped += 1
            self._offset = file.tell()

    def _after_its_past(self, local: list[Row]) -> Iterator[Row]:
        past = entries_from_documents(self.paths, local[0]["at"] if local else math.inf)
        return iter([*past, *local[1:]] if past else local)  # the local start is not its start

    def _rows(self, entries: Iterable[Row]) -> list[Row]:
        rows: list[Row] = []
        waiting: dict[str | None, Row] = {}
        name = self.paths.session_id
        for entry in entries:
            event, key = entry["event"], entry.get("call") or entry.get("digest")
            if "totals" in entry:
                self._sample(entry["at"], entry.pop("totals"))
            if event == "call":
                if entry.get("decision") != "block":
                    waiting[key] = entry
            elif event in _OUTCOMES and (call := waiting.pop(key, None)):
                call["outcome"], call["output"] = event, entry.get("output", "")
                continue
            elif event in _HIDDEN:
                continue
            elif event == "start":
                entry["resumed_from"] = related_sessions.resumed_from(self.paths)
            if "agent" in entry:
                stated = entry.get("agent_type", "")
                entry["agent_type"] = self._agent_types.setdefault(entry["agent"], stated)
            entry["session_id"] = name
            rows.append(entry)
        return rows

    def _sample(self, at: float, totals: dict[str, Any]) -> None:
        tokens, context = totals.get("tokens", 0), totals.get("context_tokens", 0)
        then, *amounts = self.samples[-1] if self.samples else (0,)
        if tokens and (amounts != [tokens, context] or at - then > _SAMPLE_SECONDS):
            self.samples.append((at, tokens, context))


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


def json_text(value: object) -> str:
    """ASCII only, so that no terminal obeys any of it."""
    try:
        return to_json(value, ensure_ascii=True).decode()  # several times as fast as `json`
    except PydanticSerializationError:  # a lone surrogate
        return json.dumps(value)


def is_blocked(row: Row) -> bool:
    """Counting what observe mode would have blocked."""
    return row.get("decision") == "block" or "would_block" in row


def has_failed(row: Row) -> bool:
    if row["event"] in ("check", "validation"):
        return not row.get("passed")
    return bool(row.get("outcome", row["event"]) == "failure")
