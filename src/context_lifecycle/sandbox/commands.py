"""Running a check, a gate, a validation or Git's hooks inside the plan: each runs agents' code."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal

from context_lifecycle.config.paths import context_dir
from context_lifecycle.hosts.launching import Invocation
from context_lifecycle.io.checkouts import common_git_dir, main_checkout, source_of
from context_lifecycle.io.files import write_atomic
from context_lifecycle.sandbox import bubblewrap, entrance
from context_lifecycle.sandbox.calls import keep_current
from context_lifecycle.sandbox.credentials import withheld_from
from context_lifecycle.sandbox.fence_files import FenceFiles
from context_lifecycle.sandbox.plan import hiding
from context_lifecycle.session.state import Session
from context_lifecycle.text import is_under

if TYPE_CHECKING:
    from context_lifecycle.hosts.fence import Plan


def confined(
    session: Session,
    argv: Sequence[str],
    folder: str,
    env: Mapping[str, str],
    *,
    source: Literal["hidden", "visible"] = "hidden",
) -> Invocation:
    """Returns what to start in `folder` instead. Raises Refused if the sandbox cannot run.

    `source` is the person's checkout, when the session works in a copy of it. For a session that
    has no sandbox, nothing changes.
    """
    if not session.is_sandboxed:
        return Invocation(list(argv), dict(env))
    if unavailable := entrance.why_unavailable():
        raise unavailable
    built, files = keep_current(session, folder), FenceFiles(session.paths.sandbox)
    has_network, rules_file = built["has_network"], files.rules
    if source == "hidden" and (checkout := source_of(session.checkout)):
        plan, rules_file = _without_source(built["plan"], checkout, session), files.check_rules
        rules = entrance.kernel().rules(plan, has_network=has_network, stand_ins=built["stand_ins"])
        write_atomic(rules_file, rules, sync=False)
    names = sorted({*built["withheld"], *withheld_from(session, env).variables})
    kept = {name: value for name, value in env.items() if name not in names}
    prelude = entrance.environment_script(names, entrance.extended(kept, built["additions"]))
    return Invocation([*entrance.wrapper(rules_file, has_network, prelude), *argv], kept)


def confined_line(session: Session, command: str, folder: str) -> str:
    """Confines a shell command that inherits this process's environment."""
    if not session.is_sandboxed:
        return command
    inside = confined(session, ["/bin/sh", "-c", command], folder, os.environ)
    return f"exec {shlex.join(inside.argv)}"


def _without_source(plan: Plan, source: str, session: Session) -> Plan:
    """Hides it, so that a check that reads the person's files instead of the copy's fails."""
    home = os.path.realpath(os.path.expanduser("~"))
    theirs = dict.fromkeys((common_git_dir(source), source, main_checkout(source)))
    hidden = [path for path in theirs if not is_under(home, path)]  # their tools would go with it
    needed = (context_dir(session.paths.anchor), sys.prefix)
    writable = (path for path, access in plan.items() if access == "write")
    return hiding(plan, hidden, shown=[*map(os.path.realpath, needed), *writable])


def in_overlay(
    checkout: str, argv: Sequence[str], folder: str, env: Mapping[str, str], *, network: bool
) -> Invocation | None:
    """Runs a command as the person would, and drops what it writes in the checkout and the home.

    Returns None where no overlay can be made: on a Mac, and with a bubblewrap before 0.11.
    """
    if entrance.kernel() is not bubblewrap or bubblewrap.why_missing():
        return None
    temps = ("/tmp", "/var/tmp", tempfile.gettempdir(), env.get("TMPDIR", ""))
    repository = [checkout, common_git_dir(checkout)]
    # A home that has other file systems mounted in it takes no overlay, and stays read-only.
    for dropped in ([*repository, env.get("HOME", "")], repository):
        is_dropped = dict.fromkeys(_folders(temps), False) | dict.fromkeys(_folders(dropped), True)
        words = bubblewrap.overlaid(is_dropped, has_network=network)
        probe = [*words, "/bin/sh", "-c", ":"]
        if not subprocess.run(probe, stdin=subprocess.DEVNULL, capture_output=True).returncode:
            return Invocation([*words, *argv], {**env, "PWD": folder})
    return None


def _folders(paths: Sequence[str]) -> list[str]:
    return [os.path.realpath(path) for path in paths if os.path.isdir(path)]
