"""Starting a run's program inside the sandbox, or refusing to start it at all."""

from __future__ import annotations

import atexit
import contextlib
import dataclasses
import os
import sys
from collections.abc import Callable, Iterator

from context_lifecycle.config.exports import session_variables
from context_lifecycle.errors import Refused
from context_lifecycle.hosts.command_line import CommandLine
from context_lifecycle.hosts.launching import Invocation
from context_lifecycle.hosts.registry import back_end_for, record
from context_lifecycle.io.files import remove, write_state
from context_lifecycle.sandbox import bubblewrap
from context_lifecycle.sandbox.bubblewrap import held_open
from context_lifecycle.sandbox.building import build, remove_placeholders
from context_lifecycle.sandbox.fence_files import FenceFiles
from context_lifecycle.sandbox.relay_server import serving
from context_lifecycle.session.state import Session


def why_unavailable(runtime: str) -> Refused | None:
    """Why this host, or with no name a plain process, cannot be sandboxed on this machine."""
    if not (back_end := back_end_for(runtime)):
        return Refused(
            f"`cl` has no sandbox for {record(runtime).title}.",
            "drop --sandbox, and use the client's own sandbox if it has one.",
        )
    # On Linux the checks and validations need bubblewrap, whatever the host does.
    can_do_without = sys.platform == "darwin" and not back_end.needs_bubblewrap
    return None if can_do_without else bubblewrap.why_unavailable()


def check(command: CommandLine) -> None:
    """Raise Refused unless the command can run inside a sandbox. Nothing is changed."""
    if problem := why_unavailable(command.runtime):
        raise problem
    back_end = back_end_for(command.runtime)
    assert back_end
    back_end.check(command)


@contextlib.contextmanager
def fenced(
    command: CommandLine, session: Session, invocation: Invocation, tell: Callable[[str], None]
) -> Iterator[Invocation]:
    """What to start instead, within the block. Without a sandbox it is the same invocation."""
    if not session.is_sandboxed:
        yield invocation
        return
    check(command)
    back_end, paths = back_end_for(command.runtime), session.paths
    assert back_end
    fence = build(session, os.getcwd(), afresh=True)
    atexit.register(remove_placeholders, paths)  # a gate may yet need them after this launch
    fence = fence.replace(variables={**fence.variables, **session_variables(paths)}, tell=tell)
    args = invocation.argv[len(command.head) :]
    confined = back_end.confine(dataclasses.replace(command, args=args, env=invocation.env), fence)
    added = {**fence.variables, **dict(confined.env.items() - invocation.env.items())}
    files = FenceFiles(paths.sandbox)
    with contextlib.ExitStack() as stack:
        write_state(files.client, {"variables": added, "follows": back_end.follows_the_plan})
        stack.callback(remove, files.client)
        if back_end.follows_the_plan:
            stack.enter_context(held_open(files))
        stack.enter_context(serving(paths, invocation.env))
        yield confined
    for file in filter(os.path.lexists, (f"{root}/.git/commondir" for root in fence.checkouts)):
        tell(
            f"{file} makes Git read another config. Unless it is yours, delete it before using Git."
        )
