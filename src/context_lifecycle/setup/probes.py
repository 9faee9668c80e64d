"""Proving with real calls and writes, in a scratch folder, that the hook and the sandbox work."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence

from context_lifecycle.config.paths import config_candidates
from context_lifecycle.hosts.diagnosis import Gate, Result, fix_for, shown
from context_lifecycle.hosts.registry import installer_for
from context_lifecycle.hosts.wiring import is_this_cl
from context_lifecycle.io import git
from context_lifecycle.io.files import write_atomic
from context_lifecycle.models.config import CLConfig
from context_lifecycle.sandbox import entrance
from context_lifecycle.text import one_line

# Running the installed hook against a throwaway lease, as the client would run it.

_BUDGET = 3  # the first call fills the cache; the rest, and the denial, are timed
_CONFIG = f"""
default_worker: probe
workers: [{{id: probe, max_tool_calls: {_BUDGET}}}]
snapshots: false
"""
_TIMEOUT_SECONDS = 30
_SLOW_SECONDS = 1.0
_USER_FOLDERS = ("XDG_STATE_HOME", "XDG_CONFIG_HOME", "AGENT_MEMORY_DIR")
_STRAY_TEXT = "prints stray text, which voids a denial"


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
        write_atomic(config_candidates(anchor)[0], _CONFIG, sync=False)
        elsewhere = dict.fromkeys(_USER_FOLDERS, f"{anchor}/state")
        env = {**os.environ, **elsewhere, "CL_ANCHOR": anchor, "CL_SESSION_ID": ""}
        for number in range(_BUDGET + 1):
            try:
                took, answer = _timed(gate.argv, env, anchor, gate.payload(anchor, number))
                flaw = _flaw(gate, answer, must_deny=number == _BUDGET)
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
        "ok", "probe", f"A lease of {_BUDGET} calls let {_BUDGET} pass and denied the next."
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
