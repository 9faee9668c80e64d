"""What a run prints, a night's log of it, and how a night outlives its terminal."""

from __future__ import annotations

import contextlib
import logging
import logging.handlers
import os
import signal
import sys
from collections.abc import Callable

from context_lifecycle.io.process_tree import PR_SET_PDEATHSIG, prctl
from context_lifecycle.io.signals import release_signals
from context_lifecycle.secrets import redact
from context_lifecycle.text import inert
from context_lifecycle.views.live import Screen

_LOG = logging.Logger("night")
_LOG.addHandler(logging.NullHandler())
_LOG_BYTES = 20_000_000
_LONGEST_LINE_BYTES = 1 << 16
_AGENT_STARTED = "\0"  # `inert` keeps it out of every message


def tell(text: str) -> None:
    line = inert(f"cl: {text}")
    _LOG.info(redact(line))
    try:
        print(line, file=sys.stderr)
    except OSError:  # a closed terminal must not cost the checkpoint
        _silence(2)


def keep_log(path: str) -> None:
    """Adds to that file all that the run prints from now on."""
    logging.raiseExceptions = False  # a full disk is reported where it stops the work
    log = logging.handlers.RotatingFileHandler(path, "a", _LOG_BYTES, 1, "utf-8", errors="replace")
    _LOG.addHandler(log)


def _silence(*descriptors: int) -> None:
    with open(os.devnull, "r+b") as nothing:
        for descriptor in descriptors:
            os.dup2(nothing.fileno(), descriptor)


class Output(Screen):
    """Shows a program's output, and logs it by whole lines, so that no secret is split."""

    def __init__(self, *, is_live: bool, outlives_readers: bool) -> None:
        super().__init__(is_live=is_live)
        self._outlives_readers, self._unlogged = outlives_readers, b""

    def write(self, descriptor: int, data: bytes) -> None:
        lines, found, rest = (self._unlogged + data).rpartition(b"\n")
        self._unlogged = rest[:_LONGEST_LINE_BYTES]
        if found:
            _LOG.info(inert(redact(lines.decode(errors="replace"))))
        with contextlib.suppress(*[OSError] * self._outlives_readers):
            super().write(descriptor, data)


def leave_terminal(*, detach: bool, farewell: str) -> Callable[[], None]:
    """Goes on in a child process that no hang-up reaches. This process stays to relay Ctrl-C.

    Returns a function to call once the agent has started: with `detach`, this process then exits.
    """
    try:
        sys.stdout.flush()
    except OSError:  # its reader has gone already
        _silence(1)
    reading, writing = os.pipe()
    if child := os.fork():
        os.close(writing)
        sys.exit(_stand_by(child, reading))
    os.close(reading)
    os.setsid()
    prctl(PR_SET_PDEATHSIG, signal.SIGKILL)  # `kill -9` of the command ends the night too
    _silence(*((0, 1, 2) if detach else (0,)))
    if not detach:
        os.close(writing)
        return lambda: None
    messages = logging.StreamHandler(os.fdopen(writing, "w", errors="replace"))
    _LOG.addHandler(messages)

    def let_go() -> None:
        if messages in _LOG.handlers:
            prctl(PR_SET_PDEATHSIG, 0)
            _LOG.removeHandler(messages)
            with contextlib.suppress(OSError), messages.stream:
                messages.stream.write(f"cl: {farewell}\n{_AGENT_STARTED}")

    return let_go


def leave_list() -> None:
    """Makes a child of a task list print only to its own log, and end if the list is killed."""
    prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    sys.stdout, sys.stderr = (
        sys.__stdout__,
        sys.__stderr__,
    )  # the list's live view has replaced them
    _silence(1, 2)
    for handler in _LOG.handlers[1:]:
        _LOG.removeHandler(handler)
        if isinstance(handler, logging.StreamHandler):
            handler.stream.close()
    release_signals()


def _stand_by(child: int, messages: int) -> int:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGQUIT):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda received, _: os.kill(child, received))
    with open(messages) as lines:
        for line in lines:
            if line == _AGENT_STARTED:
                return 0
            with contextlib.suppress(OSError):
                os.write(2, line.encode())
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return code if code >= 0 else 128 - code
