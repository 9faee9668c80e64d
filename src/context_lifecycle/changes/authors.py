"""Who changed a file: the session whose call was running when the file last changed."""

from __future__ import annotations

import itertools
import math
import os
import re
import time

from context_lifecycle.changes.file_states import CLOCK_TICK_SECONDS, status_of
from context_lifecycle.changes.snapshot_log import SnapshotLog, is_own_worktree
from context_lifecycle.changes.writes import FORMATTER_SECONDS
from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.guard.safety.scope import change_is_out_of_scope
from context_lifecycle.io.processes import is_running
from context_lifecycle.record import Record
from context_lifecycle.session.events import OUTCOMES, OWN_COMMANDS, read_events
from context_lifecycle.session.journal import Tail
from context_lifecycle.session.state import Session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from context_lifecycle.changes.snapshot_log import Author
    from context_lifecycle.session.events import JournalEvent
    from context_lifecycle.session.journal import Totals

    Span = tuple[float, float]


# When a session could have changed which files, by its journal.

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
    is_opaque = call.opaque or len(call.writes) >= _MANY_WRITES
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
    return bool(is_detached or call.background)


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


# Who changed a file: the session whose call was running when the file last changed.

_ONLY_A_COMMAND = (False, False, False)  # the weakest evidence


class Suspect:
    """A session that was at work in a checkout."""

    def __init__(self, session: Session, claims: Sequence[Claim], root: str) -> None:
        self.claims, self._session = claims, session
        self._scopes = tuple(holder.terms.scope for holder in session.holders)
        self._places = session.places(root)
        self.named = {path for claim in claims for path in claim.named}

    def evidence(self, path: str, spans: Sequence[Span]) -> tuple[float, ...]:
        """How likely it is to have made the last change, for comparing; empty if it cannot have."""
        found = [
            (not claim.is_assumed, is_named, not claim.is_command)
            for claim in self.claims
            if any(claim.start <= end and start <= claim.end for start, end in spans)
            and ((is_named := claim.names(path)) or claim.is_opaque)
        ]
        return max(found, default=())

    def fit(self, path: str) -> tuple[float, ...]:
        """Of two programs that ran at once, the one that was sent to that file is the likelier."""
        may_change = not change_is_out_of_scope(path, self._scopes, self._places)
        is_sent_there = may_change and any(scope.allowed_paths for scope in self._scopes)
        # Of two that were started by hand and never ended, the older is likely forgotten.
        totals = self._session.totals
        return may_change, is_sent_there, totals.started_at if is_by_hand(totals) else math.inf


class Authors:
    """The suspects for what changed in one checkout since a time."""

    def __init__(self, session: Session, claims: Sequence[Claim], root: str, since: float) -> None:
        self._root, self._since = root, since
        self.own = Suspect(session, [claim for claim in claims if claim.end >= since], root)
        self._others = list(_others_at_work(session, root, since))

    def of(self, path: str, *, may_be_new: bool) -> Author | None:
        """None: another session."""
        spans = list(self._spans(path, may_be_new))
        own = self.own.evidence(path, spans)
        is_command = own == _ONLY_A_COMMAND
        rivals = [(other, seen) for other in self._others if (seen := other.evidence(path, spans))]
        best = max((seen for _, seen in rivals), default=())
        if own and own == best:
            fits = (other.fit(path) for other, seen in rivals if seen == best)
            own, best = self.own.fit(path), max(fits)
        if own > best and is_command:
            return "session" if path in self.own.named else "command"
        if own > best:
            return "shared" if any(path in other.named for other in self._others) else "session"
        if path in self.own.named or (own and own == best):
            return "shared"
        return None if rivals else "unknown"

    def _spans(self, path: str, may_be_new: bool) -> Iterator[Span]:
        """When it may have last changed. A file that is gone, or that came with a folder that
        was moved, leaves a time only on the folders above it."""
        earliest, now = self._since - CLOCK_TICK_SECONDS, time.time()
        found, folders = status_of(path), list(self._folders_above(path))
        if found and not os.path.isdir(path) and earliest <= found.st_ctime <= now + 1:
            yield found.st_ctime, found.st_ctime
            for folder in folders if may_be_new else ():
                if folder.st_ctime > max(found.st_ctime, folder.st_mtime):  # it was renamed
                    yield folder.st_ctime, folder.st_ctime
        else:
            latest = max((folder.st_ctime for folder in folders), default=now)
            yield earliest, latest if latest >= earliest and not os.path.isdir(path) else now

    def _folders_above(self, path: str) -> Iterator[os.stat_result]:
        while (path := os.path.dirname(path)).startswith(self._root) and path != "/":
            if found := status_of(path):
                yield found


def _others_at_work(session: Session, root: str, since: float) -> Iterator[Suspect]:
    anchor, own_id = session.paths.anchor, session.paths.session_id
    for log in SnapshotLog.all(anchor):
        if log.session_id == own_id:
            continue
        state = log.state() if log.is_at_work or log.written_at >= since - 1 else None
        paths = SessionPaths(anchor, log.session_id)
        is_here = state and root in state.scans
        if is_here and (claims := claims_since(paths, since, was_at_work=False)):
            if log.session_id in session.policy.issuers:
                # Its call that runs this worker would take in all of the worker's work.
                claims = [claim.replace(is_opaque=False) for claim in claims]
            yield Suspect(Session(paths).read(), claims, root)
