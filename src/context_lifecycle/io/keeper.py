"""The process between `cl` and a program that it runs. If `cl` is killed, it ends the program.

It reads one JSON line, the order, from the socket whose descriptor is its argument. It answers with
a line that has the program's id (or minus the errno), and later with one that has its exit code.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import sys
import time

from context_lifecycle.io.process_tree import PR_SET_PDEATHSIG, Descendants, end_all, prctl
from context_lifecycle.io.signals import hold_signals, next_signal, release_signals

_POLL_SECONDS = 0.2
_PULSE_SECONDS = 5.0  # covers the time that ending a program takes


def _in_the_program() -> None:
    release_signals()
    prctl(PR_SET_PDEATHSIG, signal.SIGTERM)


def _answer(channel: int, number: int) -> None:
    with contextlib.suppress(OSError):  # `cl` has died, which the next look will show
        os.write(channel, b"%d\n" % number)


def _stamp(pulse: str, seconds_ahead: float) -> None:
    """The path's time says until when the program may have run, however all this is ended."""
    with contextlib.suppress(OSError):  # there is no such path
        os.utime(pulse, (time.time() + seconds_ahead,) * 2)


def keep(channel: int) -> None:
    hold_signals()
    os.set_inheritable(channel, False)
    with open(channel, closefd=False) as stream:
        order = json.loads(stream.readline())
    owner, pulse = order.pop("owner"), order.pop("pulse")
    descendants = Descendants(order.pop("mark"))
    order["env"] |= descendants.hand_down()
    try:
        program = subprocess.Popen(**order, close_fds=False, preexec_fn=_in_the_program)
    except OSError as error:
        _answer(channel, -(error.errno or 1))
        return
    _answer(channel, program.pid)
    while os.getppid() == owner:
        _stamp(pulse, _PULSE_SECONDS)
        try:
            ended, status = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return
        if ended == program.pid:
            _answer(channel, os.waitstatus_to_exitcode(status))
            os.kill(owner, signal.SIGCHLD)
        elif not ended and (received := next_signal(_POLL_SECONDS)):
            os.kill(owner, received.number)  # a program's parent stands for `cl`
    end_all(descendants.living)
    descendants.forget()
    _stamp(pulse, 0)


if __name__ == "__main__":
    keep(int(sys.argv[1]))
