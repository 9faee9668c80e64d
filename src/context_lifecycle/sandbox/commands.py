"""Running a check, a gate, a validation or Git's hooks inside the plan: each runs agents' code."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Sequence

from context_lifecycle.hosts.registry import back_end_for, records
from context_lifecycle.sandbox import bubblewrap
from context_lifecycle.sandbox.calls import keep_current
from context_lifecycle.sandbox.fence_files import FenceFiles
from context_lifecycle.session.state import Session


def confined_argv(session: Session, argv: Sequence[str], cwd: str) -> list[str]:
    """Unchanged for a session that has no sandbox. Raises Refused if its sandbox cannot run."""
    if not session.is_sandboxed:
        return list(argv)
    if unavailable := bubblewrap.why_unavailable():
        if sys.platform != "linux" and (wrapper := _clients_wrapper(session, cwd)):
            return [*wrapper, *argv]
        raise unavailable
    keep_current(session, cwd)
    return [*bubblewrap.wrapper(FenceFiles(session.paths.sandbox).arguments), "--", *argv]


def confined(session: Session, command: str, cwd: str) -> str:
    """The same for a shell command."""
    if not session.is_sandboxed:
        return command
    return "exec " + shlex.join(confined_argv(session, ["/bin/sh", "-c", command], cwd))


def _clients_wrapper(session: Session, cwd: str) -> list[str]:
    """Where there is no bubblewrap, an installed client may lend its own sandbox."""
    from context_lifecycle.sandbox.building import build

    fence = build(session, cwd)
    back_ends = filter(None, (back_end_for(host.name) for host in records()))
    return next(filter(None, (one.wrapper(fence, os.environ) for one in back_ends)), [])
