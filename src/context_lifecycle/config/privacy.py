"""`share: deliberate`: a conversation stays out of Git until someone means to keep it."""

from __future__ import annotations

import os

from context_lifecycle.io.files import remove, write_atomic

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.config.paths import SessionPaths

_IGNORE_ALL = "# Nobody started a lease for this conversation or checkpointed it.\n*\n"


def before_saving(paths: SessionPaths, setting: str, *, is_deliberate: bool) -> None:
    """Call it before a session's folder is made. The mark moves with that when it is archived."""
    if is_deliberate:
        share(paths)
    elif setting == "deliberate" and is_private(paths) and not os.path.isdir(paths.root):
        write_atomic(paths.private_mark, _IGNORE_ALL)


def share(paths: SessionPaths) -> None:
    remove(paths.private_mark)


def is_private(paths: SessionPaths) -> bool:
    """Whether Git has never been shown the session."""
    if os.path.exists(paths.private_mark):
        return True
    return not any(map(os.path.exists, (paths.root, paths.was_durable, paths.kept("handoff"))))
