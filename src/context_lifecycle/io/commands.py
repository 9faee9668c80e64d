"""Running an approved shell command under a time limit."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from typing import IO, Self

from context_lifecycle.io.signals import release_signals
from context_lifecycle.secrets import redact
from context_lifecycle.text import count

_KEPT_BYTES = 64_000


@dataclass(frozen=True)
class Outcome:
    exit_code: int | None  # None: ended at the time limit
    output: str  # the end of it, redacted
    seconds: float

    @property
    def passed(self) -> bool:
        return self.exit_code == 0

    def describe(self, characters: int) -> str:
        """How it failed, and the end of its output."""
        timed_out = f"timed out and was ended after {count(self.seconds, 'second')}"
        verdict = timed_out if self.exit_code is None else f"failed with exit code {self.exit_code}"
        end = self.output.strip()[-characters:]
        return f"{verdict}:\n{end}" if end else f"{verdict}."

    @classmethod
    def read(cls, exit_code: int | None, output: IO[bytes], seconds: float) -> Self:
        output.seek(max(0, output.seek(0, os.SEEK_END) - _KEPT_BYTES))
        return cls(exit_code, redact(output.read().decode(errors="replace")), seconds)


def run_limited(
    command: str,
    cwd: str,
    seconds: float,
    stdin: str = "",
    variables: Mapping[str, str] | None = None,
) -> Outcome:
    """The command gets a process group of its own, which ends with it."""
    # Files, not pipes: a child that outlives the command cannot keep us waiting.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as given:
        given.write(stdin.encode())
        given.seek(0)
        process = subprocess.Popen(
            command,
            shell=True,
            cwd=cwd,
            env={**os.environ, **(variables or {})},
            stdin=given,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            preexec_fn=release_signals,
        )
        try:
            exit_code = process.wait(seconds)
        except subprocess.TimeoutExpired:
            exit_code = None
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        return Outcome.read(exit_code, output, seconds)
