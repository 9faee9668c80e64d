"""Every check, in the order in which they are shown."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace

from context_lifecycle.doctor import past_sessions
from context_lifecycle.doctor.launches import check_launches
from context_lifecycle.doctor.probe import check_probe
from context_lifecycle.doctor.versions import check_version
from context_lifecycle.errors import CLError
from context_lifecycle.hosts.command_line import find_client
from context_lifecycle.hosts.diagnosis import Result, fault
from context_lifecycle.hosts.git_exclusion import exclusion
from context_lifecycle.hosts.installer import installer_for, wired_runtimes
from context_lifecycle.hosts.registry import part, record, records
from context_lifecycle.io.files import read_bytes
from context_lifecycle.journal import directory
from context_lifecycle.journal.session import Session
from context_lifecycle.models.config import CLConfig
from context_lifecycle.store.documents import load_config
from context_lifecycle.store.paths import config_file, context_dir, tmp_dir


def expected_runtimes(anchor: str) -> list[str]:
    """Those that are wired, and those whose file has been deleted or broken since it was."""
    wired = wired_runtimes(anchor)

    def was_wired(runtime: str) -> bool:
        path = installer_for(runtime).installed_file(anchor)
        is_excluded = exclusion(anchor, add=[], drop=[path])
        is_readable = os.path.isfile(path) and os.access(path, os.R_OK)
        text = (read_bytes(path) or b"") if is_readable else b""
        return bool(is_excluded) or f"--runtime {runtime}".encode() in text

    return [host.name for host in records() if host.name in wired or was_wired(host.name)]


def examine(anchor: str, fired: Mapping[str, dict[str, float]]) -> Iterator[Result]:
    config = CLConfig()
    try:
        config = load_config(anchor)
        yield _check_config(anchor, config)
        yield from _check_state(anchor)
    except CLError as error:
        yield fault("config", error)
    runtimes = expected_runtimes(anchor)
    if not runtimes:
        message = "No hooks are wired here, so only `cl run` enforces a lease."
        yield Result("fault", "wiring", message, "run `cl init --runtime NAME`.")
    for runtime in runtimes:
        host, program = record(runtime), find_client(runtime)
        checks = list(part(runtime, "doctor").check_client(anchor, program))
        can_start = not any(r.check == "interpreter" and r.status == "fault" for r in checks)
        results = (
            check_version(host, program),
            *checks,
            *check_launches(host, anchor, config.loop.relaunch_command),
            *(check_probe(runtime, anchor) if can_start else ()),
            Result("info", "last fired", past_sessions.describe(fired.get(runtime, {}))),
        )
        yield from (replace(result, runtime=runtime) for result in results)


def _check_config(anchor: str, config: CLConfig) -> Result:
    path = config_file(anchor)
    if not path:
        message = f"{context_dir(anchor)}/config.yaml is gone, so new sessions have no lease."
        return Result("fault", "config", message, "restore it, or run `cl init`.")
    if config.guard.mode == "observe":
        message = "`guard.mode` is observe, so nothing is blocked."
        return Result("fault", "config", message, "set it to enforce when the trial is over.")
    if not config.guard.enforce_lease:
        message = "`guard.enforce_lease` is false, so time limits do not bind."
        return Result("warning", "config", message, "remove that line.")
    return Result("ok", "config", f"{os.path.relpath(path)} is valid.")


def _check_state(anchor: str) -> Iterator[Result]:
    folder = next(filter(os.path.lexists, (tmp_dir(anchor), context_dir(anchor), anchor)))
    if not os.path.isdir(folder) or not os.access(folder, os.W_OK):
        message = f"{folder} cannot be written, so every call is blocked."
        yield Result("fault", "config", message, "make it a writable directory.")
    if paths := directory.named_session(anchor, os.environ):
        session = Session(paths).read()
        if session.policy.problem:
            yield fault("session", CLError(session.policy.problem))
        elif session.state != "active":
            message = f"This shell is in {paths.session_id}, which allows no more work."
            yield Result("warning", "session", message, "run `eval $(cl session resume)`.")
