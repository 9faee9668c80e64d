"""A journal's lines as typed events, and what they say of each call: when it ran, and how well."""

from __future__ import annotations

import os

from context_lifecycle.io import compact_json
from context_lifecycle.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping, Sequence
    from typing import Any, Self

CALL_OUTCOMES = ("result", "failure", "refused")  # the lines that say what came of a call
OWN_COMMANDS = ("check", "validation", "gate")  # run by `cl`, which so knows their exit code
NEVER = float("inf")  # the time of an end that has not come
_ENDS_A_TURN = ("stop", "prompt", "subagent_stop")  # of the agent that the line is about
_ENDS_EVERY_TURN = ("client_start", "client_end", "run_end", "closed")
# Last on every line, so that a reader who has no use for the totals can cut them off unparsed.
_TOTALS_KEY = b',"totals":'
_LAST_DATE = 2**37  # well within what the platform's calendar can show
_BUFFER_BYTES = 1 << 20


class JournalEvent(Record, frozen=False):
    """One line of a journal. Only the fields that are declared here can be written."""

    at: float = 0.0
    event: str
    # A tool call. The line of its outcome repeats what identifies it.
    call: str = ""  # the host's id for it
    digest: str = ""  # equal for calls that do the same
    tool: str = ""
    kind: str = ""
    input: str = ""
    writes: Sequence[str] = ()  # the files and folders that it is seen to write or delete
    opaque: bool = False  # it may change other files too
    only_tests: bool = False  # the programs that make it opaque are all test runners
    background: bool = False  # it leaves a program running
    hides_exit: bool = False  # its exit code may not be that of its tests
    ends_in_search: bool = False  # so exit code 1 with no output means that nothing was found
    worktrees: Sequence[str] = ()  # those that it adds
    wrap_up: bool = False  # it saves or hands back the work, and is no part of it
    # The guard's verdict.
    decision: str = ""
    rules: Sequence[str] = ()
    reason: str = ""
    would_block: bool = False
    # What came of a call, or of one of OWN_COMMANDS.
    output: str = ""
    passed: bool = False
    tests: str = ""  # passed, failed or unknown, if it ran tests
    tally: Mapping[str, Any] | None = None  # the counts that the test runner printed
    approved_by: str = ""  # who approved the command of a validation
    # Subagents and workers.
    agent: str = ""
    agent_type: str = ""
    over_limit: bool = False
    worker: str = ""
    # Checkpoints and undos.
    checkpoint_id: str = ""
    saved_by: str = ""
    done: bool = False
    claims_done: bool = False  # `--done` was given, whether or not it stood
    draft: bool = False
    point: str = ""  # the snapshot that was taken before an undo
    # The conversation and the lease.
    text: str = ""
    new_task: bool = False  # the prompt replaces the task
    source: str = ""
    runtime: str = ""
    cause: str = ""
    totals: Mapping[str, Any] | None = None  # if the reader was asked for them; see `Totals.of`
    # Not in the file: `with_outcomes` sets these on a call.
    outcome: str = ""  # one of CALL_OUTCOMES
    unreported: bool = False  # its turn ended and the host had said nothing of it

    @classmethod
    def stored(cls, fields: dict[str, Any]) -> Self:
        """Makes an event of a stored line, keeping the fields that only a later `cl` knows."""
        event = cls.__new__(cls)
        vars(event).update(fields)
        return event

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
} | {"at": int | float, "event": str, "tally": dict, "totals": dict}


def parse_event(line: bytes, *, with_totals: bool = True) -> JournalEvent | None:
    """Returns None for a torn or damaged line."""
    if not with_totals:
        head, found, rest = line.rpartition(_TOTALS_KEY)
        line = head + b"}" if found and rest.rstrip().endswith(b"}}") else b""
    try:
        fields = compact_json.loads(line) if line else None
    except ValueError:
        return None
    if not isinstance(fields, dict) or "event" not in fields:
        return None
    for name, value in fields.items():
        if not isinstance(value, _JSON_TYPES.get(name, object)):
            return None
    return JournalEvent.stored(fields) if 0 <= fields.get("at", -1) < _LAST_DATE else None


class EventReader:
    """Reads one journal. Each `read` gives the events that are new since the last."""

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
                if event := parse_event(line, with_totals=self._with_totals):
                    yield event
                elif line.strip():
                    self.skipped += 1


def read_events(path: str, offset: int = 0, *, with_totals: bool = False) -> list[JournalEvent]:
    """Reads every whole line from `offset` on, which may be the middle of one."""
    return list(EventReader(path, offset, with_totals=with_totals).read())


