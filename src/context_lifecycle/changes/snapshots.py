"""Taking a snapshot: scan the session's checkouts, and record what it changed since the last."""

from __future__ import annotations

import contextlib
import os
import stat
import time

from context_lifecycle.changes.authors import Authors, claims_since
from context_lifecycle.changes.file_states import OUTSIDE, FileKeeper, FileState, lstat_or_none
from context_lifecycle.changes.history import Comparison
from context_lifecycle.changes.scan import scan_checkout
from context_lifecycle.changes.snapshot_log import LogState, RecordedChange, SnapshotLog, Step
from context_lifecycle.errors import CLError
from context_lifecycle.guard.safety.sensitive import is_sensitive
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.io.clock import FileClock, measure_lead
from context_lifecycle.io.files import list_names
from context_lifecycle.io.git import GitError
from context_lifecycle.session.journal import Tail, Totals

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterator, Mapping, Sequence

    from context_lifecycle.changes.authors import Claim
    from context_lifecycle.changes.file_states import Blobs
    from context_lifecycle.changes.scan import Scan
    from context_lifecycle.config.paths import SessionPaths
    from context_lifecycle.session.state import Session

_SCANNING_SECONDS = 25.0  # a host gives a hook a minute


def take(session: Session, cause: str, *, roots: Collection[str] = (), call_id: str = "") -> str:
    """Takes a snapshot and returns its point; empty if snapshots are off or this one failed.

    With no cause, changes are recorded but no point is listed. `roots` are checkouts to cover
    from now on, and `call_id` is a call that is about to run.
    """
    anchor, name = session.paths.anchor, session.paths.session_id
    found = SnapshotLog.find(anchor, name)
    choices = (True, False) if session.policy.snapshots else (False,)
    for log in [found] if found else [SnapshotLog(anchor, name, is_private=c) for c in choices]:
        try:
            with log.lock():
                snapshot = Snapshot(session, log, roots=roots, call_id=call_id)
                point = snapshot.record(cause)
        except Exception as error:  # not even a bug here may block the work
            _tell_once(session, error)
            continue
        for problem in snapshot.problems:
            _tell_once(session, problem)
        return point if snapshot.keeps and snapshot.state.scans else ""
    return ""


def name_point(session: Session, point: str, checkpoint_id: str) -> None:
    """Lets a checkpoint's id stand for the snapshot that was taken for it."""
    if point and (log := SnapshotLog.find(session.paths.anchor, session.paths.session_id)):
        with contextlib.suppress(OSError):
            log.name_point(point, checkpoint_id)


