"""When a snapshot is due. The hook asks on every call, so the answer "no" loads nothing."""

from __future__ import annotations

import os
import zlib

from context_lifecycle.changes.writes import FORMATTER_SECONDS
from context_lifecycle.errors import LockTimeout
from context_lifecycle.guard.action import UNKNOWN
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.io.clock import TICK_SECONDS
from context_lifecycle.io.files import list_names, remove, write_atomic
from context_lifecycle.io.lock import Lock
from context_lifecycle.session.events import calls_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from context_lifecycle.guard.action import Action
    from context_lifecycle.guard.facts import Places
    from context_lifecycle.session.state import Session

_SUBJECT_CHARACTERS = 80
_WAIT_SECONDS = 25.0
_ROUNDING_SECONDS = 0.001  # of the journal's times


def begin(session: Session) -> None:
    """A session has opened. Its program may have no hooks, and so give no other warning."""
    from context_lifecycle.changes import expiry, snapshots

    expiry.expire_daily()
    snapshots.take(session, "session started")


def work_at_risk(session: Session, action: Action) -> dict[str, Any]:
    """The fields of `Facts` about the uncommitted work that a call would discard."""
    if not action.reverted_paths and not action.removed_trees:
        return {}
    from context_lifecycle.changes import sharing

    return sharing.facts(session, action)


def before_call(session: Session, action: Action, places: Places, call_id: str) -> None:
    """For a call that has been allowed and journalled."""
    if not action.may_change_files:
        return
    folder = session.paths.covered
    marks = {r: f"{folder}/{zlib.crc32(os.fsencode(r)):08x}" for r in _reached(action, places)}
    if not _cause(session, action, places, marks.values()):
        return
    import contextlib

    from context_lifecycle.changes import snapshots

    # Calls that come together wait for the first one's snapshot, and need no other.
    with contextlib.suppress(LockTimeout, OSError), Lock(f"{folder}.lock", _WAIT_SECONDS):
        if cause := _cause(session, action, places, marks.values()):
            snapshots.take(session, cause, roots=marks, call_id=call_id)
            for mark in marks.values():  # even if it failed, or every call would try again
                write_atomic(mark, "", sync=False)


def begin_turn(session: Session) -> None:
    """The last turn may have been interrupted, and the person may have edited files since."""
    _uncover(session)


def client_started(session: Session) -> None:
    from context_lifecycle.changes import expiry

    expiry.expire_daily()
    _uncover(session)


def _uncover(session: Session) -> bool:
    """Have a snapshot taken before the next change. Returns whether this turn has had one."""
    marks = list_names(session.paths.covered)
    for name in marks:
        remove(f"{session.paths.covered}/{name}")
    return bool(marks)


def end_turn(session: Session) -> None:
    """From here to the next call, whatever changes is someone else's doing."""
    if _uncover(session) or session.totals.halted == "journal-lost":
        from context_lifecycle.changes import snapshots

        snapshots.take(session, "turn ended")


def end_work(session: Session) -> None:
    """Its client or program has gone, or the session is being ended."""
    from context_lifecycle.changes import snapshots
    from context_lifecycle.changes.snapshot_log import SnapshotLog

    end_turn(session)
    log = SnapshotLog.find(session.paths.anchor, session.paths.session_id)
    if log and log.is_at_work:
        snapshots.take(session, "")


def _reached(action: Action, places: Places) -> set[str]:
    """The session's checkout, and any other that the call may change."""
    changing = (e.target for e in action.effects if e.kind in ("write", "delete", "state"))
    targets = {*changing, *action.folders}
    paths = {t.partition(UNKNOWN)[0] for t in targets if t.startswith("/")}
    folders = {p if os.path.isdir(p) else os.path.dirname(p) for p in paths} - {places.checkout}
    found = (checkout_of(f) for f in folders if not f"{f}/".startswith(f"{places.memory_store}/"))
    return {places.checkout, *(root for root in found if root and root != places.home)}


def _cause(session: Session, action: Action, places: Places, marks: Iterable[str]) -> str:
    """Why a snapshot is due; empty if none is. A checkout has a mark once the turn has had one."""
    try:
        taken_at = min(map(os.path.getmtime, marks))
    except OSError:
        is_first = not list_names(session.paths.covered)
        return "before changes" if is_first else "before changes to another checkout"
    if not session.policy.snapshots:
        return ""
    if action.discards_files and not _deletes_only_scratch(action, places):
        from context_lifecycle.session.journal import kept
        from context_lifecycle.text import one_line

        return f"before {one_line(kept(action.command or action.tool), _SUBJECT_CHARACTERS)}"
    written = (effect.target for effect in action.effects if effect.kind == "write")
    if any(_changed_between_calls(session, path, taken_at) for path in written):
        return "before editing a file that someone else had changed"
    return ""


def _deletes_only_scratch(action: Action, places: Places) -> bool:
    from context_lifecycle.guard.safety.scope import is_scratch

    deletes = (effect for effect in action.effects if effect.kind == "delete")
    return not action.reverted_paths and all(is_scratch(effect, places) for effect in deletes)


def _changed_between_calls(session: Session, path: str, taken_at: float) -> bool:
    """An edit by a person would otherwise be lost among the session's, and undone with them."""
    if not os.path.isfile(path) or (changed_at := os.path.getctime(path)) <= taken_at:
        return False
    changed_at += session.totals.clock_skew
    for call in calls_in(session.tail.since_call_before(changed_at - FORMATTER_SECONDS)):
        is_named = path in call.asked.writes
        end = call.end + (FORMATTER_SECONDS if is_named else _ROUNDING_SECONDS)
        if (is_named or call.asked.opaque) and call.start - TICK_SECONDS <= changed_at <= end:
            return False
    return True
