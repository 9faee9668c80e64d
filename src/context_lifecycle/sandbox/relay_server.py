"""The other end of the relay: a child of `cl run` that judges each request, and runs it."""

from __future__ import annotations

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from typing import Any

from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.errors import CLError, Refused
from context_lifecycle.io.files import write_state
from context_lifecycle.sandbox.fence_files import FenceFiles
from context_lifecycle.sandbox.relay import MAX_REQUEST_BYTES, PIPE_NAME, is_relayed

_LAST_SECONDS = 5.0  # for an interrupted command to end what it started


@contextlib.contextmanager
def serving(paths: SessionPaths, env: Mapping[str, str]) -> Iterator[None]:
    """`env` is the agent's, so that each command takes its caller for an agent."""
    relay = FenceFiles(paths.sandbox).relay
    shutil.rmtree(relay, ignore_errors=True)
    os.makedirs(relay, mode=0o700)
    # Seatbelt, unlike a read-only mount, closes a pipe that lies in a folder it keeps read-only.
    folder = tempfile.mkdtemp(prefix="cl-relay-") if sys.platform == "darwin" else relay
    os.mkfifo(f"{folder}/{PIPE_NAME}", 0o600)
    if folder != relay:
        os.symlink(f"{folder}/{PIPE_NAME}", f"{relay}/{PIPE_NAME}")
    pipe = os.open(f"{relay}/{PIPE_NAME}", os.O_RDWR)  # open from now, and never at its end
    argv = [sys.executable, "-P", "-m", __name__, str(pipe), paths.anchor, paths.session_id]
    try:
        # It ends when its input does, so it cannot outlive even a `cl run` that is killed.
        with subprocess.Popen(
            argv, env=env, stdin=subprocess.PIPE, pass_fds=[pipe], start_new_session=True
        ):
            os.close(pipe)
            yield
    finally:
        for made in {relay, folder}:
            shutil.rmtree(made, ignore_errors=True)


class _Relay:
    def __init__(self, anchor: str, session_id: str) -> None:
        self._anchor, self._session_id = anchor, session_id
        self._running: set[subprocess.Popen[bytes]] = set()

    @property
    def _paths(self) -> SessionPaths:
        return SessionPaths(self._anchor, self._session_id)

    def listen(self, pipe: int) -> None:
        with open(pipe, "rb") as requests:
            while line := requests.readline(MAX_REQUEST_BYTES):
                with contextlib.suppress(ValueError, TypeError, KeyError, RecursionError):
                    request = json.loads(line)
                    if bytes.fromhex(request["id"]).hex() == request["id"]:
                        threading.Thread(target=self._answer, args=[request], daemon=True).start()

    def stop(self) -> None:
        for process in list(self._running):
            process.send_signal(signal.SIGINT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_LAST_SECONDS)
            process.kill()

    def _answer(self, request: dict[str, Any]) -> None:
        try:
            self._judge(request["args"], request["cwd"])
            reply = self._run(request)
        except Exception as error:  # whatever it is, the caller is waiting
            said = error if isinstance(error, CLError | OSError) else repr(error)
            reply = {"code": 1, "stdout": "", "stderr": f"cl: {said}\n"}
        with contextlib.suppress(OSError):
            write_state(f"{FenceFiles(self._paths.sandbox).relay}/{request['id']}", reply)

    def _judge(self, args: list[str], cwd: str) -> None:
        """Judges the command as the hook would, which cannot see a `cl` that a script runs."""
        from context_lifecycle.guard.safety.cl_commands import cl_findings
        from context_lifecycle.session.judging import command_facts
        from context_lifecycle.session.state import Session

        if not is_relayed(args):
            raise Refused("That command does not run outside the sandbox.")
        facts = command_facts(Session(self._paths).read(), shlex.join(["cl", *args]), cwd)
        for finding in cl_findings(facts.action.programs, facts.own_sessions):
            raise Refused(finding.text)
        named = {word.removeprefix("--session=") for word in args}
        if "--done" in args and named & set(facts.own_sessions[1:]):
            # Its validation would be a command of the agent's, run outside the client's sandbox.
            raise Refused("Inside a sandbox, a worker's task cannot be marked done for it.")

    def _run(self, request: dict[str, Any]) -> dict[str, Any]:
        argv, pipe = [sys.executable, "-P", "-m", "context_lifecycle"], subprocess.PIPE
        process = subprocess.Popen(
            [*argv, *request["args"]], cwd=request["cwd"], stdin=pipe, stdout=pipe, stderr=pipe
        )
        self._running.add(process)
        out, err = map(os.fsdecode, process.communicate(os.fsencode(request["input"])))
        self._running.discard(process)
        return {"code": process.returncode, "stdout": out, "stderr": err}


def _main(pipe: str, anchor: str, session_id: str) -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, ())  # `cl run` holds them back
    server = _Relay(anchor, session_id)
    threading.Thread(target=server.listen, args=[int(pipe)], daemon=True).start()
    sys.stdin.buffer.read()
    server.stop()
    os._exit(0)  # a thread is still reading the pipe


if __name__ == "__main__":
    _main(*sys.argv[1:])
