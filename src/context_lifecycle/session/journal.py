"""A session's journal: one JSON line per event, each ending in the running totals.

So a call reads only the tail, and the same lines are the observations that `cl log` shows.
"""

from __future__ import annotations

import os
import time

from context_lifecycle.errors import InvalidFile
from context_lifecycle.guard.facts import Usage
from context_lifecycle.io import compact_json
from context_lifecycle.io.clock import set_back_by
from context_lifecycle.io.files import append_line, read_bytes
from context_lifecycle.io.processes import is_running
from context_lifecycle.secrets import redact
from context_lifecycle.session.events import JournalEvent, parse_event
from context_lifecycle.text import clip, ending

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any

    from context_lifecycle.guard.facts import Limits


JOURNAL_FORMAT = 2  # 1 lacks the dollars
_TAIL_BYTES = 1 << 17  # also how far back a repeated `tool_use_id` is recognised
_SILENT_SECONDS = 12 * 3600  # after which a session whose client is unknown is no longer live

KEPT_CHARACTERS = 500
_OUTPUT_CHARACTERS = 800
_REDACTED_CHARACTERS = 20_000  # enough that no secret is cut in two before it is recognised


class Totals(Usage):
    """The lease's usage, and the bookkeeping that must change with it."""

    format: int = JOURNAL_FORMAT
    lines: int = 0
    at: float = 0.0
    uptime: float = 0.0  # at that moment; see `io.clock`
    clock_skew: float = 0.0  # added to a clock that was set back during the session
    order_skew: float = 0.0  # added on top of that, to compare its times with other sessions'
    runtime: str = ""
    client: str = ""  # see `io.processes.identify`
    idle: bool = False  # the client has exited
    checkout: str = ""  # where the work happens, if not at the anchor
    marks_batches: bool = False  # the host shows where one model response ends
    batch_refusals: int = 0
    usage_problem: str = ""
    own_tokens: int = 0  # `tokens` without its workers'
    own_cached: int = 0
    own_usd: float = 0.0
    own_unpriced: int = 0
    unpriced_model: str = ""  # one of the session's own that has no price
    day: str = ""  # the last one that it spent in
    # What the whole run has left, where that is less than the lease grants. 0 is no limit.
    run_deadline: float = 0.0
    run_tokens: int = 0
    run_usd: float = 0.0
    run_unpriced_tokens: int = 0  # takes the place of `run_usd` for a model that has no price
    open_calls: Sequence[str] = ()  # the ids of allowed calls of which nothing is heard yet
    is_estimate: bool = False  # part of `usd` is at the price of a model's nearest relative
    saved_offset: int = 0  # where the journal stood at the last durable checkpoint
    saved_calls: int = 0
    hand_checkpoint: str = ""  # the last hand-written checkpoint that was noticed
    hook_saved: Sequence[str] = ()  # `digest checkpoint_id agent_id`, until that agent works on
    done: bool = False
    owes_git_check: bool = False  # the look for changes out of scope was put off
    edits: int = 0
    checked: bool = False  # a test or check ran after the last edit

    @staticmethod
    def of(event: JournalEvent | None) -> Totals | None:
        """Returns the totals that a line ends in, or None if they are damaged."""
        given = event.totals if event else None
        if not given or "format" not in given:
            return None
        if given["format"] not in range(1, JOURNAL_FORMAT + 1):
            return Totals(format=given["format"])
        if not all(_fits(*pair) for pair in given.items()):
            return None
        fields: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in given.items()
        }
        if fields.pop("format") == 1:
            fields["unpriced"] = fields.get("tokens", 0)
        return Totals(**fields)

    @property
    def has_running_client(self) -> bool:
        return not self.idle and is_running(self.client)

    @property
    def is_open(self) -> bool:
        """A client is running in it, or it has been started and no client is known to have left."""
        if self.closed in ("ended", "resumed"):
            return False
        was_left = self.client or self.idle or self.closed
        return self.has_running_client or bool(self.started_at and not was_left)

    @property
    def is_live(self) -> bool:
        """An agent may be at work in it: it is open, and does not look forgotten."""
        return self.is_open and bool(self.client or self.now - self.at < _SILENT_SECONDS)

    @property
    def now(self) -> float:
        return max(time.time() + self.clock_skew, self.at)

    def with_clock_checked(self) -> Totals:
        """Adds to the skew if the clock was set back since this line, so that time runs on."""
        seconds = set_back_by(self.at, self.uptime, time.time() + self.clock_skew)
        return self.replace(clock_skew=self.clock_skew + seconds) if seconds else self

    def without_run_bounds(self) -> Totals:
        return self.replace(run_deadline=0, run_tokens=0, run_usd=0, run_unpriced_tokens=0)

    def tighter_than(self, limits: Limits) -> dict[str, float]:
        """Returns the bounds of the whole run that come before a lease's own limits."""
        falls_back = self.unpriced and self.run_unpriced_tokens
        bounds = (
            ("expires_at", self.run_deadline and self.run_deadline - self.paused_seconds),
            ("tokens", self.run_tokens),
            ("tokens", self.run_unpriced_tokens) if falls_back else ("usd", self.run_usd),
        )
        loosest_first = sorted(bounds, reverse=True)
        return {k: n for k, n in loosest_first if n and n < (getattr(limits, k) or n + 1)}


