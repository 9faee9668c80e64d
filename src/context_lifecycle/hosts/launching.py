"""Starting a client so that a lease binds it, and learning what its account has to say."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Protocol

from context_lifecycle.errors import Refused
from context_lifecycle.hosts.allowance import ApiFailure, Payer, Window
from context_lifecycle.hosts.command_line import CommandLine, client_command, refuse_flags
from context_lifecycle.hosts.diagnosis import fix_for
from context_lifecycle.hosts.registry import host_for, installer_for, launcher_class
from context_lifecycle.hosts.wiring import require_runnable_hook
from context_lifecycle.io.checkouts import checkout_of, source_of
from context_lifecycle.secrets import redact
from context_lifecycle.text import one_line

_TURNS_OFF = "turns hooks off, so no lease would hold"
_MOVES_AWAY = "moves the work to a process that this lease cannot reach"
_CONTINUES = "keeps the old context, and each cycle needs a fresh one"
_ANSWER_SECONDS = 30
# No client promises the format of its transcript or its output.
FORMAT_ERRORS = (AttributeError, LookupError, TypeError, ValueError)

RunClient = Callable[[Sequence[str], str], tuple[str, str]]  # arguments and input; output, trouble


@dataclass(frozen=True)
class Invocation:
    argv: list[str]
    env: dict[str, str]  # all of it


class Distiller(Protocol):
    """Puts one question to a client's model, with no tools and no hooks."""

    login_status: Sequence[str]  # with these arguments the client succeeds only if it is logged in

    def ask(
        self, run: RunClient, folder: str, model: str, instructions: str, request: str
    ) -> tuple[str, str]:
        """Returns the reply, or else what went wrong."""


class Monitor:
    """Follows one launch. This one shows all output, and knows of no usage window."""

    def show(self, output: bytes) -> bytes:
        """Takes the next piece of output, or b"" at its end. Returns what a person should see."""
        return output

    def windows(self, transcript: str) -> list[Window]:
        """Returns the latest reading of each of the subscription's windows."""
        return []


class Launcher:
    """Starts a program as it is. Each client's `client.py` has a subclass, as LAUNCHER.

    Making one changes nothing, and raises Refused if the hooks would not run.
    """

    distiller: ClassVar[Distiller | None] = None
    keeps_reserve = False  # it will report a subscription's windows
    headless_words: ClassVar[Sequence[str]] = ()  # with one of these it does its task and exits
    approving_flag: ClassVar[str] = ""  # lets it run calls that nobody is there to approve

    def __init__(
        self, command: CommandLine, anchor: str, cwd: str = ".", *, loops: bool = False
    ) -> None:
        self.command, self.anchor, self.cwd = command, anchor, os.path.realpath(cwd)
        self.host, self.loops = host_for(command.runtime), loops
        refuse_flags(command, dict.fromkeys(self.host.hooks_off_flags, _TURNS_OFF))
        refuse_flags(command, dict.fromkeys(self.host.remote_flags, _MOVES_AWAY))
        if loops:
            refuse_flags(command, dict.fromkeys(self.host.continuing_flags, _CONTINUES))
        self.prepare()

    @staticmethod
    def night_arguments(prompt: str, *, sandboxed: bool) -> list[str]:
        """Returns the arguments with which it works on the prompt and asks nobody for approval."""
        return [prompt]

    @property
    def is_headless(self) -> bool:
        return any(word.partition("=")[0] in self.headless_words for word in self.command.options)

    def prepare(self) -> None:
        """Reads the command and the settings, and raises Refused for whatever would undo a hook."""

    def invocation(self, folder: str, variables: Mapping[str, str]) -> Invocation:
        """Returns what to start in the current directory, which may be a run's copy by now.

        `folder` is the session's own, to write in; `variables` name the session.
        """
        argv = [*self.command.head, *self.command.args]
        return Invocation(argv, {**self.command.env, **variables})

    def lacking_flag(self, refused_tools: list[str]) -> str:
        """Returns the flag that would let it run the calls that it refused."""
        return self.approving_flag

    def who_pays(self) -> Payer:
        """Asks no model. The sentence is empty where nothing is known."""
        return Payer("")

    def ask_windows(self) -> list[Window]:
        """Returns the subscription's windows, if the client can tell without asking a model."""
        return []

    def monitor(self) -> Monitor:
        return Monitor()

    @staticmethod
    def read_failure(transcript: str, output: str) -> ApiFailure | None:
        """Finds the API's error in the end of the transcript, or of the output."""
        return None

    def failure(self, code: int, transcript: str, output: str) -> ApiFailure | None:
        """Tells why the API stopped a launch that exited with this code, if it did."""
        try:
            found = self.read_failure(transcript, output) if code else None
        except FORMAT_ERRORS:
            return None  # the exit code is still told
        return found and replace(found, message=one_line(redact(found.message), 500))

    def ask_client(self, *args: str) -> str:
        """Returns what the client prints for these arguments; empty if it does not answer."""
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            argv, env = [*self.command.head, *args], self.command.env
            done = subprocess.run(
                argv, env=env, cwd=self.cwd, input=b"", capture_output=True, timeout=_ANSWER_SECONDS
            )
            return (done.stdout or done.stderr).decode(errors="replace")
        return ""

    def refuse_dead_hooks(self) -> None:
        """Refuses installed hooks that cannot start, for a host that would then deny every call."""
        for installer in map(installer_for, (self.host.name, *self.host.runs_hooks_of)):
            for gate in installer.gates(self.anchor):
                if not shutil.which(gate.program):
                    names = f"{gate.file} names {gate.program}, which is missing"
                    fix = fix_for(installer, gate.file, self.anchor)
                    raise Refused(f"Every call would be denied: {names}.", fix)


def source_folder(folder: str) -> str:
    """Maps a folder in a run's copy to the same one in the person's checkout; else it is empty."""
    copy = checkout_of(folder)
    source = copy and source_of(copy)
    return source + folder[len(copy) :] if copy and source else ""


def write_private(path: str, data: object) -> None:
    """Writes JSON that only its owner can read, since a client's settings may hold keys."""
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as stream:
        json.dump(data, stream)


def night_command(
    runtime: str, prompt: str, args: Sequence[str], env: Mapping[str, str], *, sandboxed: bool
) -> CommandLine:
    """The command that runs a client unattended. `args` are the user's own, and come last."""
    own = launcher_class(runtime).night_arguments(prompt, sandboxed=sandboxed)
    at = own.index("--") if "--" in own else len(own)  # after it, a flag would join the prompt
    return client_command(runtime, [*own[:at], *args, *own[at:]], env)


def launcher_for(command: CommandLine, anchor: str, cwd: str, *, loops: bool = False) -> Launcher:
    if not command.runtime:
        return Launcher(command, anchor, cwd)
    require_runnable_hook()
    return launcher_class(command.runtime)(command, anchor, cwd, loops=loops)
