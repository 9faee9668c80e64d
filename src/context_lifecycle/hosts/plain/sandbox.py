"""The sandbox for a program with no hooks: all of it runs inside."""

from __future__ import annotations

import signal
import sys

from context_lifecycle.hosts.command_line import CommandLine
from context_lifecycle.hosts.fence import BackEnd, Fence
from context_lifecycle.hosts.launching import Invocation

_MEANT_FOR_THE_PROGRAM = ("HUP", "INT", "QUIT", "TERM", "USR1", "USR2")
_RESTORE_SIGNALS = """\
import os, signal, sys
for name in sys.argv[1].split(): signal.signal(signal.Signals["SIG" + name], signal.SIG_DFL)
try: os.execvp(sys.argv[2], sys.argv[2:])
except OSError as error: print(f"cl: {sys.argv[2]}: {error.strerror}.", file=sys.stderr)
sys.exit(125)"""


class PlainSandbox(BackEnd):
    def confine(self, command: CommandLine, fence: Fence) -> Invocation:
        """bubblewrap stays as the program's parent, and must sit out a Ctrl-C that it handles."""
        heeded = " ".join(
            name
            for name in _MEANT_FOR_THE_PROGRAM
            if signal.getsignal(signal.Signals[f"SIG{name}"]) != signal.SIG_IGN
        )
        outside = ["/bin/sh", "-c", f'trap "" {heeded}; exec "$@"', "sh", *fence.wrapper]
        inside = [sys.executable, "-I", "-S", "-c", _RESTORE_SIGNALS, f"{heeded} PIPE XFSZ"]
        argv = [*outside, *inside, *command.head, *command.args]
        kept = {name: value for name, value in command.env.items() if name not in fence.withheld}
        return Invocation(argv, {**kept, **fence.variables, **fence.inner_variables})


BACK_END = PlainSandbox()
