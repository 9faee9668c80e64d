"""Starts a program in this terminal, passes its output on, and ends all that it has started."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import termios
import threading
import time
import tty
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import IO, NamedTuple, Self

import psutil

from context_lifecycle.io.signals import pending_stop

TERM_SECONDS = 3.0  # between TERM and KILL; a client gives its last hook as long
_KILL_SECONDS = 3.0
PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36

_KEPT_BYTES = 16_000
_DRAIN_SECONDS = 5.0


def prctl(option: int, value: int) -> bool:
    return sys.platform == "linux" and not ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


class Descendants:
    """Finds the processes that are started after this object is made.

    Linux hands us the orphans, so a daemon stays our descendant. Elsewhere an orphan is known by a
    mark that it inherits twice: as a variable and as an open file. Few programs drop both.
    """

    def __init__(self, mark: str = "") -> None:
        """`mark` is that of another process's object, for the same descendants."""
        self._strangers = set(psutil.Process().children(recursive=True))
        if not prctl(_PR_SET_CHILD_SUBREAPER, 1) and not mark:
            descriptor, mark = tempfile.mkstemp(prefix="cl-started-")
            os.close(descriptor)
        self.mark = mark and os.path.realpath(mark)
        self._variable = f"CL_STARTED_{zlib.crc32(os.fsencode(self.mark)):08X}"

    def hand_down(self) -> dict[str, str]:
        """Opens the mark for the next child, and returns what its environment has to gain."""
        if not self.mark:
            return {}
        os.set_inheritable(os.open(self.mark, os.O_RDONLY), True)
        return {self._variable: "1"}

    def forget(self) -> None:
        """Removes the mark, once all have ended."""
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self.mark)

    def _marked(self) -> Iterator[psutil.Process]:
        own = psutil.Process()
        for process in psutil.process_iter() if self.mark else ():
            with contextlib.suppress(psutil.Error, OSError):
                if process == own or process.create_time() < own.create_time():
                    continue
                if self._variable in process.environ() or any(
                    file.path == self.mark for file in process.open_files()
                ):
                    yield process

    def living(self) -> list[psutil.Process]:
        """Parents first: a script that saw its command die would start the next one."""
        depths = {}
        for process in _with_descendants({*psutil.Process().children(), *self._marked()}):
            with contextlib.suppress(psutil.Error):
                line = [process, *process.parents()]
                is_ours = self._strangers.isdisjoint(line)
                if is_ours and process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    depths[process] = len(line)
        return sorted(depths, key=depths.__getitem__)


def end_all(find: Callable[[], list[psutil.Process]]) -> tuple[int, list[int]]:
    """Sends TERM, then KILL. Returns how many were running, and the ids of any that still are."""
    running = find()
    send(running, signal.SIGTERM)
    send(running, signal.SIGCONT)
    left, kill_at = running, time.monotonic() + TERM_SECONDS
    while left and time.monotonic() < kill_at + _KILL_SECONDS:
        if time.monotonic() >= kill_at:
            send(left, signal.SIGKILL)
        time.sleep(0.03)
        left = find()
    return len(running), [process.pid for process in left]


def send(processes: Iterable[psutil.Process], number: signal.Signals) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):  # psutil refuses an id that has been reused
            process.send_signal(number)


def _with_descendants(roots: set[psutil.Process]) -> set[psutil.Process]:
    found = set(roots)
    for root in roots:
        with contextlib.suppress(psutil.Error):
            found.update(root.children(recursive=True))
    return found


class Streams(NamedTuple):
    """None is this process's own."""

    stdin: IO[bytes] | int | None = None
    stdout: IO[bytes] | int | None = None
    stderr: IO[bytes] | int | None = None


