"""Counting the tokens in a transcript from a saved offset, each response once."""

from __future__ import annotations

import os

from context_lifecycle.io import compact_json
from context_lifecycle.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence
    from typing import Any, Protocol

    class ResponseIds(Protocol):
        def __contains__(self, response_id: str, /) -> bool: ...
        def add(self, response_id: str, /) -> None: ...


MAX_LINE_BYTES = 8 << 20  # longer lines hold attachments, not usage, and are skipped
TOKEN_KINDS = ("input", "cache_read", "cache_write", "cache_write_1h", "output")
_MOST_TOKENS = 10**15
_OPEN_RESPONSES = 4  # the lines of one response lie close together


class Request(Record):
    """One request to a model, in the quantities that are billed. They do not overlap."""

    model: str = ""
    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    output: int = 0  # reasoning included
    searches: int = 0
    tier: str = ""  # `fast` or `priority`, if it paid for speed
    surcharge: float = 1.0  # on its tokens, such as for the region

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.cache_write_1h

    @property
    def tokens(self) -> int:
        return self.prompt + self.output


class ClientTotal(Record):
    """The client's own account of a conversation, with requests that no other line shows."""

    requests: Sequence[Request] = ()  # one for each model
    usd: float | None = None  # None if it had to guess at a price


class Reading(Record):
    """What one line says."""

    response_id: str = ""
    at: str = ""  # ISO 8601, in UTC
    requests: Sequence[Request] = ()
    context: int | None = None
    running: tuple[int, int] | None = None  # the thread's tokens and cached tokens so far
    ends_batch: bool = False  # every call of the responses so far has been answered
    defaults: Request | None = None  # the model and tier of the requests that follow
    client_total: ClientTotal | None = None

    @property
    def counts(self) -> tuple[int, int]:
        return sum(r.tokens for r in self.requests), sum(r.cache_read for r in self.requests)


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
        self.conversation = ""  # the name of the main transcript that it belongs with
        self.offset = 0
        self.tokens = 0
        self.cached = 0
        self.usd = 0.0
        self.context = 0
        self.batches = 0
        self.since = ""  # responses before this time were inherited, and paid for elsewhere
        self.running: Sequence[int] | None = None
        self.open: dict[str, Sequence[Any]] = {}  # tokens, cached tokens, then each request
        self.defaults: dict[str, Any] = {}
        self.unpriced: dict[str, dict[str, int]] = {}  # by model: what awaits a price
        self.inherited: Sequence[float] | None = None  # of the client's total: tokens, cached, usd
        self.predates_dollars = bool(saved.get("tokens")) and "usd" not in saved
        self.size_at_call = 0  # of a transcript that is written late, at the last call
        self.unread_calls = 0  # those since it last grew
        self.problem = ""
        vars(self).update(saved)
        self.open, self.unpriced = dict(self.open), dict(self.unpriced)

    def advance(
        self, read_usage: Callable[[bytes], Reading | None], counted: ResponseIds
    ) -> tuple[list[tuple[int, Request]], ClientTotal | None]:
        """Reads the lines that are new and whole.

        Returns the requests to charge, each with 1, or with -1 to take back an earlier figure for
        the same response; and the client's own total, if it gave one.
        """
        charges, total = [], None
        for line in self._new_lines():
            if reading := self._read(line, read_usage):
                charges += self._count(reading, counted)
                total = reading.client_total or total
        return charges, total

    def _new_lines(self) -> Iterator[bytes]:
        size = os.stat(self.path).st_size
        if size < self.offset:  # rewritten: what was counted before is recognised, not recounted
            self.offset = 0
        if size == self.offset:
            return
        with open(self.path, "rb") as file:
            file.seek(self.offset)
            while (line := file.readline(MAX_LINE_BYTES)).endswith(b"\n") or _is_whole(line):
                if self.offset == 0 and not line.lstrip().startswith(b"{"):
                    self.problem = "is not JSON lines"
                self.offset += len(line)
                yield line

    def _read(self, line: bytes, read_usage: Callable[[bytes], Reading | None]) -> Reading | None:
        try:
            return read_usage(line)
        except compact_json.NotJSON:
            return None  # torn by a client that was killed
        except (AttributeError, LookupError, OverflowError, TypeError, ValueError):
            self.problem = "has a response whose usage is in an unknown format"
            return None

    def _count(self, reading: Reading, counted: ResponseIds) -> list[tuple[int, Request]]:
        self.batches += reading.ends_batch
        if reading.context is not None:
            self.context = max(0, reading.context)
        if reading.defaults:
            self.defaults = reading.defaults.given()
        key, is_own = reading.response_id, not reading.at or reading.at >= self.since
        if not reading.running and (not key or (key not in self.open and key in counted)):
            return []
        requests = [{**self.defaults, **request.given()} for request in reading.requests]
        before, after = self._step(reading, requests, counted)
        if key and is_own:
            is_blank = requests and not self.tokens and not after[0]
            self.problem = "reports no tokens for its responses" if is_blank else ""
        if not is_own or after[0] <= before[0]:
            return []
        self.tokens += after[0] - before[0]
        self.cached += after[1] - before[1]
        return [(-1, Request(**r)) for r in before[2:]] + [(1, Request(**r)) for r in requests]

    def _step(
        self, reading: Reading, requests: list[dict[str, Any]], counted: ResponseIds
    ) -> tuple[Sequence[Any], Sequence[Any]]:
        """Returns the counts before and after a line: its thread's if given, or its response's."""
        own, key = reading.counts, reading.response_id
        before: Sequence[Any]
        if reading.running:
            inherited = [total - part for total, part in zip(reading.running, own, strict=True)]
            before = self.running or (inherited if self.since else (0, 0))
            self.running = list(map(max, before, reading.running))
            return before, self.running
        if key not in self.open:
            counted.add(key)
        before = self.open.get(key, (0, 0))
        after = [*map(max, before, own), *requests] if own[0] > before[0] else before
        self.open[key] = after
        if len(self.open) > _OPEN_RESPONSES:
            del self.open[next(iter(self.open))]
        return before, after


def _is_whole(unterminated: bytes) -> bool:
    """A last line that is still being written is left for the next hook."""
    if len(unterminated) == MAX_LINE_BYTES or not unterminated.endswith(b"}"):
        return len(unterminated) == MAX_LINE_BYTES
    try:
        return bool(compact_json.loads(unterminated))
    except ValueError:
        return False
