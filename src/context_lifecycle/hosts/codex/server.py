"""Asking Codex itself which hooks it would run: `codex app-server`."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from context_lifecycle import __version__
from context_lifecycle.errors import CLError
from context_lifecycle.hosts import wiring
from context_lifecycle.text import one_line

Json = dict[str, Any]
_TIMEOUT_SECONDS = 30
_FIX = "check that `codex app-server` starts in this directory, or update Codex."


class CodexServer:
    def __init__(self, ask: Callable[[str, Json], Json], cwd: str) -> None:
        self.ask, self._cwd = ask, cwd

    def own_hooks(self) -> list[Json]:
        """An untrusted project lists none of its hooks."""
        listing = self.ask("hooks/list", {"cwds": [self._cwd]})["data"][0]
        return [hook for hook in listing["hooks"] if wiring.is_own(hook)]

    def save(self, key: str, value: Json) -> None:
        """Add to a table in the user's `config.toml`."""
        edit = {"keyPath": key, "mergeStrategy": "upsert", "value": value}
        self.ask("config/batchWrite", {"edits": [edit]})


@contextlib.contextmanager
def codex_server(
    program: Sequence[str],
    cwd: str,
    flags: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
) -> Iterator[CodexServer]:
    numbers, pipe = itertools.count(), subprocess.PIPE
    argv = [*program, "app-server", *flags]
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(
            argv, cwd=cwd, env=env, stdin=pipe, stdout=pipe, stderr=errors, start_new_session=True
        ) as process,
    ):
        assert process.stdin and process.stdout
        requests, replies = process.stdin, process.stdout

        def send(message: Json) -> None:
            with contextlib.suppress(BrokenPipeError):  # the missing reply reports it
                os.write(requests.fileno(), json.dumps(message).encode() + b"\n")

        def ask(method: str, params: Json) -> Json:
            send({"id": (number := next(numbers)), "method": method, "params": params})
            for line in replies:
                reply = json.loads(line) if line.startswith(b"{") else {}
                if reply.get("id") == number and "error" in reply:
                    raise CLError(f"Codex refused {method}: {reply['error']['message']}", _FIX)
                if reply.get("id") == number and "result" in reply:
                    return dict(reply["result"])
            errors.seek(0)
            said = one_line(errors.read()[-400:].decode(errors="replace"), 400)
            raise CLError(f"`codex app-server` did not answer {method}. {said}".strip(), _FIX)

        def kill() -> None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)

        timer = threading.Timer(_TIMEOUT_SECONDS, kill)
        timer.start()
        try:
            ask("initialize", {"clientInfo": {"name": "cl", "version": __version__}})
            send({"method": "initialized"})
            yield CodexServer(ask, cwd)
        finally:
            requests.close()
            process.wait()
            timer.cancel()
            timer.join()


def hook_keys(path: str, settings: Json) -> Iterator[tuple[str, str]]:
    """The event of each of `cl`'s hooks in a file, and the name that Codex gives it."""
    for event, group, at in wiring.own_positions(settings):
        yield event, f"{path}:{wiring.snake_case(event)}:{group}:{at}"