class ProcessTree:
    """The program is in our process group, so the terminal and job control work as usual.

    Its parent is an `io.keeper` in a group of its own, which a `kill -9` of ours does not reach.
    """

    def __init__(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        streams: Streams,
        cwd: str | None = None,
        pulse: str = "",
    ) -> None:
        """`pulse` is a path whose modification time is to tell when the program last ran."""
        self._descendants = Descendants()
        self._code: int | None = None
        ours, theirs = socket.socketpair()
        with ours, theirs:
            theirs.set_inheritable(True)
            keeper = [sys.executable, "-P", "-m", f"{__package__}.keeper", str(theirs.fileno())]
            self._keeper = subprocess.Popen(
                keeper, **streams._asdict(), close_fds=False, process_group=0
            )
            program = {"args": list(argv), "env": dict(env), "cwd": cwd, "pulse": pulse}
            order = {**program, "process_group": os.getpgrp(), "owner": os.getpid()}
            order["mark"] = self._descendants.mark
            theirs.close()
            ours.sendall(json.dumps(order).encode() + b"\n")
            self._answers = ours.makefile("rb", buffering=0)
        self._pid = int(self._answers.readline() or -errno.ECHILD)
        if self._pid < 0:
            self.end()
            raise OSError(-self._pid, os.strerror(-self._pid))

    def poll(self) -> int | None:
        """Returns the program's exit code as a shell gives it, once it has one."""
        if self._code is None and select.select([self._answers], [], [], 0)[0]:
            code = int(self._answers.readline() or -signal.SIGKILL)  # the keeper itself was killed
            self._code = code if code >= 0 else 128 - code
        return self._code

    def _living(self) -> list[psutil.Process]:
        return [p for p in self._descendants.living() if p.pid != self._keeper.pid]

    def relay(self, number: signal.Signals) -> None:
        """A shell sits out an interrupt until its command ends, so that one goes to the group."""
        for process in self._living():
            with contextlib.suppress(ProcessLookupError, psutil.Error):
                in_group = number == signal.SIGINT and os.getpgid(process.pid) == os.getpgrp()
                if in_group or self._is_the_program(process):
                    send([process], number)

    def _is_the_program(self, process: psutil.Process) -> bool:
        """bubblewrap passes no signal on, so its child counts too."""
        is_wrapped = process.ppid() == self._pid and psutil.Process(self._pid).name() == "bwrap"
        return process.pid == self._pid or is_wrapped

    def end_started_at(self, is_meant: Callable[[float], bool]) -> None:
        """Ends what the program started at such a time, and leaves the program itself."""

        def find() -> list[psutil.Process]:
            return [p for p in self._living() if p.pid != self._pid and is_meant(p.create_time())]

        end_all(find)

    def end(self) -> tuple[int, list[int]]:
        """Returns how many were running, and the ids of any that still are."""
        running, survivors = end_all(self._living)
        if survivors:
            self._keeper.kill()
        self._keeper.wait()
        self._descendants.forget()
        self.poll()
        self._answers.close()
        return running, survivors


def write_all(descriptor: int, data: bytes) -> None:
    with open(descriptor, "wb", closefd=False) as stream:
        stream.write(data)


class OutputTap:
    """Passes a program's output on, and notes when it last printed and how its output ended.

    Give `stdout` and `stderr` to the program. Where ours is a terminal, it gets one too.
    """

    def __init__(
        self,
        write: Callable[[int, bytes], None],
        show: Callable[[bytes], bytes],
        *,
        is_client: bool,
    ) -> None:
        """`show` picks from standard output what a person should see, and gets b"" at its end."""
        self.printed_at = time.monotonic()
        self._write, self._show, self._end = write, show, b""
        self._blocked_on: set[int] = set()
        self._threads: list[threading.Thread] = []
        self.stdout = self._channel_to(1)
        # One channel keeps the two streams in order, but a warning could tear a client's JSON.
        is_one = os.path.sameopenfile(1, 2) and not is_client
        self.stderr = self.stdout if is_one else self._channel_to(2)

    @property
    def end(self) -> str:
        return self._end.decode(errors="replace")

    def _channel_to(self, target: int) -> int:
        if os.isatty(target):
            ours, theirs = os.openpty()
            tty.setraw(theirs)  # the real terminal does the translating
            termios.tcsetwinsize(theirs, termios.tcgetwinsize(target))
        else:
            ours, theirs = os.pipe()
        self._threads.append(threading.Thread(target=self._copy, args=(ours, target), daemon=True))
        self._threads[-1].start()
        return theirs

    def _copy(self, source: int, target: int) -> None:
        """When the target closes, so does the channel, as the program would have found it."""
        with contextlib.suppress(OSError), open(source, "rb", buffering=0) as stream:
            while data := stream.read(1 << 16):
                self._pass_on(target, self._show(data) if target == 1 else data)
        with contextlib.suppress(OSError):  # a terminal ends with an error, not with b""
            self._pass_on(target, self._show(b"") if target == 1 else b"")

    def _pass_on(self, target: int, data: bytes) -> None:
        if data:
            self.printed_at, self._end = time.monotonic(), (self._end + data)[-_KEPT_BYTES:]
            self._blocked_on.add(target)
            try:
                self._write(target, data)
            finally:
                self._blocked_on.discard(target)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for descriptor in {self.stdout, self.stderr}:
            os.close(descriptor)
        for thread in self._threads:
            thread.join(_DRAIN_SECONDS)
            while thread.is_alive() and self._blocked_on and not pending_stop():
                thread.join(0.2)  # a slow reader, such as a pager, still gets it all
