"""Counting the tokens in a transcript from a saved offset, each response once."""

from __future__ import annotations

import json
import os

from context_lifecycle.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Container, Sequence
    from typing import Any

MAX_LINE_BYTES = 8 << 20  # longer lines hold attachments, not usage, and are skipped
_MOST_TOKENS = 10**15
_OPEN_RESPONSES = 8  # the lines of one response lie close together


class Reading(Record):
    """What one line says."""

    response_id: str = ""
    at: str = ""  # ISO 8601, in UTC
    tokens: int = 0
    cached: int = 0
    context: int | None = None
    running: tuple[int, int] | None = None  # the thread's tokens and cached tokens so far
    ends_batch: bool = False  # every call of the responses so far has been answered


BETWEEN_RESPONSES = Reading(ends_batch=True)


def token_count(value: Any) -> int:
    """Raises for anything else, so that a change of format is reported and not read as zero."""
    if not 0 <= value <= _MOST_TOKENS:
        raise ValueError(value)
    return int(value)


class Meter:
    """One transcript's totals. Its attributes are what is saved between hooks."""

    def __init__(self, **saved: Any) -> None:
        self.path = ""
        self.runtime = ""
        self.offset = 0
        self.tokens = 0
        self.cached = 0
        self.context = 0
        self.batches = 0
        self.since = ""  # responses before this time were inherited, and paid for elsewhere
        self.running: Sequence[int] | None = None
        self.open: dict[str, Sequence[int]] = {}
        self.problem = ""
        vars(self).update(saved)
        self.open = dict(self.open)

    def advance(
        self, read_usage: Callable[[bytes], Reading | None], counted: Container[str]
    ) -> list[str]:
        """Read the lines that are new and whole. Returns the ids of the responses among them."""
        size = os.stat(self.path).st_size
        if size < self.offset:  # rewritten: what was counted before is recognised, not recounted
            self.offset = 0
        if size == self.offset:
            return []
        fresh: dict[str, None] = {}
        with open(self.path, "rb") as file:
            file.seek(self.offset)
            while (line := file.readline(MAX_LINE_BYTES)).endswith(b"\n") or _is_whole(line):
                is_first, self.offset = self.offset == 0, self.offset + len(line)
                if is_first and not line.lstrip().startswith(b"{"):
                    self.problem = "is not JSON lines"
                if reading := self._read(line, read_usage):
                    self._count(reading, counted, fresh)
        return list(fresh)

    def _read(self, line: bytes, read_usage: Callable[[bytes], Reading | None]) -> Reading | None:
        try:
            reading = read_usage(line)
        except (json.JSONDecodeError, UnicodeDecodeError, RecursionError):
            return None  # torn by a client that was killed
        except (AttributeError, LookupError, OverflowError, TypeError, ValueError):
            self.problem = "has a response whose usage is in an unknown format"
            return None
        self.problem = "" if reading and reading is not BETWEEN_RESPONSES else self.problem
        return reading

    def _count(self, reading: Reading, counted: Container[str], fresh: dict[str, None]) -> None:
        self.batches += reading.ends_batch
        if reading.context is not None:
            self.context = max(0, reading.context)
        own, key = (reading.tokens, reading.cached), reading.response_id
        before: Sequence[int]
        if reading.running:
            inherited = [total - part for total, part in zip(reading.running, own, strict=True)]
            before = self.running or (inherited if self.since else (0, 0))
            self.running = after = list(map(max, before, reading.running))
        elif key in self.open or (key and key not in fresh and key not in counted):
            if key not in self.open:
                fresh[key] = None
            before = self.open.get(key, (0, 0))
            self.open[key] = after = list(map(max, before, own))
            if len(self.open) > _OPEN_RESPONSES:
                del self.open[next(iter(self.open))]
        else:
            return
        if not reading.at or reading.at >= self.since:
            self.tokens += after[0] - before[0]
            self.cached += after[1] - before[1]


def _is_whole(unterminated: bytes) -> bool:
    """A last line that is still being written is left for the next hook."""
    if len(unterminated) == MAX_LINE_BYTES or not unterminated.endswith(b"}"):
        return len(unterminated) == MAX_LINE_BYTES
    try:
        return bool(json.loads(unterminated))
    except (ValueError, RecursionError):
        return False
