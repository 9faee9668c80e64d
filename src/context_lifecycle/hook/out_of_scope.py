"""What an opaque program changed out of scope, found once it has run."""

from __future__ import annotations

import os
import time

from context_lifecycle.changes import account
from context_lifecycle.guard.verdict import WARNING_PREFIX
from context_lifecycle.io.files import read_state, write_state
from context_lifecycle.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.session.state import Session

# Where Git is slower than this, it is asked at most once in so many times its own duration.
_UNNOTICED_SECONDS = 0.5
_REST_FACTOR = 10
_NAMED_FILES = 10


def report_strays(session: Session, *, now_or_never: bool = False) -> list[str]:
    """Each file is reported once. Nothing is reverted."""
    file, started = session.paths.strays, time.time()
    state = read_state(file)
    if not now_or_never and state.get("checked_at", 0) <= started < state.get("rests_until", 0):
        _set_owed(session, True)
        return []
    strays = account.out_of_scope(session)
    took = time.time() - started
    rest = took * _REST_FACTOR if took > _UNNOTICED_SECONDS else 0
    told = set(state.get("strays", ()))
    names = [os.path.relpath(path, session.checkout) for path in strays if path not in told]
    write_state(file, {"strays": strays, "checked_at": started, "rests_until": started + rest})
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


def _set_owed(session: Session, owed: bool) -> None:
    if session.totals.owes_git_check != owed:
        with session:
            session.record("bookkeeping", session.totals.replace(owes_git_check=owed))
