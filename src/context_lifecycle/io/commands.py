"""Running an approved shell command under a time limit."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from context_lifecycle.io.signals import release_signals
from context_lifecycle.secrets import redact
from context_lifecycle.text import count, ending

_KEPT_BYTES = 64_000
_PIPE_BYTES = 1 << 20  # the most that a pipe can hold
_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Outcome:
    exit_code: int | None  # None: ended at the time limit
    output: str  # the end of it, redacted
    seconds: float

    @property
    def passed(self) -> bool:
        return self.exit_code == 0

    def describe(self, characters: int) -> str:
        """Tells how it failed, and the end of its output."""
        timed_out = f"timed out and was ended after {count(self.seconds, 'second')}"
        verdict = timed_out if self.exit_code is None else f"failed with exit code {self.exit_code}"
        end = ending(self.output.strip(), characters)
        return f"{verdict}:\n{end}" if end else f"{verdict}."


def run_limited(
    command: str,
    cwd: str,
    seconds: float,
    stdin: str = "",
    variables: Mapping[str, str] | None = None,
    feed: Callable[[bytes], None] = lambda _: None,
) -> Outcome:
    """Runs the command in a process group that ends with it. `feed` gets all of its output."""
    with tempfile.TemporaryFile() as given:
        given.write(stdin.encode())
        given.seek(0)
        process = subprocess.Popen(
            command,
            shell=True,
            cwd=cwd,
            env={**os.environ, **(variables or {})},
            stdin=given,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            preexec_fn=release_signals,
        )
    end, give_up_at = b"", time.monotonic() + seconds
    with process:
        try:
            for data in _output_of(process, give_up_at):
                feed(data)
                end = (end + data)[-_KEPT_BYTES:]
            exit_code = process.wait(max(give_up_at - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            exit_code = None
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
    return Outcome(exit_code, redact(end.decode(errors="replace")), seconds)


def _output_of(process: subprocess.Popen[bytes], give_up_at: float) -> Iterator[bytes]:
    """Ends with the command itself, so that a child which outlives it cannot keep us waiting."""
    assert process.stdout
    has_ended = False
    while not has_ended and time.monotonic() < give_up_at:
        has_ended = process.poll() is not None  # then one more read empties the pipe
        if select.select([process.stdout], [], [], 0 if has_ended else _POLL_SECONDS)[0]:
            if not (data := os.read(process.stdout.fileno(), _PIPE_BYTES)):
                return
            yield data