class Tail:
    """The end of a journal."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.totals: Totals | None = None
        self.damaged_lines = 0  # whole lines after the last good one; a torn one is not counted
        self.size = 0
        self._data = b""
        reach = _TAIL_BYTES
        while self._read(reach) and not self._find_totals() and reach < self.size:
            reach *= 16

    @property
    def is_current(self) -> bool:
        return (
            bool(self.size)
            and os.path.exists(self.path)
            and os.stat(self.path).st_size == self.size
        )

    def _read(self, reach: int) -> bool:
        try:
            with open(self.path, "rb") as file:
                self.size = file.seek(0, os.SEEK_END)
                file.seek(max(0, self.size - reach))
                self._data = file.read(reach)
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    def _find_totals(self) -> bool:
        end, self.damaged_lines = len(self._data), 0
        while end > 0:
            start = self._data.rfind(b"\n", 0, end) + 1
            self.totals = Totals.of(parse_event(self._data[start:end]))
            if self.totals:
                _refuse_newer(self.totals, self.path)
                return True
            self.damaged_lines += start < end < len(self._data)
            end = start - 1
        return False

    def find(self, key: str, value: str) -> Iterator[JournalEvent]:
        """Yields the recent events that have this value under this key, newest first."""
        needle, end = f'"{key}":{compact_json.dumps(value)}'.encode(), len(self._data)
        while (hit := self._data.rfind(needle, 0, end)) >= 0:
            end = self._data.rfind(b"\n", 0, hit) + 1
            event = parse_event(self._data[end : self._data.find(b"\n", hit) + 1 or None])
            if event and getattr(event, key) == value:
                yield event

    def last(self, key: str, value: str) -> JournalEvent | None:
        return next(self.find(key, value), None)

    def since_call_before(self, moment: float) -> list[JournalEvent]:
        """Returns the recent events, oldest first, from the last call that began by `moment`."""
        events, end = [], len(self._data)
        while end > 0:
            start = self._data.rfind(b"\n", 0, end - 1) + 1
            if event := parse_event(self._data[start:end], with_totals=False):
                events.append(event)
                if event.event == "call" and event.at <= moment:
                    break
            end = start
        return events[::-1]

    def has_ever(self, key: str, value: str) -> bool:
        """Tells whether any line of the whole journal holds this value under this key."""
        whole = self._data if len(self._data) >= self.size else read_bytes(self.path) or b""
        return f'"{key}":{compact_json.dumps(value)}'.encode() in whole

    def about_call(self, call_id: str, *events: str) -> list[JournalEvent]:
        """Returns the recent events of those kinds about one call, newest first."""
        found = self.find("call", call_id) if call_id else ()
        return [event for event in found if event.event in events]

    def append(self, event: JournalEvent, totals: Totals) -> None:
        """Writes one line, without its empty fields. The caller holds the session's lock."""
        fields = {name: value for name, value in vars(event).items() if value}
        given = {**totals.given(), "format": JOURNAL_FORMAT}
        line = compact_json.dumps({"at": event.at, "event": event.event, **fields, "totals": given})
        if self._data and not self._data.endswith(b"\n"):
            line = "\n" + line  # a writer died mid-line
        append_line(self.path, line)
        self._data += line.encode() + b"\n"
        self.size += len(line) + 1
        self.totals = totals


def _fits(name: str, value: object) -> bool:
    """Tells whether a value suits its field. A damaged name would silently zero a counter."""
    default = {} if name == "renewed_at" else getattr(Totals, name, None)
    if isinstance(default, int | float):
        return isinstance(value, int | float) and value >= 0
    return default is not None and isinstance(
        value, list if isinstance(default, tuple) else type(default)
    )


def _refuse_newer(totals: Totals, path: str) -> None:
    if totals.format != JOURNAL_FORMAT:
        problem = f"{path} is in journal format {totals.format}; this `cl` reads {JOURNAL_FORMAT}."
        raise InvalidFile(problem, "upgrade `cl`.")


def journal_text(text: str, characters: int = KEPT_CHARACTERS) -> str:
    """Returns the text as the journal may hold it: short, and with no secret."""
    return clip(redact(text[:_REDACTED_CHARACTERS]), characters)


def journal_output(text: str, characters: int = _OUTPUT_CHARACTERS) -> str:
    """Keeps a little of the start and more of the end, where a program says what went wrong."""
    end = redact(text[-_REDACTED_CHARACTERS:])
    if len(text) <= _REDACTED_CHARACTERS and len(end) <= characters:
        return end
    start = end if len(text) <= _REDACTED_CHARACTERS else redact(text[:_REDACTED_CHARACTERS])
    return f"{clip(start, characters // 5)}\n{ending(end, characters - characters // 5 - 1)}"
