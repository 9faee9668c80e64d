"""Several sessions in one checkout: whose work a call could lose, and which a command means."""

from __future__ import annotations

import contextlib
import os
from collections import defaultdict

from context_lifecycle.changes.account import Account
from context_lifecycle.changes.file_states import content_of, name_of
from context_lifecycle.changes.snapshot_log import SnapshotLog, Step
from context_lifecycle.changes.snapshots import is_behind
from context_lifecycle.changes.writes import is_work
from context_lifecycle.config.paths import SessionPaths, session_ids
from context_lifecycle.errors import CLError
from context_lifecycle.io import git
from context_lifecycle.io.checkouts import checkout_of, main_checkout
from context_lifecycle.session.journal import Tail, Totals
from context_lifecycle.session.lineage import end_of_line
from context_lifecycle.session.standing import Standing
from context_lifecycle.session.state import Session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence

    from context_lifecycle.changes.account import FileChange
    from context_lifecycle.guard.action import Action


_MOST_FOLDERS = 20_000  # that are searched for checkouts under a folder that is to be deleted


def neighbours(session: Session) -> list[Standing]:
    """Lists the other live sessions in its checkout, except its issuers and workers."""
    anchor, checkout = session.paths.anchor, session.checkout
    own = (session.paths.session_id, *session.policy.issuers)
    names = (name for name in session_ids(anchor, "tmp/sessions") if name not in own)
    return [
        other
        for other in (Standing(SessionPaths(anchor, name)) for name in names)
        if other.is_live
        and not other.session.totals.closed
        and (other.has_running_client or not other.is_done)
        and other.session.checkout == checkout
        and own[0] not in other.session.policy.issuers
    ]


def warning(session: Session) -> str:
    """Returns a warning for the user if a starting session does not have its checkout to itself."""
    names = [other.paths.session_id for other in neighbours(session)]
    if not names:
        return ""
    who = f"Session {names[0]} is" if len(names) == 1 else f"Sessions {', '.join(names)} are"
    return (
        f"{who} also live in this checkout, and will see and may change the same files. "
        "`cl run --worktree NAME` gives each agent a checkout of its own."
    )


def facts(session: Session, action: Action) -> dict[str, tuple[str, ...]]:
    """Returns the fields of `Facts` about work at risk. What cannot be found out is left empty."""
    found = {}
    with contextlib.suppress(CLError, OSError):
        if action.removed_trees:
            found["unsaved_checkouts"] = tuple(_unsaved_checkouts(session, action.removed_trees))
        if reverted := action.reverted_paths:
            dirty = _dirty_below(reverted)
            found["others_edits"] = tuple(_others_edits(session, dirty))
            found["own_changes"] = tuple(_own_changes(session, dirty.intersection(reverted)))
    return found


def _dirty_below(paths: Sequence[str]) -> set[str]:
    roots = filter(None, set(map(checkout_of, paths)))
    dirty = (f"{root}/{name}" for root in roots for name in git.dirty_paths(root) or ())
    folders = tuple(f"{path}/" for path in paths)
    return {path for path in dirty if f"{path}/".startswith(folders)}


def _own_changes(session: Session, dirty: set[str]) -> Iterator[str]:
    log = SnapshotLog.find(session.paths.anchor, session.paths.session_id)
    if dirty and session.policy.snapshots and log and log.is_private:
        files = (file for file in Account(session).touched() if file.path in dirty)
        yield from (file.path for file in files if is_all_its_own(file))


def is_all_its_own(file: FileChange) -> bool:
    """Tells whether every uncommitted change that the file has now is the session's."""

    if file.holds_others_work or file.after.unkept:
        return False
    is_file = os.path.islink(file.path) or os.path.isfile(file.path)
    data = content_of(file.path) if is_file else None
    return file.after.blob == ("" if data is None else name_of(data))


def _others_edits(session: Session, dirty: set[str]) -> list[str]:
    others = neighbours(session) if dirty else ()
    return sorted({f.path for other in others for f in Account(other.session).files()} & dirty)


def _unsaved_checkouts(session: Session, trees: Iterable[str]) -> Iterator[str]:
    """Finds nested checkouts with unsaved work, since no snapshot holds a repository's commits."""
    inside = (tree for tree in trees if tree.startswith(f"{session.checkout}/"))
    for tree in inside:
        for searched, (folder, folders, files) in enumerate(os.walk(tree)):
            if searched > _MOST_FOLDERS or os.path.islink(tree):
                break
            if ".git" in (*folders, *files) and _has_unsaved_work(folder):
                yield folder
            folders[:] = [name for name in folders if name not in (".git", "node_modules")]


def _has_unsaved_work(folder: str) -> bool:
    """Tells whether it has changed or new files, or commits that only it holds."""
    if checkout_of(folder) != folder:
        return False
    if any(map(is_work, git.dirty_paths(folder) or ())):
        return True
    if os.path.isdir(f"{folder}/.git"):
        only_here = ("--all", "--not", "--remotes", "--tags")
    elif main_checkout(folder) != folder:  # a worktree, whose branches stay
        only_here = ("HEAD", "--not", "--remotes", "--branches")
    else:  # a submodule, whose commits stay
        return False
    return bool(git.ask_git(folder, "rev-list", "-1", *only_here))


# Which session `cl diff` and `cl undo` mean when none is named.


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
