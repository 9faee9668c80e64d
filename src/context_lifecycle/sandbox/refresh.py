"""Keeping a session's plan in step with the disk. The hook loads this before each command."""

from __future__ import annotations

from context_lifecycle.io.files import read_state
from context_lifecycle.sandbox.fence_files import FenceFiles, held_mounts, stamp

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.journal.session import Session


def keep_current(session: Session, cwd: str) -> None:
    """Make the plan again if it no longer fits the disk, or `cwd` is in a new worktree."""
    files = FenceFiles(session.paths.sandbox)
    held, saved = read_state(files.held), read_state(files.stamp)
    if held and held["mounts"] != held_mounts(held["pid"]):
        from context_lifecycle.sandbox.holding import let_go

        let_go(files)
    is_known = session.places(cwd).checkout in saved.get("checkouts", ())
    if not is_known or saved["stamp"] != stamp(session, saved["watched"]):
        from context_lifecycle.sandbox.building import build

        build(session, cwd)
