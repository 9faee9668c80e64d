"""The checks of `cl doctor`, in the order in which they are shown."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal

import psutil

from context_lifecycle.config.anchor import is_kept_outside
from context_lifecycle.config.binding_documents import config_cautions
from context_lifecycle.config.documents import load_config
from context_lifecycle.config.paths import (
    SessionPaths,
    config_candidates,
    config_file,
    context_dir,
    last_config_file,
    session_ids,
    tmp_dir,
)
from context_lifecycle.config.policy_compiler import settings_under_the_user
from context_lifecycle.errors import CLError
from context_lifecycle.hosts.command_line import find_client
from context_lifecycle.hosts.diagnosis import Gate, Result, fault, fix_for, shown
from context_lifecycle.hosts.host import Host
from context_lifecycle.hosts.installer import USER_LEVEL, exclusion, wired_runtimes
from context_lifecycle.hosts.registry import client_hosts, host_for, installer_for
from context_lifecycle.hosts.wiring import is_this_cl
from context_lifecycle.io import git
from context_lifecycle.io.files import read_text, write_atomic
from context_lifecycle.models.config import CLConfig
from context_lifecycle.sandbox import entrance
from context_lifecycle.session import directory
from context_lifecycle.session.events import read_events
from context_lifecycle.session.state import Session
from context_lifecycle.text import count, is_under, one_line

_PROBE_CALLS = 3  # the first call fills the cache; the rest, and the denial, are timed
_PROBE_CONFIG = f"""
default_worker: probe
workers: [{{id: probe, max_tool_calls: {_PROBE_CALLS}}}]
snapshots: false
"""
_TIMEOUT_SECONDS = 30
_SLOW_SECONDS = 1.0
_USER_FOLDERS = ("XDG_STATE_HOME", "XDG_CONFIG_HOME", "AGENT_MEMORY_DIR")
_STRAY_TEXT = "prints stray text, which voids a denial"

_SHELL_FILES = (".bashrc", ".bash_aliases", ".bash_profile", ".zshrc", ".config/fish/config.fish")

# The journal's events that only one hook writes.
HOOKS = {
    "client_start": "SessionStart",
    "prompt": "UserPromptSubmit",
    "call": "PreToolUse",
    "result": "PostToolUse",
    "failure": "PostToolUseFailure",
    "subagent_start": "SubagentStart",
    "subagent_stop": "SubagentStop",
    "compaction": "PreCompact",
    "settings": "ConfigChange",
    "stop": "Stop",
    "client_end": "SessionEnd",
}
_RECENT_SESSIONS = 20
_RECENT_BYTES = 1 << 20
_UNITS = (("day", 86_400), ("hour", 3_600), ("minute", 60), ("second", 1))


# The probes, which try the hook and the sandbox with real calls and writes in a scratch folder.


def check_probe(runtime: str, anchor: str) -> Iterator[Result]:
    for gate in installer_for(runtime).gates(anchor):
        name, fix = shown(gate.file, anchor), fix_for(installer_for(runtime), gate.file, anchor)
        if not is_this_cl(gate.program) and git.ask_git(anchor, "ls-files", "--", gate.file):
            yield Result("fault", "probe", f"Git tracks {name}, so its program was not run.", fix)
        else:
            yield from _probe(gate, name, fix)


def _probe(gate: Gate, name: str, fix: str) -> Iterator[Result]:
    seconds = []
    with tempfile.TemporaryDirectory() as scratch:
        anchor = os.path.realpath(scratch)
        write_atomic(config_candidates(anchor)[0], _PROBE_CONFIG, sync=False)
        elsewhere = dict.fromkeys(_USER_FOLDERS, f"{anchor}/state")
        env = {**os.environ, **elsewhere, "CL_ANCHOR": anchor, "CL_SESSION_ID": ""}
        for number in range(_PROBE_CALLS + 1):
            try:
                took, answer = _timed(gate.argv, env, anchor, gate.payload(anchor, number))
                flaw = _flaw(gate, answer, must_deny=number == _PROBE_CALLS)
            except subprocess.TimeoutExpired:
                flaw = f"gave no answer in {_TIMEOUT_SECONDS} seconds"
            if flaw:
                if flaw.startswith(_STRAY_TEXT):
                    fix = "find what prints it: a shell start-up file, BASH_ENV or sitecustomize."
                yield Result("fault", "probe", f"The hook in {name} {flaw}.", fix)
                return
            seconds.append(took)
        bare = min(_timed([sys.executable, "-I", "-c", "pass"], env, anchor)[0] for _ in range(2))
    yield Result(
        "ok",
        "probe",
        f"A lease of {_PROBE_CALLS} calls let {_PROBE_CALLS} pass and denied the next.",
    )
    median = statistics.median(seconds[1:])
    message = f"{median * 1000:.0f} ms a call; Python alone starts in {bare * 1000:.0f} ms."
    if median > _SLOW_SECONDS:
        yield Result("warning", "latency", message, "install `cl` on a local disk.")
    else:
        yield Result("ok", "latency", message)


def _timed(
    argv: Sequence[str], env: Mapping[str, str], cwd: str, stdin: str = ""
) -> tuple[float, subprocess.CompletedProcess[str]]:
    started = time.perf_counter()
    result = subprocess.run(
        argv,
        env=env,
        cwd=cwd,
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=_TIMEOUT_SECONDS,
    )
    return time.perf_counter() - started, result


def _flaw(gate: Gate, answer: subprocess.CompletedProcess[str], *, must_deny: bool) -> str:
    if answer.returncode:
        said = one_line("".join(answer.stderr.splitlines()[-1:])).rstrip(".")
        return f"exits with code {answer.returncode}" + (f": {said}" if said else "")
    try:
        body = dict(json.loads(answer.stdout.strip() or "{}"))
    except (ValueError, TypeError):
        return f"{_STRAY_TEXT}: {one_line(answer.stdout, 60)}"
    try:
        reason = gate.denial(body)
    except ValueError as error:
        return str(error)
    if must_deny:
        return "" if reason else "let a call through after the lease was spent"
    return f"denies a harmless call: {one_line(reason)}" if reason else ""


def check_sandbox(config: CLConfig) -> Result:
    """Its absence is a fault only where the config asks for it."""
    if not (why := entrance.why_unavailable()):
        return Result("ok", "sandbox", "A write out of scope failed, and one in scope worked.")
    is_wanted = config.loop.sandbox or any(worker.sandbox for worker in config.workers)
    is_fault = is_wanted or isinstance(why, entrance.FenceBroken)
    return Result("fault" if is_fault else "info", "sandbox", why.problem, why.fix)


# The checks.


def check_launches(host: Host, anchor: str, relaunch_command: str) -> Iterator[Result]:
    """Looks for flags that turn hooks off, wherever a command line can be seen."""
    patterns = installer_for(host.name).hooks_off_patterns
    for source, line in _command_lines(host.program, anchor, relaunch_command):
        flags = "|".join([*map(re.escape, host.hooks_off_flags), *patterns(line)])
        if flags and (found := re.search(rf"\b{host.program}\b.*?[ '\"]({flags})(?![\w-])", line)):
            message = f"{source} starts {host.program} with {found[1]}, which turns hooks off."
            yield Result("fault", "launch", message, "drop that flag.")


def _command_lines(program: str, anchor: str, relaunch_command: str) -> Iterator[tuple[str, str]]:
    yield "`loop.relaunch_command`", relaunch_command
    for name in _SHELL_FILES:
        with contextlib.suppress(OSError):
            text = read_text(os.path.expanduser(f"~/{name}"))
            aliases = re.findall(rf"^\s*alias {program}[= ].*", text, re.MULTILINE)
            yield from ((f"An alias in ~/{name}", alias) for alias in aliases)
    for process in psutil.process_iter(["name"]):
        with contextlib.suppress(psutil.Error):
            is_client = process.info["name"] in (program, f"{program}.exe")
            if is_client and is_under(process.cwd(), anchor):
                # A prompt may speak of a flag.
                words = [word for word in process.cmdline()[1:] if " " not in word]
                yield f"Process {process.pid}", shlex.join([program, *words])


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


def last_fired(anchor: str) -> dict[str, dict[str, float]]:
    """Maps each runtime to each hook's latest time in the most recent sessions."""
    journals = (SessionPaths(anchor, name).journal for name in session_ids(anchor, "tmp/sessions"))
    recent = sorted(filter(os.path.isfile, journals), key=os.path.getmtime)[-_RECENT_SESSIONS:]
    fired: dict[str, dict[str, float]] = {host.name: {} for host in client_hosts()}
    for path in recent:
        offset = max(0, os.path.getsize(path) - _RECENT_BYTES)
        for event in read_events(path, offset, with_totals=True):
            if hook := HOOKS.get(event.event):
                times = fired.get((event.totals or {}).get("runtime", ""), {})
                times[hook] = max(times.get(hook, 0), event.at)
    return fired


