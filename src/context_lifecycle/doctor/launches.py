"""Flags that turn hooks off, wherever a command line can be seen."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
from collections.abc import Iterator

import psutil

from context_lifecycle.hosts.diagnosis import Result
from context_lifecycle.hosts.host import Host
from context_lifecycle.hosts.registry import part
from context_lifecycle.io.files import read_bytes

_SHELL_FILES = (".bashrc", ".bash_aliases", ".bash_profile", ".zshrc", ".config/fish/config.fish")


def check_launches(host: Host, anchor: str, relaunch_command: str) -> Iterator[Result]:
    """A host's `doctor.py` may have `hooks_off_patterns`, for what is more than one flag."""
    patterns = getattr(part(host.name, "doctor"), "hooks_off_patterns", None)
    for source, line in _command_lines(host.program, anchor, relaunch_command):
        flags = "|".join(
            [*map(re.escape, host.hooks_off_flags), *(patterns(line) if patterns else ())]
        )
        if flags and (found := re.search(rf"\b{host.program}\b.*?[ '\"]({flags})(?![\w-])", line)):
            message = f"{source} starts {host.program} with {found[1]}, which turns hooks off."
            yield Result("fault", "launch", message, "drop that flag.")


def _command_lines(program: str, anchor: str, relaunch_command: str) -> Iterator[tuple[str, str]]:
    yield "`loop.relaunch_command`", relaunch_command
    for name in _SHELL_FILES:
        with contextlib.suppress(OSError):
            text = os.fsdecode(read_bytes(os.path.expanduser(f"~/{name}")) or b"")
            aliases = re.findall(rf"^\s*alias {program}[= ].*", text, re.MULTILINE)
            yield from ((f"An alias in ~/{name}", alias) for alias in aliases)
    for process in psutil.process_iter(["name"]):
        with contextlib.suppress(psutil.Error):
            is_client = process.info["name"] in (program, f"{program}.exe")
            if is_client and f"{process.cwd()}/".startswith(f"{anchor}/"):
                # A prompt may speak of a flag.
                words = [word for word in process.cmdline()[1:] if " " not in word]
                yield f"Process {process.pid}", shlex.join([program, *words])
