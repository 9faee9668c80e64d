"""The installed clients, against those that the tests ran."""

from __future__ import annotations

import contextlib
import re
import subprocess

from context_lifecycle.hosts.diagnosis import Result
from context_lifecycle.hosts.host import Host


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def check_version(host: Host, program: str | None) -> Result:
    if not program:
        message = f"`{host.program}` is not on PATH, so the client itself was not asked."
        return Result("warning", "version", message, f"add it, or set {host.name.upper()}_BIN.")
    said, tested = b"", host.tested_version
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        argv = [program, "--version"]
        said = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=30
        ).stdout
    if not (found := re.search(rb"\d+\.\d+\.\d+", said)):
        message = f"`{program} --version` gave no version."
        return Result("warning", "version", message, "check that it starts.")
    version = found[0].decode()
    if _numbers(version) < _numbers(host.fails_open_before or "0"):
        message = f"{version} runs a call when its hook crashes or times out."
        return Result("fault", "version", message, f"update to {tested} or later.")
    if version == tested:
        return Result("ok", "version", f"{version}, which `cl` is tested with.")
    is_older = _numbers(version) < _numbers(tested)
    fix = f"update {host.program}." if is_older else "if a limit does not hold, update `cl`."
    return Result("warning", "version", f"{version}; `cl` is tested with {tested}.", fix)
