"""Starting a program in this terminal, and ending it with everything that it started."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import IO, NamedTuple

import psutil

TERM_SECONDS = 3.0  # between TERM and KILL; Codex gives its last hook as long
_KILL_SECONDS = 3.0
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_HELD = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_ALSO_HELD = (signal.SIGUSR1, signal.SIGUSR2, signal.SIGCHLD)


class Received(NamedTuple):
    number: signal.Signals
    from_terminal: bool  # so the whole process group has had it already

    @property
    def asks_to_stop(self) -> bool:
        return self.number in _HELD


def _prctl(option: int, value: int) -> bool:
    return sys.platform == "linux" and not ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def _held() -> set[signal.Signals]:
    """What is ignored, as under `nohup`, stays ignored."""
    return {n for n in (*_HELD, *_ALSO_HELD) if signal.getsignal(n) != signal.SIG_IGN}


def hold_signals() -> None:
    """From here on a signal waits for `next_signal`, so that none can interrupt a checkpoint."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # ignoring it would discard exit codes
    signal.pthread_sigmask(signal.SIG_BLOCK, _held())


def next_signal(seconds: float) -> Received | None:
    """Wait that long at most; a child's exit ends the wait too."""
    if sys.platform == "linux":
        info = signal.sigtimedwait(_held(), seconds)
        number, from_terminal = (info.si_signo, info.si_code > 0) if info else (0, False)
    else:
        time.sleep(seconds)
        pending = signal.sigpending() & _held()
        number, from_terminal = signal.sigwait(pending) if pending else 0, os.isatty(0)
    if number in (0, signal.SIGCHLD):
        return None
    is_a_key = number in (signal.SIGINT, signal.SIGQUIT)
    return Received(signal.Signals(number), from_terminal and is_a_key)


def pending_stop() -> signal.Signals | None:
    """A request to stop that came while no program was running to receive it."""
    return next(iter(signal.sigpending() & set(_HELD)), None)


def _in_the_child() -> None:
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _held())
    _prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)  # it must not outlive a `kill -9` of its keeper


class ProcessTree:
    """The program stays in our process group, so the terminal and job control work as usual."""

    def __init__(
        self, argv: Sequence[str], env: Mapping[str, str], stdin: IO[bytes] | None = None
    ) -> None:
        # Linux hands us the orphans, so a daemon stays our descendant. Elsewhere we keep watch.
        self._adopts = _prctl(_PR_SET_CHILD_SUBREAPER, 1)
        self._strangers = set(psutil.Process().children(recursive=True))  # left by an `exec`
        self._seen: set[psutil.Process] = set()
        self._child = subprocess.Popen(
            argv, env=env, stdin=stdin, close_fds=False, preexec_fn=_in_the_child
        )

    def poll(self) -> int | None:
        """The program's exit code as a shell gives it, once it has one."""
        with contextlib.suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._child.pid:
                    self._child.returncode = os.waitstatus_to_exitcode(ended[1])
        if not self._adopts:
            self._seen = set(self._living())
        code = self._child.returncode
        return code if code is None or code >= 0 else 128 - code

    def _living(self) -> list[psutil.Process]:
        """Parents first: a script that saw its command die would start the next one."""
        depths = {}
        for process in _with_descendants({*psutil.Process().children(), *self._seen}):
            with contextlib.suppress(psutil.Error):
                line = [process, *process.parents()]
                is_ours = self._strangers.isdisjoint(line)
                if is_ours and process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    depths[process] = len(line)
        return sorted(depths, key=depths.__getitem__)

    def relay(self, number: signal.Signals) -> None:
        """A shell sits out an interrupt until its command ends, so that one goes to the group."""
        for process in self._living():
            with contextlib.suppress(ProcessLookupError):
                in_group = number == signal.SIGINT and os.getpgid(process.pid) == os.getpgrp()
                if in_group or process.pid == self._child.pid:
                    _send([process], number)

    def end(self) -> tuple[int, list[int]]:
        """TERM, then KILL. Returns how many were running, and the ids of any that still are."""
        running = self._living()
        _send(running, signal.SIGTERM)
        _send(running, signal.SIGCONT)
        left, kill_at = running, time.monotonic() + TERM_SECONDS
        while left and time.monotonic() < kill_at + _KILL_SECONDS:
            if time.monotonic() >= kill_at:
                _send(left, signal.SIGKILL)
            time.sleep(0.03)
            left = self._living()
        self.poll()
        return len(running), [process.pid for process in left]


def _with_descendants(roots: set[psutil.Process]) -> set[psutil.Process]:
    found = set(roots)
    for root in roots:
        with contextlib.suppress(psutil.Error):
            found.update(root.children(recursive=True))
    return found


def _send(processes: Iterable[psutil.Process], number: signal.Signals) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):  # psutil refuses an id that has been reused
            process.send_signal(number)
