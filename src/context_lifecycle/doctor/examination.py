"""Every check, in the order in which they are shown."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Literal

from context_lifecycle.doctor import past_sessions
from context_lifecycle.doctor.launches import check_launches
from context_lifecycle.doctor.probe import check_probe
from context_lifecycle.doctor.sandbox import check_sandbox
from context_lifecycle.doctor.versions import check_version
from context_lifecycle.errors import CLError
from context_lifecycle.hosts.command_line import find_client
from context_lifecycle.hosts.diagnosis import Result, fault, shown
from context_lifecycle.hosts.git_exclusion import exclusion
from context_lifecycle.hosts.installer import USER_LEVEL, installer_for, wired_runtimes
from context_lifecycle.hosts.registry import part, record, records
from context_lifecycle.journal import directory
from context_lifecycle.journal.session import Session
from context_lifecycle.models.config import CLConfig
from context_lifecycle.store.anchor import is_kept_outside
from context_lifecycle.store.binding_documents import config_cautions
from context_lifecycle.store.documents import load_config
from context_lifecycle.store.paths import config_file, context_dir, last_config_file, tmp_dir
from context_lifecycle.store.user_config import settings_under_the_user


def expected_runtimes(anchor: str) -> list[str]:
    """Those that are wired, and those whose file has been deleted or broken since it was."""
    wired = wired_runtimes(anchor)

    def was_wired(runtime: str) -> bool:
        installer = installer_for(runtime)
        own, users = map(installer.installed_file, (anchor, USER_LEVEL))
        is_named = any(map(installer.is_named_in, (own, users)))
        return is_named or bool(exclusion(anchor, add=[], drop=[own]))

    return [host.name for host in records() if host.name in wired or was_wired(host.name)]


def examine(anchor: str, fired: Mapping[str, dict[str, float]]) -> Iterator[Result]:
    config = CLConfig()
    try:
        config = load_config(anchor)
        yield from _check_config(anchor, config)
        yield from _check_state(anchor)
    except CLError as error:
        yield fault("config", error)
    yield check_sandbox(config)
    runtimes = expected_runtimes(anchor)
    if not runtimes:
        message = "No hooks are wired here, so only `cl run` enforces a lease."
        yield Result("fault", "wiring", message, "run `cl init`, or `cl init --global`.")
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


def _check_config(anchor: str, config: CLConfig) -> Iterator[Result]:
    path, (settings, about_trust) = config_file(anchor), settings_under_the_user(anchor, config)
    results = [_caution("warning", text) for text in about_trust]
    # The last config that was seen does bind, so that is no more than a warning.
    is_standing_in = path == last_config_file(anchor)
    for text in config_cautions(anchor, config):
        results.append(_caution("warning" if is_standing_in else "fault", text))
    if settings["guard"]["mode"] == "observe":
        message = "`guard.mode` is observe, so nothing is blocked."
        results.append(Result("fault", "config", message, "set it to enforce after the trial."))
    elif not settings["guard"]["enforce_lease"]:
        message = "`guard.enforce_lease` is false, so time limits do not bind."
        results.append(Result("warning", "config", message, "remove that line."))
    yield from results or [Result("ok", "config", f"{shown(path or '', anchor)} is valid.")]
    if is_kept_outside(anchor):
        where = shown(context_dir(anchor), anchor)
        yield Result("info", "config", f"This repository's sessions are kept in {where}.")


def _caution(status: Literal["warning", "fault"], text: str) -> Result:
    """A caution's last sentence says what to do."""
    problem, _, fix = text.rpartition(". ")
    return Result(status, "config", f"{problem}.", fix[0].lower() + fix[1:])


def _check_state(anchor: str) -> Iterator[Result]:
    folder = next(filter(os.path.lexists, (tmp_dir(anchor), context_dir(anchor), anchor)))
    if not os.path.isdir(folder) or not os.access(folder, os.W_OK):
        message = f"{folder} cannot be written, so every call is blocked."
        yield Result("fault", "config", message, "make it a writable directory.")
    if paths := directory.named_session(anchor, os.environ):
        session = Session(paths).read()
        if session.policy.problem:
            yield fault("session", CLError(session.policy.problem))
        elif session.policy.is_held:
            yield replace(_caution("warning", session.policy.cautions[-1]), check="session")
        elif session.state != "active":
            message = f"This shell is in {paths.session_id}, which allows no more work."
            yield Result("warning", "session", message, "run `eval $(cl session resume)`.")
