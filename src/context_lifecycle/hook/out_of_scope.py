"""What an opaque program changed out of scope, found once it has run."""

from __future__ import annotations

import os
import time
import zlib

from context_lifecycle.changes.writes import is_work
from context_lifecycle.guard.verdict import WARNING_PREFIX
from context_lifecycle.io.files import list_names, read_state, write_state
from context_lifecycle.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Sequence
    from typing import Any

    from context_lifecycle.session.state import Session

# Where Git is slower than this, it is asked at most once in so many times its own duration.
_UNNOTICED_SECONDS = 0.5
_REST_FACTOR = 10
_NAMED_FILES = 10
_MOST_STAMPED = 5_000  # files; beyond that Git is the quicker


def report_strays(session: Session, *, now_or_never: bool = False) -> list[str]:
    """Each file is reported once. Nothing is reverted."""
    file, started = session.paths.strays, time.time()
    state = read_state(file)
    if not now_or_never and state.get("checked_at", 0) <= started < state.get("rests_until", 0):
        _set_owed(session, True)
        return []
    watched = state.get("watched")
    stamp = _stamp(session, **watched) if watched else None
    if stamp is not None and stamp == state.get("stamp"):
        _set_owed(session, False)
        return []
    strays, watched = _look(session)
    took = time.time() - started
    rest = took * _REST_FACTOR if took > _UNNOTICED_SECONDS else 0
    told = set(state.get("strays", ()))
    names = [os.path.relpath(path, session.checkout) for path in strays if path not in told]
    times = {"checked_at": started, "rests_until": started + rest}
    write_state(file, {"strays": strays, "watched": watched, "stamp": stamp, **times})
    _set_owed(session, False)
    if not names:
        return []
    more = f" and {len(names) - _NAMED_FILES} more" if names[_NAMED_FILES:] else ""
    listed = one_line(", ".join(names[:_NAMED_FILES]), 1_000) + more
    with session:
        session.record("out_of_scope", text=listed)
    return [
        f"{WARNING_PREFIX}These files changed outside this lease's scope: {listed}. Nothing was "
        "reverted, and the checkpoint will record it. If a command of yours did that, do not run "
        "it again, and tell the user. [changed-out-of-scope]"
    ]


def _look(session: Session) -> tuple[list[str], dict[str, Any] | None]:
    """Takes a snapshot. Returns the strays and, if it is known, where more could appear."""
    from context_lifecycle.changes.account import Account
    from context_lifecycle.guard.safety.scope import open_folders

    account = Account(session, own_only=True)
    state = account.logs[-1].state() if account.logs and not account.problems else None
    if not state or not state.scans or any(s.head and not s.listing for s in state.scans.values()):
        return account.out_of_scope(), None  # a checkout with no listing is a large one
    scans = state.scans.values()
    skipped = [
        f"{one.root}/{name[:-1]}" for one in scans for name in one.ignored if name[-1] == "/"
    ]
    skipped += open_folders([holder.terms.scope for holder in session.holders], session.places())
    return account.out_of_scope(), {"roots": sorted(state.scans), "skipped": sorted(skipped)}


def _stamp(session: Session, roots: Sequence[str], skipped: Collection[str]) -> int | None:
    """Sums up the files that could be strays. While it stays the same, no snapshot is needed.

    It also changes with the scope, and when a call reaches another checkout.
    """
    seen: list[object] = [[one.terms.scope for one in session.holders], roots, skipped]
    seen.append(list_names(session.paths.covered))
    skipped = set(skipped)
    folders = [root for root in roots if root not in skipped]
    try:
        for folder in folders:
            for entry in os.scandir(folder):
                if entry.path in skipped or entry.name == ".git":
                    continue
                if not entry.is_dir(follow_symlinks=False):
                    found = entry.stat(follow_symlinks=False)
                    seen.append((entry.path, found.st_ctime_ns, found.st_mtime_ns, found.st_size))
                elif is_work(f"{entry.path.removeprefix(session.checkout)}/"):
                    folders.append(entry.path)
            if len(seen) > _MOST_STAMPED:
                return None
    except OSError:
        return None
    return zlib.crc32(ascii(seen).encode())


def _set_owed(session: Session, owed: bool) -> None:
    if session.totals.owes_git_check != owed:
        with session:
            session.record("bookkeeping", session.totals.replace(owes_git_check=owed))