def describe_firings(times: dict[str, float]) -> str:
    if not times:
        return "No hook has fired here yet."
    by_age: dict[str, list[str]] = {}
    for hook in sorted(times, key=times.__getitem__, reverse=True):
        seconds = max(1.0, time.time() - times[hook])
        age = next(count(seconds // size, unit) for unit, size in _UNITS if seconds >= size)
        by_age.setdefault(age, []).append(hook)
    return "; ".join(f"{', '.join(hooks)} {age} ago" for age, hooks in by_age.items()) + "."


def expected_runtimes(anchor: str) -> list[str]:
    """Lists the wired runtimes, and those whose file has since been deleted or broken."""
    wired = wired_runtimes(anchor)

    def was_wired(runtime: str) -> bool:
        installer = installer_for(runtime)
        own, users = map(installer.installed_file, (anchor, USER_LEVEL))
        is_named = any(map(installer.is_named_in, (own, users)))
        return is_named or bool(exclusion(anchor, add=[], drop=[own]))

    return [host.name for host in client_hosts() if host.name in wired or was_wired(host.name)]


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
        host, program = host_for(runtime), find_client(runtime)
        checks = list(installer_for(runtime).check_client(anchor, program))
        can_start = not any(r.check == "interpreter" and r.status == "fault" for r in checks)
        results = (
            check_version(host, program),
            *checks,
            *check_launches(host, anchor, config.loop.relaunch_command),
            *(check_probe(runtime, anchor) if can_start else ()),
            Result("info", "last fired", describe_firings(fired.get(runtime, {}))),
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
        message = "`guard.enforce_lease` is false, so time limits are not enforced."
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
