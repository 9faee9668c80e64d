"""Running the installed hook against a throwaway lease, as the client would run it."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence

from context_lifecycle.doctor.hook_files import Handler, HookFiles
from context_lifecycle.hosts import wiring
from context_lifecycle.hosts.diagnosis import Result
from context_lifecycle.io import git
from context_lifecycle.io.files import write_atomic
from context_lifecycle.lease import opening
from context_lifecycle.lease.requests import LeaseRequest
from context_lifecycle.store.exports import session_variables
from context_lifecycle.text import one_line

_BUDGET = 3  # the first call fills the cache; the rest, and the denial, are timed
_TIMEOUT_SECONDS = 30
_SLOW_SECONDS = 1.0
_SHELLS = {"claude": "sh", "codex": "bash"}
# Codex drops an answer that has any other key, and runs the call.
_KEYS = {"hookSpecificOutput", "systemMessage"}
_SPECIFIC_KEYS = {
    *("hookEventName", "additionalContext", "permissionDecision", "permissionDecisionReason")
}


def check_probe(files: HookFiles) -> Iterator[Result]:
    gates = {h.command: h for h in files.handlers if h.event == "PreToolUse" and files.words(h)}
    for handler in gates.values():
        if _came_with_the_repository(files, handler):
            message = f"Git tracks {files.name(handler.file)}, so its program was not run."
            yield Result("fault", "probe", message, files.fix_for(handler.file))
        else:
            yield from _probe(files, handler)


def _came_with_the_repository(files: HookFiles, handler: Handler) -> bool:
    is_ours = wiring.is_this_cl(files.words(handler)[0])
    return not is_ours and bool(git.ask_git(files.anchor, "ls-files", "--", handler.file))


def _probe(files: HookFiles, handler: Handler) -> Iterator[Result]:
    argv, seconds = [_SHELLS[files.runtime], "-c", handler.command], []
    with tempfile.TemporaryDirectory() as scratch:
        anchor = os.path.realpath(scratch)
        write_atomic(f"{anchor}/.context/config.yaml", 'clp_version: "0.1"\n', sync=False)
        paths = opening.start(anchor, LeaseRequest(budgets={"tool_calls": _BUDGET})).paths
        elsewhere = dict.fromkeys(("XDG_STATE_HOME", "AGENT_MEMORY_DIR"), f"{anchor}/state")
        env = {**os.environ, **session_variables(paths), **elsewhere}
        for number in range(_BUDGET + 1):
            try:
                took, answer = _timed(argv, env, anchor, _payload(anchor, number))
                flaw = _flaw(answer, must_deny=number == _BUDGET)
            except subprocess.TimeoutExpired:
                flaw = f"gave no answer in {_TIMEOUT_SECONDS} seconds"
            if flaw:
                is_noise = "stray text" in flaw
                fix = "find what prints it: a shell start-up file, BASH_ENV or sitecustomize."
                message = f"The hook in {files.name(handler.file)} {flaw}."
                yield Result(
                    "fault", "probe", message, fix if is_noise else files.fix_for(handler.file)
                )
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


def _payload(cwd: str, number: int) -> str:
    call = {"tool_name": "Bash", "tool_input": {"command": "ls"}, "tool_use_id": f"probe-{number}"}
    return json.dumps({"hook_event_name": "PreToolUse", "session_id": "probe", "cwd": cwd} | call)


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


def _flaw(answer: subprocess.CompletedProcess[str], *, must_deny: bool) -> str:
    if answer.returncode:
        said = one_line("".join(answer.stderr.splitlines()[-1:])).rstrip(".")
        return f"exits with code {answer.returncode}" + (f": {said}" if said else "")
    try:
        body = dict(json.loads(answer.stdout.strip() or "{}"))
        specific = dict(body.get("hookSpecificOutput", {}))
    except (ValueError, TypeError):
        return f"prints stray text, which voids a denial: {one_line(answer.stdout, 60)}"
    reason = specific.get("permissionDecisionReason")
    denies = specific.get("permissionDecision") == "deny" and reason
    if not must_deny:
        return f"denies a harmless call: {one_line(str(reason))}" if denies else ""
    if not denies:
        return "let a call through after the lease was spent"
    is_exact = specific.get("hookEventName") == "PreToolUse" and set(specific) <= _SPECIFIC_KEYS
    return "" if is_exact and set(body) <= _KEYS else "denies in a form that a client may ignore"