def describe(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{error.filename or 'The store'}: {error.strerror}."
    return str(error) if isinstance(error, CLError) else f"This is a bug in cl: {error!r}."


def _tell_once(session: Session, error: Exception) -> None:
    text = (
        "A snapshot failed, so `cl diff`, `cl undo` and the check for changes out of scope may "
        f"miss this session's changes. {describe(error)}"
    )
    with contextlib.suppress(CLError, OSError), session:
        # Before a client runs there may be nobody to hear it, so it is said again then.
        key = "snapshot-failed" if session.totals.runtime else "snapshot-failed-at-start"
        if key not in session.totals.told:
            session.notice(text, told=(*session.totals.told, key))


class Snapshot:
    """Scans the session's checkouts, and finds what it changed since its log's last step."""

    def __init__(
        self,
        session: Session,
        log: SnapshotLog,
        *,
        roots: Collection[str] = (),
        call_id: str = "",
        blobs: Blobs | None = None,
    ) -> None:
        self._session, self._log = session, log
        self._old = log.state() or LogState(
            anchor=session.paths.anchor,
            continues=session.policy.resumed_from,
            cycle=session.policy.cycle,
            scans={},
            undo_targets={},
        )
        self._totals = (Tail(session.paths.journal).totals or Totals()).with_clock_checked()
        skew, has_folder = self._totals.clock_skew, os.path.isdir(session.paths.tmp)
        self._lead = measure_lead(session.paths.clock_probe, skew) if has_folder else skew
        self.keeps = log.is_private and session.policy.snapshots
        self._places = session.places()
        self._left_out = (self._places.memory_store, self._places.user_state_dir)
        self.keeper = FileKeeper(
            blobs or log.blobs(keeps=self.keeps), self._is_sensitive, self._old.kept_bytes
        )
        self.keeper.exempt.update(self._old.undo_targets)
        self.problems: list[GitError] = []
        scans = self._scan([*self._old.scans, *_own_roots(session), *roots])
        claims = _own_claims(session.paths, log, self._old, call_id)
        is_in_turn = self._totals.is_live and list_names(session.paths.covered)
        is_claimed = self._totals.lines and any(claim.end > self._totals.now for claim in claims)
        self._may_have_more = bool(call_id or is_in_turn or is_claimed)
        self.step = self._compare(scans, claims)
        self.state = self._old.replace(
            scans={**self._old.scans, **scans},
            kept_bytes=self._old.kept_bytes + self.keeper.kept_bytes,
            undo_targets=_still_to_undo(self._old.undo_targets, self.step.changes),
        )

    def record(self, cause: str = "", *, more_follows: bool = False) -> str:
        """Saves it, under the log's lock. With a cause it becomes a point, which is returned."""
        point = f"snap-{os.urandom(4).hex()}" if cause else ""
        scans = self.state.scans.values() if cause else ()
        empty = [f"{scan.root}/{name}" for scan in scans for name in scan.empty_folders]
        step = self.step.replace(point=point, cause=cause, empty_folders=empty)
        may_have_more = self._may_have_more or more_follows
        self.state = self._log.add(step, self.state, may_have_more=may_have_more)
        self.step = Step(at=step.at)
        return point

    def _clock(self, earlier: Scan | None) -> FileClock:
        leads = dict.fromkeys((self._lead, earlier.lead if earlier else self._lead))
        return FileClock(now=self._totals.now, leads=list(leads))

    def _is_sensitive(self, path: str) -> bool:
        return is_sensitive(path, self._places, self._session.policy.guard.not_sensitive)

    def _scan(self, waiting: list[str]) -> dict[str, Scan]:
        scans, deadline = {}, time.monotonic() + _SCANNING_SECONDS
        for index, root in enumerate(waiting):
            if root in waiting[:index]:
                continue
            if time.monotonic() > deadline:
                self.problems.append(GitError(f"There was no time left for {root}."))
                continue
            try:
                earlier = self._old.scans.get(root)
                scans[root] = scan_checkout(
                    root, earlier, self.keeper, self._clock(earlier), self._left_out
                )
                waiting += [f"{root}/{name}" for name in scans[root].nested]
            except GitError as error:
                self.problems.append(error)
        return scans

    def _compare(self, scans: dict[str, Scan], claims: Sequence[Claim]) -> Step:
        old, changes, gaps = self._old, [], [str(problem) for problem in self.problems]
        if self._log.written_at and not old.steps and self._log.steps():
            gaps.append(
                "The latest snapshot was damaged, so changes made just after it are unknown."
            )
        could_have_changed = claims or old.undo_targets or self._log.may_have_more
        for root in sorted(scans.keys() & old.scans.keys()) if could_have_changed else ():
            authors = Authors(self._session, claims, old.scans[root], self._clock(old.scans[root]))
            left_out = (*old.scans, *self._left_out)
            comparison = Comparison(old.scans[root], scans[root], self.keeper, authors, left_out)
            changes += comparison.changes(old.undo_targets)
            gaps += comparison.gaps
            scans[root] = comparison.new
        changes += _outside(claims, scans)
        return Step(at=self._totals.now, changes=changes, gaps=gaps)


def is_behind(paths: SessionPaths, log: SnapshotLog) -> bool:
    """Tells whether the session may have changed files since its log's last step."""
    journal = lstat_or_none(paths.journal)
    has_gone_on = log.may_have_more or (journal and journal.st_mtime > log.written_at)
    state = log.state() if has_gone_on else None
    return bool(state and (state.undo_targets or _own_claims(paths, log, state)))


def _own_claims(
    paths: SessionPaths, log: SnapshotLog, state: LogState, call_id: str = ""
) -> list[Claim]:
    if not state.scans:
        return []
    since = min(scan.at for scan in state.scans.values())
    return claims_since(paths, since, was_at_work=log.may_have_more, not_yet_run=call_id)


def _still_to_undo(
    targets: Mapping[str, FileState], changes: Sequence[RecordedChange]
) -> dict[str, FileState]:
    """Returns what is left of an undo that was cut short, until the session's work goes on."""
    if any(change.author in ("session", "shared") for change in changes):
        return {}
    done = {change.path for change in changes}
    return {path: version for path, version in targets.items() if path not in done}


def _outside(claims: Sequence[Claim], roots: Collection[str]) -> Iterator[RecordedChange]:
    inside = tuple(f"{root}/" for root in roots)
    unkept = FileState(mode=stat.S_IFREG, unkept=OUTSIDE)
    for path in sorted({path for claim in claims for path in claim.named}):
        if not f"{path}/".startswith(inside) and not checkout_of(path):
            yield RecordedChange(path=path, before=unkept, after=unkept)


def _own_roots(session: Session) -> Iterator[str]:
    """Yields its checkout, the repositories that its anchor governs, and those in its scope."""
    yield session.checkout
    home = os.path.realpath(os.path.expanduser("~"))
    named = list(session.policy.repos)
    for scope in (holder.terms.scope for holder in session.holders):
        entries = map(os.path.expanduser, (*scope.allowed_paths, *scope.forbidden_paths))
        named += [os.path.join(scope.root or session.checkout, entry) for entry in entries]
    own_repository = (home, None, checkout_of(session.paths.anchor))
    for path in named:
        if (root := checkout_of(os.path.realpath(path))) and root not in own_repository:
            yield root
