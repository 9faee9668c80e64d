"""Which session `cl diff` and `cl undo` mean when none is named."""

from __future__ import annotations

from collections import defaultdict

from context_lifecycle.changes.account import Account
from context_lifecycle.changes.snapshot_log import SnapshotLog, Step
from context_lifecycle.changes.snapshots import is_behind
from context_lifecycle.config.paths import SessionPaths, session_ids
from context_lifecycle.session.journal import Tail, Totals
from context_lifecycle.session.lineage import end_of_line
from context_lifecycle.session.standing import Standing
from context_lifecycle.session.state import Session


def last_to_change(anchor: str, checkout: str = "", point: str = "") -> SessionPaths | None:
    """Finds the session that last changed a file, or rather the newest that continues it.

    One that has `point`, or worked in `checkout`, comes first.
    """
    ranks, resumed_as = {}, defaultdict(list)
    for log in SnapshotLog.all(anchor):
        if not (state := log.state()):
            continue
        paths = SessionPaths(anchor, log.session_id)
        steps = _steps(paths, log)
        has_point = bool(point) and any(point in (s.point, s.checkpoint_id) for s in steps)
        rank = (has_point, checkout in state.scans, _last_change(paths, steps), log.written_at)
        ranks[log.session_id] = rank
        resumed_as[state.continues].append(log.session_id)
    if not ranks:
        return None
    last = max(ranks, key=ranks.__getitem__)
    return SessionPaths(anchor, end_of_line(last, resumed_as.__getitem__))


def last_change_at(paths: SessionPaths) -> float:
    """Returns when it last changed a file, as `io.clock.steady_time` counts; 0 if it never has."""
    log = SnapshotLog.find(paths.anchor, paths.session_id)
    return _last_change(paths, _steps(paths, log)) if log else 0.0


def _steps(paths: SessionPaths, log: SnapshotLog) -> list[Step]:
    if not is_behind(paths, log):
        return log.steps()
    return [step for _, step in Account(Session(paths).read(), own_only=True).steps]


def _last_change(paths: SessionPaths, steps: list[Step]) -> float:
    """What a dead client changed may have been recorded only now; its journal bounds the time."""
    times = (step.at for step in steps if any(c.author != "unknown" for c in step.changes))
    latest, totals = max(times, default=0.0), Tail(paths.journal).totals or Totals()
    return latest and (min(latest, totals.at) if totals.runtime else latest) + totals.order_skew


def others_at_work(paths: SessionPaths) -> list[str]:
    """Lists the live sessions outside its line that have a client running or a turn under way."""
    own = {
        paths.session_id,
        *(log.session_id for log in SnapshotLog.line(paths.anchor, paths.session_id)),
    }
    names = (name for name in session_ids(paths.anchor, "tmp/sessions") if name not in own)
    return [name for name in names if _is_at_work(SessionPaths(paths.anchor, name))]


def _is_at_work(paths: SessionPaths) -> bool:
    standing, log = Standing(paths), SnapshotLog.find(paths.anchor, paths.session_id)
    is_busy = standing.has_running_client or bool(log and log.may_have_more)
    return standing.is_live and is_busy and not standing.session.totals.closed
