"""`cl` inside the sandbox cannot write its own files, so it asks `cl run` to run the command.

A request goes down a named pipe, which a read-only mount still lets through, and the reply is a
file. So the sandbox needs no writable folder of `cl`'s, and no socket, which a client may forbid.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import sys
import time
from collections.abc import Sequence

from context_lifecycle.errors import EXIT_RUN_REFUSED
from context_lifecycle.io.files import read_state
from context_lifecycle.sandbox.fence_files import FenceFiles

PIPE_NAME = "requests"
MAX_REQUEST_BYTES = 4 << 20
# The commands that write only `cl`'s files, with their subcommands; and those that say who is at
# work, since a client's sandbox may hide other processes. All others run inside.
_RELAYED = {
    **dict.fromkeys(("checkpoint", "report", "diff", "snapshots", "usage"), ""),
    **dict.fromkeys(("status", "brief", "graph"), ""),
    "session": "list show",
    "capsule": "new update",
    "handoff": "issue list",
    "lease": "revoke",
    "memory": "add recall check",
    "lesson": "add ask record feedback promote",
    "role": "route",
}
# With these a command writes where it is told to, which is for the kernel to judge.
_NAMES_A_PLACE = ("--store", "--output", "-o")
_POLL_SECONDS = 0.02
_NESTED_RUN = (
    "cl: `cl run` cannot start inside a sandbox, where its journal would be read-only.\n"
    "  Fix: use a subagent, or issue the handoff and ask the user to run it."
)
_NO_ANSWER = (
    "cl: this command cannot write inside the sandbox, and no `cl run` answered to do it.\n"
    "  Fix: run it outside the sandbox."
)


def is_relayed(args: Sequence[str]) -> bool:
    command, subcommand = [*args, "", ""][:2]
    subcommands = _RELAYED.get(command)
    is_listed = subcommands == "" or subcommand in (subcommands or "").split()
    return is_listed and not any(arg.startswith(_NAMES_A_PLACE) for arg in args)


def intercept(args: Sequence[str], folder: str) -> int | None:
    """Returns the exit code of a command that cannot run here; None for one that can."""
    # Hooks and MCP servers inherit the sandbox's variable too, but run outside it.
    if not os.path.isdir(folder) or os.access(folder, os.W_OK) or args[1:] == ["--help"]:
        return None
    if args[:1] in (["run"], ["night"]):
        print(_NESTED_RUN, file=sys.stderr)
        return EXIT_RUN_REFUSED
    try:
        return _ask(args, FenceFiles(folder).relay) if is_relayed(args) else None
    except OSError:
        print(_NO_ANSWER, file=sys.stderr)
        return 1


def _ask(args: Sequence[str], relay: str) -> int:
    reads_input = any(arg.rpartition("=")[2] == "-" for arg in args)
    given = sys.stdin.buffer.read(MAX_REQUEST_BYTES // 8) if reads_input else b""
    name = os.urandom(8).hex()
    request = {"id": name, "args": list(args), "cwd": os.getcwd(), "input": os.fsdecode(given)}
    with open(_connect(relay), "wb") as pipe:
        turn = os.open(relay, os.O_RDONLY)
        fcntl.flock(turn, fcntl.LOCK_EX)  # long requests would interleave
        pipe.write(f"\n{json.dumps(request)}\n".encode())  # a killed writer leaves half a line
        pipe.flush()
        os.close(turn)
    while not (reply := read_state(f"{relay}/{name}")):
        time.sleep(_POLL_SECONDS)
        os.close(_connect(relay))
    for stream, text in ((sys.stdout, reply["stdout"]), (sys.stderr, reply["stderr"])):
        with contextlib.suppress(BrokenPipeError):
            stream.buffer.write(os.fsencode(text))
            stream.buffer.flush()
    return int(reply["code"])


def _connect(relay: str) -> int:
    """Fails at once if nobody is listening."""
    pipe = os.open(f"{relay}/{PIPE_NAME}", os.O_WRONLY | os.O_NONBLOCK)
    os.set_blocking(pipe, True)
    return pipe