class CallTimes(Record, frozen=False):
    """When a call that the guard allowed was running, in the journal's time."""

    asked: JournalEvent
    outcome: JournalEvent | None = None
    abandoned_at: float = NEVER  # when its own agent's turn ended
    turn_ended_at: float = NEVER  # the same, or when the main agent's did, if that was sooner
    followed_at: float = NEVER  # when an agent was next heard from after its outcome

    @property
    def start(self) -> float:
        return self.asked.at

    @property
    def end(self) -> float:
        """A call that was interrupted has no outcome, and ends with its agent's turn."""
        return self.outcome.at if self.outcome else self.abandoned_at


def calls_in(events: Iterable[JournalEvent]) -> list[CallTimes]:
    """Finds when each call ran. Every question about a call's time is answered from here."""
    calls: list[CallTimes] = []
    awaited: dict[str, CallTimes] = {}
    in_turn: list[CallTimes] = []
    answered: list[CallTimes] = []
    for event in events:
        key = event.call or event.digest
        if event.event in CALL_OUTCOMES and (call := awaited.get(key)):
            if not event.was_refused:  # a refusal is inferred, so a late result overrules it
                del awaited[key]
            call.outcome = event
            answered.append(call)
            continue
        if event.event == "call" and not event.is_blocked:
            awaited[key] = call = CallTimes(asked=event)
            calls.append(call)
            in_turn.append(call)
        elif event.event in (*_ENDS_A_TURN, *_ENDS_EVERY_TURN) and event.source != "compact":
            in_turn = [call for call in in_turn if not _end_turn(call, event)]
        elif event.event != "call":
            continue
        while answered:
            answered.pop().followed_at = event.at
    return calls


def _end_turn(call: CallTimes, event: JournalEvent) -> bool:
    """Returns whether the call's own agent has stopped. A subagent may outlast the main one."""
    is_own = event.event in _ENDS_EVERY_TURN or event.agent == call.asked.agent
    if is_own:
        call.abandoned_at = event.at
    if is_own or not event.agent:
        call.turn_ended_at = min(call.turn_ended_at, event.at)
    return is_own or bool(call.outcome)


def with_outcomes(events: Iterable[JournalEvent]) -> list[JournalEvent]:
    """Joins each call with what came of it. An outcome whose call is not among them stays."""
    events, joined = list(events), set()
    for call in calls_in(events):
        asked, outcome = call.asked, call.outcome
        if outcome:
            joined.add(asked.call or asked.digest)
            asked.outcome, asked.output = outcome.event, outcome.output
            if outcome.tests:
                asked.tests = outcome.tests
            if outcome.tally:
                asked.tally = outcome.tally
        elif call.turn_ended_at < NEVER and not asked.outcome:
            asked.unreported = True
    return [e for e in events if e.event not in CALL_OUTCOMES or (e.call or e.digest) not in joined]


def last_test(
    joined: Sequence[JournalEvent], saved: Mapping[str, Any] | None = None
) -> tuple[JournalEvent | None, bool]:
    """Finds the test that stands among `with_outcomes`, and whether a file was edited after it.

    That is the latest, unless it passed and was narrower than one that failed before it, which may
    be the one that a checkpoint has `saved`. A configured check may be only a linter, so one
    that passed counts only if nothing else ran.
    """
    check: tuple[JournalEvent, bool] | None = None
    passed: tuple[JournalEvent, bool] | None = None
    later: dict[str, Mapping[str, Any] | None] = {}  # each command's counts
    was_edited = False
    for event in reversed(joined):
        if event.event == "check" and (check or passed or event.passed):
            check = check or (event, was_edited)
        elif passed and event.event in OWN_COMMANDS:
            break
        elif event.test_result == "failed" and not _is_cleared(event, later):
            return event, was_edited
        elif event.test_result:
            if not passed and (event.test_result == "unknown" or event.event in OWN_COMMANDS):
                return event, was_edited
            passed = passed or (event, was_edited)
            later.setdefault(event.input, event.tally)
        was_edited = was_edited or event.has_edited
    else:
        if passed and saved and saved["result"] == "failed":
            fields = {
                "input": saved["command"],
                "output": saved["output"],
                "tally": saved.get("tally"),
            }
            failure = JournalEvent(event="result", tests="failed", **fields)
            if not _is_cleared(failure, later):
                return failure, was_edited or saved["edited_since"]
    return passed or check or (None, was_edited)


def _is_cleared(failure: JournalEvent, later: Mapping[str, Mapping[str, Any] | None]) -> bool:
    from context_lifecycle.testing.counts import covers

    return failure.input in later or any(covers(counts, failure.tally) for counts in later.values())
