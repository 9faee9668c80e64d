"""Starting a program so that a lease binds it."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from dataclasses import dataclass

from context_lifecycle.errors import Refused
from context_lifecycle.hosts.command_line import CommandLine, refuse_flags
from context_lifecycle.hosts.diagnosis import fix_for
from context_lifecycle.hosts.installer import installer_for
from context_lifecycle.hosts.registry import part, record
from context_lifecycle.hosts.wiring import require_runnable_hook

_TURNS_OFF = "turns hooks off, so no lease would bind it"
_MOVES_AWAY = "moves the work to a process that this lease cannot reach"
_CONTINUES = "keeps the old context, and each cycle needs a fresh one"


@dataclass(frozen=True)
class Invocation:
    argv: list[str]
    env: dict[str, str]  # all of it


class Launcher:
    """Making one checks the command, and raises if the hooks would not run.

    This one starts a program as it is. Each host's `launch.py` has a subclass, as LAUNCHER.
    """

    def __init__(self, command: CommandLine, anchor: str, cwd: str = ".") -> None:
        self.command, self.anchor, self.cwd = command, anchor, cwd
        host = record(command.runtime)
        refuse_flags(command, dict.fromkeys(host.hooks_off_flags, _TURNS_OFF))
        refuse_flags(command, dict.fromkeys(host.remote_flags, _MOVES_AWAY))

    def refuse_dead_hooks(self) -> None:
        """For a host that runs the installed hooks beside ours, and denies if one cannot start."""
        for runtime in (self.command.runtime, *record(self.command.runtime).runs_hooks_of):
            for gate in part(runtime, "doctor").gates(self.anchor):
                if not shutil.which(gate.program):
                    names = f"{gate.file} names {gate.program}, which is missing"
                    fix = fix_for(installer_for(runtime), gate.file, self.anchor)
                    raise Refused(f"Every call would be denied: {names}.", fix)

    def invocation(self, folder: str, variables: Mapping[str, str]) -> Invocation:
        """`folder` is the session's own, to write in; `variables` name the session."""
        argv = [*self.command.head, *self.command.args]
        return Invocation(argv, {**self.command.env, **variables})


def launcher_for(command: CommandLine, anchor: str, cwd: str, *, loops: bool = False) -> Launcher:
    if not command.runtime:
        return Launcher(command, anchor, cwd)
    if loops:
        refuse_flags(command, dict.fromkeys(record(command.runtime).continuing_flags, _CONTINUES))
    require_runnable_hook()
    launcher: Launcher = part(command.runtime, "launch").LAUNCHER(command, anchor, cwd)
    return launcher
