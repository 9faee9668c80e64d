"""A journal's lines as typed events, and what each says: whether it ran, failed or was a test."""

from __future__ import annotations

import os

from context_lifecycle.session.journal import parse_entry

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping, Sequence
    from typing import Any

OUTCOMES = ("result", "failure", "refused")  # the lines that say what came of a call
OWN_COMMANDS = ("check", "validation", "gate")  # run by `cl`, which so knows their exit code
_TURN_ENDS = ("stop", "client_end", "run_end")
_LAST_DATE = 2**37  # well within what the platform's calendar can show
_BUFFER_BYTES = 1 << 20


class JournalEvent:
    """One line. docs/observing.md says which fields each `event` has."""

    at: float
    event: str
    call: str = ""
    digest: str = ""
    tool: str = ""
    kind: str = ""
    input: str = ""
    output: str = ""
    writes: Sequence[str] = ()
    worktrees: Sequence[str] = ()  # those that the call adds
    wrap_up: bool = False  # the call saves or hands back the work, and is no part of it
    decision: str = ""
    rules: Sequence[str] = ()
    reason: str = ""
    would_block: bool = False
    passed: bool = False
    tests: str = ""  # passed, failed or unknown, if it ran tests
    text: str = ""
    agent: str = ""
    agent_type: str = ""
    over_limit: bool = False
    worker: str = ""
    checkpoint_id: str = ""
    saved_by: str = ""
    done: bool = False
    draft: bool = False
    source: str = ""
    runtime: str = ""
    cause: str = ""
    totals: Mapping[str, Any] | None = None  # only if the reader was asked for them
    # Not in the file: `with_outcomes` sets these on a call.
    outcome: str = ""  # one of OUTCOMES
    unreported: bool = False  # its turn ended and the host had said nothing of it

    def __init__(self, fields: dict[str, Any]) -> None:
        self.__dict__ = fields  # so `vars` gives the line back, with fields unknown here

    @property
    def is_blocked(self) -> bool:
        return self.decision == "block"

    @property
    def was_refused(self) -> bool:
        """`cl` allowed the call, and the host did not run it."""
        return (self.outcome or self.event) == "refused"

    @property
    def has_run(self) -> bool:
        """The host reported that the call ran, well or badly."""
        return (self.outcome or self.event) in ("result", "failure")

    @property
    def has_failed(self) -> bool:
        """It ran and went wrong. Failing tests count, whatever the exit code of their pipeline."""
        if self.event in OWN_COMMANDS or self.event == "commit":
            return not self.passed
        return (self.outcome or self.event) == "failure" or self.tests == "failed"

    @property
    def has_edited(self) -> bool:
        """A shell command may write before it fails; a file tool does one or the other."""
        wrote = self.outcome == "result" or (self.outcome == "failure" and self.kind == "shell")
        return wrote and bool(self.writes)

    @property
    def test_result(self) -> str:
        """`passed`, `failed` or `unknown`; empty for what is neither a test nor a check."""
        if self.event in OWN_COMMANDS:
            return "passed" if self.passed else "failed"
        return "" if self.was_refused else self.tests


_JSON_TYPES = {
    name: list if isinstance(default, tuple) else type(default)
    for name, default in vars(JournalEvent).items()
    if name in JournalEvent.__annotations__
} | {"event": str, "totals": dict}


def _as_event(entry: dict[str, Any]) -> JournalEvent | None:
    at = entry.get("at")
    if not (isinstance(at, int | float) and 0 <= at < _LAST_DATE):
        return None
    for name, value in entry.items():
        if not isinstance(value, _JSON_TYPES.get(name, object)):
            return None
    return JournalEvent(entry)


class EventReader:
    """One journal. Each `read` gives the events that are new since the last."""

    def __init__(self, path: str, offset: int = 0, *, with_totals: bool = False) -> None:
        self.path, self.offset = path, offset
        self.skipped = 0  # torn or damaged lines
        self._with_totals = with_totals

    def read(self, *, following: bool = False) -> Iterator[JournalEvent]:
        """When `following`, an unfinished last line is left for the next time."""
        if not os.path.isfile(self.path):
            return
        with open(self.path, "rb", buffering=_BUFFER_BYTES) as file:
            file.seek(self.offset)
            for line in file:
                if following and not line.endswith(b"\n"):
                    return
                self.offset += len(line)
                entry = parse_entry(line, with_totals=self._with_totals)
                if event := entry and _as_event(entry):
                    yield event
                elif line.strip():
                    self.skipped += 1


def read_events(path: str, offset: int = 0, *, with_totals: bool = False) -> list[JournalEvent]:
    """Every readable line from `offset` on, which may be the middle of one."""
    return list(EventReader(path, offset, with_totals=with_totals).read())


def with_outcomes(events: Iterable[JournalEvent]) -> list[JournalEvent]:
    """Each call joined with what came of it. An outcome whose call is not among them stays."""
    joined: list[JournalEvent] = []
    waiting: dict[str, JournalEvent] = {}
    turn_ended_at = 0.0
    for event in events:
        key = event.call or event.digest
        if event.event in OUTCOMES and (call := waiting.get(key)):
            if event.event != "refused":  # which is inferred, so a late result overrules it
                del waiting[key]
            call.outcome, call.output = event.event, event.output
            if event.tests:
                call.tests = event.tests
            continue
        if event.event == "call" and not event.is_blocked:
            waiting[key] = event
        elif event.event in _TURN_ENDS:
            turn_ended_at = event.at
        joined.append(event)
    for call in waiting.values():
        if call.at <= turn_ended_at and not call.outcome:
            call.unreported = True
    return joined


def last_test(joined: Sequence[JournalEvent]) -> tuple[JournalEvent | None, bool]:
    """The latest test among `with_outcomes`, and whether a file was edited after it.

    A configured check may be only a linter, so one that passed counts only if nothing else ran.
    """
    check: tuple[JournalEvent, bool] | None = None
    was_edited = False
    for event in reversed(joined):
        if event.event == "check" and (check or event.passed):
            check = check or (event, was_edited)
        elif event.test_result:
            return event, was_edited
        was_edited = was_edited or event.has_edited
    return check or (None, was_edited)
