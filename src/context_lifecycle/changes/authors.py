"""Who changed a file: the session whose call was running when the file last changed."""

from __future__ import annotations

import math
import os
import time

from context_lifecycle.changes.claims import claims_since, is_by_hand
from context_lifecycle.changes.file_states import CLOCK_TICK_SECONDS, status_of
from context_lifecycle.changes.snapshot_log import SnapshotLog
from context_lifecycle.guard.safety.scope import change_is_out_of_scope
from context_lifecycle.journal.session import Session
from context_lifecycle.store.paths import SessionPaths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from context_lifecycle.changes.claims import Claim
    from context_lifecycle.changes.snapshot_log import Author

    Span = tuple[float, float]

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
