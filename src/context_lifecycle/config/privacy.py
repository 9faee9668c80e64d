"""`share: deliberate`: a conversation stays out of Git until someone means to keep it."""

from __future__ import annotations

import os

from context_lifecycle.io.files import write_atomic

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.config.paths import SessionPaths

_IGNORE_ALL = "# Nobody started a lease for this conversation or checkpointed it.\n*\n"


def hide_from_git(paths: SessionPaths) -> None:
    """Marks a new session's folder as ignored. The mark moves with it when it is archived."""
    if is_private(paths) and not os.path.isdir(paths.root):
        write_atomic(paths.private_mark, _IGNORE_ALL)


def is_private(paths: SessionPaths) -> bool:
    """Tells whether Git has never been shown the session."""
    if os.path.exists(paths.private_mark):
        return True
    return not any(map(os.path.exists, (paths.root, paths.was_durable, paths.kept("handoff"))))
