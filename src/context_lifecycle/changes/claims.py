"""When a session could have changed which files, by its journal."""

from __future__ import annotations

import itertools
import math
import os
import re
import time

from context_lifecycle.changes.file_states import CLOCK_TICK_SECONDS, status_of
from context_lifecycle.changes.store import is_own_worktree
from context_lifecycle.changes.writes import FORMATTER_SECONDS
from context_lifecycle.io.processes import is_running
from context_lifecycle.journal.events import OUTCOMES, OWN_COMMANDS, read_events
from context_lifecycle.journal.file import Tail
from context_lifecycle.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from context_lifecycle.journal.events import JournalEvent
    from context_lifecycle.journal.file import Totals
    from context_lifecycle.store.paths import SessionPaths

_LOOK_BACK_BYTES = 1 << 18  # how far before a time a call is sought that was still running then
_UNREPORTED_SECONDS = 600.0  # how long a call is taken to have run if its host never said
_ROUNDING_SECONDS = 0.001
_MANY_WRITES = 50  # a journal line with so many may not list them all
_RUN_ENDS = ("run_end", "closed")
_TURN_ENDS = ("stop", "client_start", "client_end", *_RUN_ENDS)
_GOES_ON = r"(?<![&>|<])&(?![&>])|\b(nohup|setsid|disown)\b"


class Claim(Record):
    """A span of time in which a session may have changed files."""

    start: float
    end: float = math.inf
    named: Sequence[str] = ()  # the files and folders that the call was seen to write or delete
    is_opaque: bool = True  # it may have changed any other
    is_assumed: bool = False  # nothing shows that anything ran all that time
    is_command: bool = False  # a gate, a validation or a commit hook, and not the agent

    def names(self, path: str) -> bool:
        return any(path == name or path.startswith(f"{name}/") for name in self.named)


def claims_since(
    paths: SessionPaths, since: float, *, was_at_work: bool, not_yet_run: str = ""
) -> list[Claim]:
    """`not_yet_run` is the id of a call that has only just been allowed."""
    totals = Tail(paths.journal).totals
    skew = totals.clock_skew if totals else 0.0
    events = _events_around(paths.journal, since + skew)
    is_newer = was_at_work and events and events[0].at - skew > since + _ROUNDING_SECONDS
    if not totals or not events or is_newer:
        # The journal was deleted, as by `git clean -fdx`, most likely by the work itself.
        found = Claim(start=since, end=events[0].at if events else math.inf, is_assumed=True)
        return [found] if was_at_work else []
    if is_by_hand(totals):
        end = next((event.at for event in events if event.event == "closed"), math.inf)
        claims = [Claim(start=totals.started_at or math.inf, end=end, is_assumed=True)]
    else:
        calls = _calls(events, totals, not_yet_run)
        claims = [*calls, *_runs(events, totals), *_own_commands(events)]
    early, late = skew + CLOCK_TICK_SECONDS, skew - _ROUNDING_SECONDS
    shifted = (c.replace(start=c.start - early, end=c.end - late) for c in claims)
    killed_at = _killed_at(paths, totals)
    ended = (c.replace(end=killed_at) if c.start < killed_at < c.end else c for c in shifted)
    return [claim for claim in ended if claim.end >= since and claim.start < math.inf]


def _killed_at(paths: SessionPaths, totals: Totals) -> float:
    """A `cl run` that is killed journals no end, but leaves its folder, which has the time."""
    left = status_of(paths.run)
    return left.st_mtime if left and not is_running(totals.client) else math.inf


def is_by_hand(totals: Totals) -> bool:
    """Neither a hook nor `cl run` has been heard in it, so nothing tells when its work was done."""
    return not totals.runtime and not totals.client


