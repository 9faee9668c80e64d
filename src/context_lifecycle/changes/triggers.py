"""When a snapshot is due. The hook asks on every call, so the answer "no" loads nothing."""

from __future__ import annotations

import os
import zlib

from context_lifecycle.changes.writes import FORMATTER_SECONDS, formatted_by, is_work
from context_lifecycle.errors import CLError
from context_lifecycle.guard.action import UNKNOWN
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.io.clock import TICK_SECONDS, TOLERANCE_SECONDS, FileClock
from context_lifecycle.io.files import Lock, list_names, read_state, remove, write_state
from context_lifecycle.session.events import calls_in
from context_lifecycle.text import is_under, one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping
    from typing import Any

    from context_lifecycle.guard.action import Action
    from context_lifecycle.guard.facts import Places
    from context_lifecycle.session.events import CallTimes
    from context_lifecycle.session.state import Session

MOST_WATCHED_FILES = 2_000  # that are looked at before a program runs, for edits by a person
_SUBJECT_CHARACTERS = 80
_WAIT_SECONDS = 25.0
_ROUNDING_SECONDS = 0.001  # of the journal's times


def begin(session: Session) -> None:
    """Takes a new session's first snapshot, since its program may have no hooks."""
    from context_lifecycle.changes import snapshot_log, snapshots

    snapshot_log.expire_daily()
    snapshots.take(session, "session started")


def work_at_risk(session: Session, action: Action) -> dict[str, Any]:
    """Returns the fields of `Facts` about the uncommitted work that a call would discard."""
    if not action.reverted_paths and not action.removed_trees:
        return {}
    from context_lifecycle.changes import sharing

    return sharing.facts(session, action)


def before_call(session: Session, action: Action, places: Places, call_id: str) -> None:
    """Takes a snapshot if one is due, for a call that has been allowed and journalled."""
    if not action.may_change_files:
        return
    folder = session.paths.covered
    marks = {r: f"{folder}/{zlib.crc32(os.fsencode(r)):08x}" for r in _reached(action, places)}
    if not _cause(session, action, places, marks):
        return
    import contextlib

    from context_lifecycle.changes import snapshots

    # Calls that come together wait for the first one's snapshot, and need no other.
    with contextlib.suppress(CLError, OSError), Lock(f"{folder}.lock", _WAIT_SECONDS):
        if cause := _cause(session, action, places, marks):
            snapshots.take(session, cause, roots=marks, call_id=call_id)
            for root, file in marks.items():  # even if it failed, or every call would try again
                write_state(file, _mark(session, root))


def begin_turn(session: Session) -> None:
    """The last turn may have been interrupted, and the person may have edited files since."""
    _uncover(session)


def client_started(session: Session) -> None:
    from context_lifecycle.changes import snapshot_log

    snapshot_log.expire_daily()
    _uncover(session)


def _uncover(session: Session) -> bool:
    """Has a snapshot taken before the next change. Returns whether this turn has had one."""
    marks = list_names(session.paths.covered)
    for name in marks:
        remove(f"{session.paths.covered}/{name}")
    return bool(marks)


def end_turn(session: Session) -> None:
    """Takes a snapshot, because whatever changes before the next call is someone else's doing."""
    if _uncover(session) or session.totals.halted == "journal-lost":
        from context_lifecycle.changes import snapshots

        snapshots.take(session, "turn ended")


def end_work(session: Session) -> None:
    """Records the last changes, once the client has gone or the session is being ended."""
    from context_lifecycle.changes import snapshots
    from context_lifecycle.changes.snapshot_log import SnapshotLog

    end_turn(session)
    log = SnapshotLog.find(session.paths.anchor, session.paths.session_id)
    if log and log.may_have_more:
        snapshots.take(session, "")


def _reached(action: Action, places: Places) -> set[str]:
    """Returns the session's checkout, and any other that the call may change."""
    changing = (e.target for e in action.effects if e.kind in ("write", "delete", "state"))
    targets = {*changing, *action.folders}
    paths = {t.partition(UNKNOWN)[0] for t in targets if t.startswith("/")}
    folders = {p if os.path.isdir(p) else os.path.dirname(p) for p in paths} - {places.checkout}
    found = (checkout_of(f) for f in folders if not is_under(f, places.memory_store))
    return {places.checkout, *(root for root in found if root and root != places.home)}


