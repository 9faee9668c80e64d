"""Starting a run's program inside the sandbox, or refusing to start it at all."""

from __future__ import annotations

import atexit
import contextlib
import dataclasses
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence

from context_lifecycle.config.exports import session_variables
from context_lifecycle.errors import Refused
from context_lifecycle.guard.facts import Scope
from context_lifecycle.hosts.command_line import CommandLine
from context_lifecycle.hosts.launching import Invocation
from context_lifecycle.hosts.registry import back_end_for, host_for
from context_lifecycle.io.files import remove, write_state
from context_lifecycle.io.git import ask_git
from context_lifecycle.sandbox import entrance
from context_lifecycle.sandbox.building import build, remove_placeholders
from context_lifecycle.sandbox.credentials import approved_passes, withheld
from context_lifecycle.sandbox.fence_files import FenceFiles
from context_lifecycle.sandbox.relay_server import serving
from context_lifecycle.session.state import Session
from context_lifecycle.text import one_line


def why_unavailable(runtime: str) -> Refused | None:
    """Why this host, or with no name a plain process, cannot be sandboxed on this machine."""
    if not back_end_for(runtime):
        return Refused(
            f"`cl` has no sandbox for {host_for(runtime).title}.",
            "run it without one, or use another client.",
        )
    return entrance.why_unavailable()


def check(command: CommandLine) -> None:
    """Raise Refused unless the command can run inside a sandbox. Nothing is changed."""
    if problem := why_unavailable(command.runtime):
        raise problem
    back_end = back_end_for(command.runtime)
    assert back_end
    back_end.check(command)


def remarks(
    scope: Scope, anchor: str, env: Mapping[str, str], *, typed: Sequence[str] = ()
) -> list[str]:
    """Says at the start what a sandboxed run goes without. `typed` passes count as approved."""
    variables, paths = approved_passes([scope], anchor)
    variables |= {*typed} & {*scope.pass_env}
    paths |= {*typed} & {*scope.pass_path}
    unapproved = [
        name for name in (*scope.pass_env, *scope.pass_path) if name not in variables | paths
    ]
    kept = ", ".join(withheld(env, variables, paths).names)
    signs = ask_git(anchor, "config", "--type=bool", "commit.gpgSign") == "true"
    said = (
        kept and f"The sandbox withholds {kept}. --pass-env or --pass-path gives one back.",
        unapproved and f"A file here passes {', '.join(unapproved)}; that needs `cl trust` first.",
        scope.no_network and "Commands in the sandbox have no network.",
        signs and "Commits in the sandbox are not signed, since it has no key.",
        sys.platform == "darwin" and "The sandbox uses Seatbelt here, which is untested.",
    )
    return [one_line(text, 4_000) for text in said if isinstance(text, str) and text]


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
    added = dict(fence.variables)
    if back_end.shim:
        added |= confined.env.items() - invocation.env.items()
    files = FenceFiles(paths.sandbox)
    with contextlib.ExitStack() as stack:
        if back_end.shim:
            entrance.put_shim(files, back_end.shim)
            stack.enter_context(entrance.held_open(files, fence.has_network))
        if broken := entrance.why_unproved(["/bin/sh", files.entrance], files.folder):
            raise broken
        shim = fence.shim_file if back_end.shim else ""
        write_state(files.client, {"variables": added, "shim": shim})
        stack.callback(remove, files.client)
        stack.enter_context(serving(paths, invocation.env))
        yield confined
    for file in filter(os.path.lexists, (f"{root}/.git/commondir" for root in fence.checkouts)):
        tell(
            f"{file} makes Git read another config. Unless it is yours, delete it before using Git."
        )
