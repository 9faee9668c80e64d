"""Who changed a file: the session whose call was running when the file last changed."""

from __future__ import annotations

import itertools
import math
import os

from context_lifecycle.changes.file_states import lstat_or_none
from context_lifecycle.changes.snapshot_log import SnapshotLog, is_own_worktree
from context_lifecycle.changes.writes import formatted_by, is_generated
from context_lifecycle.config.anchor import present_path
from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.guard.safety.scope import change_is_out_of_scope
from context_lifecycle.io.clock import TICK_SECONDS
from context_lifecycle.record import Record
from context_lifecycle.session.events import NEVER, OWN_COMMANDS, calls_in, read_events
from context_lifecycle.session.journal import Tail
from context_lifecycle.session.state import Session
from context_lifecycle.text import is_under, one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from context_lifecycle.changes.scan import Scan
    from context_lifecycle.changes.snapshot_log import Author
    from context_lifecycle.io.clock import FileClock, Span
    from context_lifecycle.session.events import CallTimes, JournalEvent
    from context_lifecycle.session.journal import Totals

    Attribution = tuple[Author, str]  # with `RecordedChange.doubt`

_LOOK_BACK_BYTES = 1 << 18  # how far before a time a call is sought that was still running then
_UNREPORTED_SECONDS = 600.0  # how long a call is taken to have run if its host never said
_ROUNDING_SECONDS = 0.001  # of the journal's times


class Claim(Record):
    """A span of time in which a session may have changed files."""

    start: float
    end: float = NEVER
    occasion: str = ""  # completes "it changed ..."
    named: Sequence[str] = ()  # the files and folders that the call was seen to write or delete
    is_opaque: bool = True  # it may have changed any other
    only_tests: bool = False  # or rather, any other that tests generate
    is_assumed: bool = False  # nothing shows that anything ran all that time
    is_command: bool = False  # a gate, a validation or a commit hook, and not the agent

    def names(self, path: str) -> bool:
        return any(is_under(path, name) for name in self.named)

    def reaches(self, path: str, root: str) -> bool:
        is_spared = self.only_tests and not is_generated(path, root)
        return self.names(path) or (self.is_opaque and not is_spared)

    def weight(self, path: str) -> tuple[float, ...]:
        """Ranks it as evidence against another claim on the same change."""
        return not self.is_assumed, self.names(path), not self.is_command


def claims_since(
    paths: SessionPaths, since: float, *, was_at_work: bool, not_yet_run: str = ""
) -> list[Claim]:
    """Lists a session's claims, in its own time. `not_yet_run` is a call that was just allowed."""
    tail = Tail(paths.journal)
    events = _events_around(tail, since)
    is_newer = was_at_work and events and events[0].at > since + _ROUNDING_SECONDS
    if not tail.totals or not events or is_newer:
        # The journal was deleted, as by `git clean -fdx`, most likely by the work itself.
        end, occasion = events[0].at if events else NEVER, "while the session's journal was lost"
        return [Claim(start=since, end=end, occasion=occasion, is_assumed=True)] * was_at_work
    totals = tail.totals
    if _is_by_hand(totals):
        end = next((event.at for event in events if event.event == "closed"), NEVER)
        start, occasion = totals.started_at or NEVER, "while the session was open"
        claims = [Claim(start=start, end=end, occasion=occasion, is_assumed=True)]
    else:
        calls = (call for call in calls_in(events) if call.asked.call != (not_yet_run or None))
        claims = [claim for call in calls for claim in _of_call(call, totals, paths.anchor)]
        claims += [*_of_runs(events, totals), *_of_own_commands(events)]
    # A `cl run` that is killed journals no end, but leaves its folder, which has the time.
    left = None if totals.has_running_client else lstat_or_none(paths.run)
    killed_at = left.st_mtime + totals.clock_skew if left else NEVER
    ends = (killed_at if c.start < killed_at < c.end else c.end + _ROUNDING_SECONDS for c in claims)
    return [
        claim.replace(start=claim.start - TICK_SECONDS, end=end)
        for claim, end in zip(claims, ends, strict=True)
        if end >= since and claim.start < NEVER
    ]


def _is_by_hand(totals: Totals) -> bool:
    """Neither a hook nor `cl run` has been heard in it, so nothing tells when its work was done."""
    return not totals.runtime and not totals.client