def _mark(session: Session, root: str) -> dict[str, Any]:
    """Returns what later calls of the turn need to know of the snapshot that was just taken."""
    from context_lifecycle.changes.snapshot_log import SnapshotLog

    log = SnapshotLog.find(session.paths.anchor, session.paths.session_id)
    if not (log and (state := log.state()) and (scan := state.scans.get(root))):
        return {}
    skipped = [f"{root}/{name.rstrip('/')}" for name in scan.ignored]
    return {"at": scan.at, "lead": scan.lead, "skew": session.totals.clock_skew, "ignored": skipped}


def _cause(session: Session, action: Action, places: Places, marks: Mapping[str, str]) -> str:
    """Returns why a snapshot is due, if one is. A checkout has a mark once the turn has had one."""
    if not all(map(os.path.exists, marks.values())):
        is_first = not list_names(session.paths.covered)
        return "before changes" if is_first else "before changes to another checkout"
    if not session.policy.snapshots:
        return ""
    if action.discards_files and not _deletes_only_scratch(action, places):
        from context_lifecycle.session.journal import journal_text

        return (
            f"before {one_line(journal_text(action.command or action.tool), _SUBJECT_CHARACTERS)}"
        )
    call = session.tail.last("event", "call")
    for root, file in marks.items():
        if not (mark := read_state(file)):  # the snapshot failed
            continue
        if mark["skew"] != session.totals.clock_skew:
            return "after the clock was set back"
        reach = [root] if call and call.opaque else _written(action, root)
        if _changed_between_calls(session, reach, mark):
            return "before editing a file that someone else had changed"
    return ""


def _written(action: Action, root: str) -> list[str]:
    targets = (effect.target for effect in action.effects if effect.kind == "write")
    return [path for path in targets if is_under(path, root)]


def _newer_files(
    paths: Iterable[str], since: float, ignored: set[str]
) -> Iterator[tuple[str, float]]:
    """Yields the files at or under some paths that changed after a file time, with their times.

    It looks at the shallowest first, and at no more than a hook can afford.
    """
    folders, left = [], MOST_WATCHED_FILES
    for path in paths:
        if os.path.isdir(path):
            folders.append(path)
        elif os.path.isfile(path) and (at := os.path.getctime(path)) > since:
            yield path, at
    for folder in folders:
        try:
            for entry in os.scandir(folder):
                if (left := left - 1) < 0:
                    return
                if entry.path in ignored or entry.name in (".git", ".context"):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    folders += [entry.path] if is_work(f"{entry.name}/") else []
                elif (at := entry.stat(follow_symlinks=False).st_ctime) > since:
                    yield entry.path, at
        except OSError:
            continue


def _deletes_only_scratch(action: Action, places: Places) -> bool:
    from context_lifecycle.guard.safety.scope import is_scratch

    deletes = (effect for effect in action.effects if effect.kind == "delete")
    return not action.reverted_paths and all(is_scratch(effect, places) for effect in deletes)


def _changed_between_calls(session: Session, paths: Iterable[str], mark: Mapping[str, Any]) -> bool:
    """Tells whether someone else has changed a file at or under those paths since the snapshot.

    Without a new snapshot, their edit would be lost among the session's and undone with it.
    """
    clock = FileClock(now=session.now, leads=[mark["lead"]])
    files = _newer_files(paths, mark["at"] - mark["lead"] - TOLERANCE_SECONDS, set(mark["ignored"]))
    recent = ((path, span) for path, at in files for span in clock.spans(at))
    changes = [(path, start, end) for path, (start, end) in recent if end >= mark["at"]]
    if not changes:
        return False
    earliest = min(start for _, start, _ in changes) - FORMATTER_SECONDS
    calls = calls_in(session.tail.since_call_before(earliest))
    return not all(any(_explains(call, *change) for call in calls) for change in changes)


def _explains(call: CallTimes, path: str, start: float, end: float) -> bool:
    asked = call.asked
    is_named = any(is_under(path, name) for name in asked.writes)
    if not is_named and (asked.only_tests or not asked.opaque):
        return False
    until = formatted_by(call) if is_named else call.end
    return call.start - TICK_SECONDS <= start and end <= until + _ROUNDING_SECONDS
