"""Flags that turn hooks off, wherever a command line can be seen."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
from collections.abc import Iterator

import psutil

from context_lifecycle.hosts.diagnosis import Result
from context_lifecycle.io.files import read_bytes

_SHELL_FILES = (".bashrc", ".bash_aliases", ".bash_profile", ".zshrc", ".config/fish/config.fish")
_TURNS_OFF = {
    "claude": r"--bare|--safe-mode",
    "codex": r"--disable[ =]hooks|features\.hooks ?= ?false",
}
# These drop the project's settings, but not the hooks that `cl run` passes.
_DROPS_PROJECT = r"--restricted|--setting-sources[ =](?!\S*local)[\w,]+"


def check_launches(runtime: str, anchor: str, relaunch_command: str) -> Iterator[Result]:
    for source, line in _command_lines(runtime, anchor, relaunch_command):
        is_under_cl = re.search(r"\bcl run\b|/run/settings\.json", line)
        flags = _TURNS_OFF[runtime]
        flags += f"|{_DROPS_PROJECT}" if runtime == "claude" and not is_under_cl else ""
        if found := re.search(rf"\b{runtime}\b.*?[ '\"]({flags})(?![\w-])", line):
            message = f"{source} starts {runtime} with {found[1]}, which turns these hooks off."
            yield Result("fault", "launch", message, "drop that flag.")


def _command_lines(runtime: str, anchor: str, relaunch_command: str) -> Iterator[tuple[str, str]]:
    yield "`loop.relaunch_command`", relaunch_command
    for name in _SHELL_FILES:
        with contextlib.suppress(OSError):
            text = os.fsdecode(read_bytes(os.path.expanduser(f"~/{name}")) or b"")
            aliases = re.findall(rf"^\s*alias {runtime}[= ].*", text, re.MULTILINE)
            yield from ((f"An alias in ~/{name}", alias) for alias in aliases)
    for process in psutil.process_iter(["name"]):
        with contextlib.suppress(psutil.Error):
            is_client = process.info["name"] in (runtime, f"{runtime}.exe")
            if is_client and f"{process.cwd()}/".startswith(f"{anchor}/"):
                # A prompt may speak of a flag.
                words = [word for word in process.cmdline()[1:] if " " not in word]
                yield f"Process {process.pid}", shlex.join([runtime, *words])