def _events_around(tail: Tail, since: float) -> list[JournalEvent]:
    reach = _LOOK_BACK_BYTES
    while True:
        events = read_events(tail.path, max(0, tail.size - reach))
        if reach >= tail.size or (events and events[len(events) // 2].at < since):
            return events
        reach *= 4


def _of_call(call: CallTimes, totals: Totals, anchor: str) -> Iterator[Claim]:
    asked, outcome = call.asked, call.outcome
    wrote_nothing = outcome and (
        outcome.was_refused or (outcome.has_failed and asked.kind == "file")
    )
    if asked.wrap_up or wrote_nothing or not (asked.opaque or asked.writes):
        return
    subject = f"`{one_line(asked.input if asked.kind == 'shell' else asked.tool, 60)}`"
    claim = Claim(
        start=call.start,
        end=call.end,
        occasion=f"while {subject} ran",
        named=[present_path(path, anchor) for path in asked.writes],
        is_opaque=asked.opaque,
        only_tests=asked.only_tests,
    )
    if not outcome:  # it is still running, or it was interrupted, or its client died
        is_running = call.turn_ended_at == NEVER and totals.has_running_client
        end = min(call.turn_ended_at, call.start + _UNREPORTED_SECONDS)
        is_assumed = bool(totals.client) or end < totals.now
        yield claim if is_running else claim.replace(end=end, is_assumed=is_assumed)
        return
    yield claim
    assumed = claim.replace(is_assumed=True)
    if asked.kind == "shell" and not asked.opaque:  # it may do more than it was seen to
        yield assumed.replace(named=(), is_opaque=True)
    if asked.background:
        yield assumed.replace(
            end=call.turn_ended_at, occasion=f"after {subject} left a job running"
        )
    elif claim.named and call.followed_at < NEVER:
        end = formatted_by(call)
        yield assumed.replace(end=end, is_opaque=False, occasion="just after the agent wrote it")


def _of_own_commands(events: Sequence[JournalEvent]) -> Iterator[Claim]:
    """A check or a commit hook may reformat the work. Its line is written when it has ended."""
    for earlier, event in itertools.pairwise(events):
        is_own = event.event in (*OWN_COMMANDS, "commit")
        if is_own and earlier.event not in ("stop", "client_end"):
            yield Claim(
                start=max(earlier.at, event.at - _UNREPORTED_SECONDS),
                end=event.at,
                occasion=f"during a {event.event}",
                is_assumed=True,
                is_command=event.event != "check",  # which is part of the call that set it off
            )


def _of_runs(events: Sequence[JournalEvent], totals: Totals) -> Iterator[Claim]:
    """A `cl run` claims all of its time if no call shows the work, or it has a copy to itself."""
    is_alone = is_own_worktree(totals.checkout)
    end, made_calls = NEVER, False
    for event in reversed(events):
        if event.event in ("run_end", "closed"):
            end, made_calls = event.at, False
        elif event.event == "call" and not event.wrap_up:
            made_calls = True
        elif event.event == "run_start":
            if is_alone or not made_calls:
                was_killed = end == NEVER and not totals.has_running_client
                occasion = f"while `{one_line(event.input, 60)}` ran"
                yield Claim(start=event.at, end=end, occasion=occasion, is_assumed=was_killed)
            end = event.at


class Claimant:
    """A session that was at work in a checkout, with its claims."""

    def __init__(self, session: Session, claims: Sequence[Claim], root: str) -> None:
        self._claims, self._session, self._root = claims, session, root
        self._scopes = tuple(holder.terms.scope for holder in session.holders)
        self._places = session.places(root)
        self.named = {path for claim in claims for path in claim.named}

    def during(self, spans: Sequence[Span]) -> list[Claim]:
        claims = self._claims
        return [c for c in claims if any(c.start <= end and start <= c.end for start, end in spans)]

    def best_claim(self, path: str, spans: Sequence[Span]) -> Claim | None:
        claims = (claim for claim in self.during(spans) if claim.reaches(path, self._root))
        return max(claims, key=lambda claim: claim.weight(path), default=None)

    def fit(self, path: str) -> tuple[float, ...]:
        """Of two programs that ran at once, the one that was sent to that file is the likelier."""
        may_change = not change_is_out_of_scope(path, self._scopes, self._places)
        is_sent_there = may_change and any(scope.allowed_paths for scope in self._scopes)
        # Of two that were started by hand and never ended, the older is likely forgotten.
        totals = self._session.totals
        return may_change, is_sent_there, totals.started_at if _is_by_hand(totals) else math.inf


class Authors:
    """Tells who changed each file of a checkout since a scan of it."""

    def __init__(
        self, session: Session, claims: Sequence[Claim], old: Scan, clock: FileClock
    ) -> None:
        self._root, self._since, self._clock = old.root, old.at, clock
        self.own = Claimant(session, [claim for claim in claims if claim.end >= old.at], old.root)
        self._others = list(_others_at_work(session, old, clock))

    def is_recent(self, file_time: float) -> bool:
        return self._clock.may_be_since(file_time, self._since)

    def is_own(self, path: str) -> bool:
        found = self.of(path, was_listed=True, is_gone=not os.path.lexists(path))
        return bool(found and found[0] in ("session", "shared"))

    def of(self, path: str, was_listed: bool, *, is_gone: bool) -> Attribution | None:
        """Returns None if it was another session. `was_listed`: the older scan held the file."""
        spans = list(self._spans(path, was_listed, is_gone))
        claim = self.own.best_claim(path, spans)
        own = claim.weight(path) if claim else ()
        rivals = [(o, c.weight(path)) for o in self._others if (c := o.best_claim(path, spans))]
        best = max((weight for _, weight in rivals), default=())
        if own and own == best:
            own, best = self.own.fit(path), max(o.fit(path) for o, w in rivals if w == best)
        if claim and own > best:
            is_seen = path in claim.named or (is_gone and claim.names(path))
            is_sure = (is_seen and not claim.is_assumed) or is_own_worktree(self._root)
            doubt = "" if is_sure or claim.only_tests else claim.occasion
            if claim.is_command:
                return "session" if path in self.own.named else "command", doubt
            return "shared" if any(path in o.named for o in self._others) else "session", doubt
        if path in self.own.named or (own and own == best):
            return "shared", ""
        tests = (claim.occasion for claim in self.own.during(spans) if claim.only_tests)
        return None if rivals else ("unknown", next(tests, ""))

    def _spans(self, path: str, was_listed: bool, is_gone: bool) -> Iterator[Span]:
        """Yields the times at which the file may have last changed."""
        earliest, clock = self._since - TICK_SECONDS, self._clock
        found, folders = None if is_gone else lstat_or_none(path), list(self._folders_above(path))
        is_folder = bool(found) and os.path.isdir(path)
        spans = clock.spans(found.st_ctime) if found and not is_folder else []
        yield from (span for span in spans if span[1] >= earliest)
        if any(start >= earliest for start, _ in spans):
            for folder in () if was_listed else folders:
                if found and folder.st_ctime > max(found.st_ctime, folder.st_mtime):
                    yield from clock.spans(folder.st_ctime)  # the folder was renamed
            return
        # A file that is gone, or was moved with its time, leaves one only on the folders above it.
        ends = (end for folder in folders for _, end in clock.spans(folder.st_ctime))
        latest = max(ends, default=clock.now)
        yield earliest, latest if latest >= earliest and not is_folder else clock.now

    def _folders_above(self, path: str) -> Iterator[os.stat_result]:
        while (path := os.path.dirname(path)).startswith(self._root) and path != "/":
            if found := lstat_or_none(path):
                yield found


def _others_at_work(session: Session, old: Scan, clock: FileClock) -> Iterator[Claimant]:
    anchor, own_id = session.paths.anchor, session.paths.session_id
    for log in SnapshotLog.all(anchor):
        is_recent = log.may_have_more or clock.may_be_since(log.written_at, old.at - 1)
        state = log.state() if is_recent and log.session_id != own_id else None
        if not state or old.root not in state.scans:
            continue
        other = Session(SessionPaths(anchor, log.session_id)).read()
        shift = session.totals.clock_skew - other.totals.clock_skew  # from its time to ours
        claims = claims_since(other.paths, old.at - shift, was_at_work=False)
        claims = [c.replace(start=c.start + shift, end=c.end + shift) for c in claims]
        if log.session_id in session.policy.issuers:
            # An issuer's call runs for as long as its worker does, and must not claim that work.
            claims = [claim.replace(is_opaque=False) for claim in claims]
        if claims:
            yield Claimant(other, claims, old.root)