def _events_around(journal: str, since: float) -> list[JournalEvent]:
    size = os.path.getsize(journal) if os.path.exists(journal) else 0
    reach = _LOOK_BACK_BYTES
    while True:
        events = read_events(journal, max(0, size - reach))
        if reach >= size or (events and events[len(events) // 2].at < since):
            return events
        reach *= 4


def _calls(events: Sequence[JournalEvent], totals: Totals, not_yet_run: str) -> Iterator[Claim]:
    """From each call to its outcome; or to the end of its turn, if it left a program running."""
    outcomes: dict[str, tuple[JournalEvent, float]] = {}
    turn_end = prompted = went_on = math.inf
    for event in reversed(events):
        key = event.call or event.digest
        if event.event in OUTCOMES:
            outcomes[key] = event, went_on
        elif event.event in _TURN_ENDS:
            turn_end = went_on = event.at
        elif event.event == "prompt":
            prompted = event.at
        elif event.event == "call":
            went_on = event.at
            if not (claim := _claim_of(event)) or key == not_yet_run:
                continue
            if key in outcomes:
                yield from _reported(claim, event, *outcomes.pop(key), turn_end)
            else:
                yield _unreported(claim, min(turn_end, prompted), totals)


def _claim_of(call: JournalEvent) -> Claim | None:
    is_opaque = vars(call).get("opaque", False) or len(call.writes) >= _MANY_WRITES
    if call.is_blocked or call.wrap_up or not (is_opaque or call.writes):
        return None
    return Claim(start=call.at, named=call.writes, is_opaque=is_opaque)


def _reported(
    claim: Claim, call: JournalEvent, outcome: JournalEvent, went_on: float, turn_end: float
) -> Iterator[Claim]:
    """`went_on` is when the agent was next heard from: the user's own hooks have run by then."""
    if outcome.was_refused or (outcome.event == "failure" and call.kind == "file"):
        return
    yield claim.replace(end=outcome.at)
    if call.kind == "shell" and not claim.is_opaque:  # it may do more than it was seen to
        yield Claim(start=call.at, end=outcome.at, is_assumed=True)
    if _goes_on(call):
        yield claim.replace(end=turn_end, is_assumed=True)
    elif claim.named and went_on < math.inf:
        end = min(went_on, outcome.at + FORMATTER_SECONDS)
        yield claim.replace(end=end, is_opaque=False, is_assumed=True)


def _own_commands(events: Sequence[JournalEvent]) -> Iterator[Claim]:
    """A check or a commit hook may reformat the work. Its line is written when it has ended."""
    for earlier, event in itertools.pairwise(events):
        is_own = event.event in (*OWN_COMMANDS, "commit")
        if is_own and earlier.event not in ("stop", "client_end"):
            start = max(earlier.at, event.at - _UNREPORTED_SECONDS)
            is_command = event.event != "check"  # which is part of the call that set it off
            yield Claim(start=start, end=event.at, is_assumed=True, is_command=is_command)


def _goes_on(call: JournalEvent) -> bool:
    is_detached = call.kind == "shell" and re.search(_GOES_ON, call.input)
    return bool(is_detached or vars(call).get("background"))


def _unreported(claim: Claim, turn_end: float, totals: Totals) -> Claim:
    """It is still running, or it was interrupted, or its client died."""
    if turn_end == math.inf and is_running(totals.client):
        return claim
    end = min(turn_end, claim.start + _UNREPORTED_SECONDS)
    return claim.replace(end=end, is_assumed=bool(totals.client) or end < time.time())


def _runs(events: Sequence[JournalEvent], totals: Totals) -> Iterator[Claim]:
    """All of a `cl run`, where no call shows the work or nobody else works: in its own worktree."""
    is_alone = is_own_worktree(totals.checkout)
    end, made_calls = math.inf, False
    for event in reversed(events):
        if event.event in _RUN_ENDS:
            end, made_calls = event.at, False
        elif event.event == "call" and not event.wrap_up:
            made_calls = True
        elif event.event == "run_start":
            if is_alone or not made_calls:
                was_killed = end == math.inf and not is_running(totals.client)
                yield Claim(start=event.at, end=end, is_assumed=was_killed)
            end = event.at
