"""What `cl night` chooses for the person: the clients, the sandbox and the bounds."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from context_lifecycle.errors import Refused, UsageError
from context_lifecycle.guard.budgets import BUDGETS
from context_lifecycle.hosts.command_line import find_client
from context_lifecycle.hosts.host import Host
from context_lifecycle.hosts.registry import client_hosts
from context_lifecycle.lifecycle.task import LAUNCH_PROMPT
from context_lifecycle.models.loop import FLAGS, RunOptions, flag_of
from context_lifecycle.run import sandbox
from context_lifecycle.run.target import RunRequest, Target
from context_lifecycle.secrets import redact

LEASE = {"minutes": 30, "context_tokens": 150_000}
RUN = {"cycles": 12, "until": "10h", "total_usd": 25}
TOKENS_IN_PLACE_OF_DOLLARS = 30_000_000
MAX_TASK_BYTES = 60_000  # it has to fit in one argument of the client's command line
_WHOLE_IN_THE_BRIEF = 500  # characters; a longer task goes into the prompt as well


def slug(task: str) -> str:
    words = re.findall(r"[a-z0-9]+", redact(task).lower())[:4]
    return "-".join(words)[:40].rstrip("-") or "run"


def name_for(task: str) -> str:
    return f"{slug(task)}-{os.urandom(3).hex()}"


def check_length(task: str) -> None:
    if len(task.encode(errors="replace")) > MAX_TASK_BYTES:
        fix = "commit it as a file, and let the task tell the agent to read that."
        raise UsageError(f"The task is longer than {MAX_TASK_BYTES:,} bytes.", fix)


def flag_words(request: RunRequest) -> list[str]:
    """Spells a request as it would be typed, with any words after `--`."""
    lease = asdict(request.lease)
    named = {
        "--resume": request.resume,
        "--session": request.session,
        "--handoff": request.handoff,
        **{BUDGETS[name].flag: amount for name, amount in lease.pop("budgets").items()},
        **{flag_of(key): value or None for key, value in lease.items()},
        **{flag_of(key): value for key, value in request.flags.items() if key in FLAGS},
        "--no-sandbox": request.no_sandbox,
    }
    words = []
    for flag, given in named.items():
        for value in given if isinstance(given, tuple) else [given]:
            if value is not None and value is not False:
                spelt = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
                words += [flag] if value is True else [flag, spelt]
    return [*words, "--", *request.words] if request.words else words


def prompt_for(task: str) -> str:
    return f"{LAUNCH_PROMPT}\n\n{task}" if len(task) > _WHOLE_IN_THE_BRIEF else LAUNCH_PROMPT


def client_named(name: str, flag: str) -> Host:
    hosts = {host.name: host for host in client_hosts()}
    if name not in hosts:
        raise UsageError(f"{flag} {name} is no client.", f"use one of {', '.join(hosts)}.")
    return hosts[name]


def clients_for(runtime: str, target: Target) -> list[Host]:
    """Gives those that were named, else the last run's, else the first installed one."""
    if named := runtime or (target.earlier.runtime if target.earlier else ""):
        names = dict.fromkeys(name.strip() for name in named.split(","))
        return [client_named(name, "--runtime") for name in names]
    if installed := [host for host in client_hosts() if find_client(host.name)]:
        return [max(installed, key=lambda host: host.is_default)]
    programs = ", ".join(host.program for host in client_hosts())
    raise Refused("No agent's client is on PATH.", f"install one of {programs}.")


def night_terms(target: Target, request: RunRequest, hosts: Sequence[Host]) -> Target:
    """Adds to a new session the default limits, and to a resumed one any further instructions."""
    lease, stated = target.lease, target.terms.amounts
    if request.resume and request.lease.task:
        so_far = replace(target, lease=replace(lease, task=None)).terms.task_description
        so_far = so_far or (target.earlier.task if target.earlier else "")
        added = f"\n\n{request.lease.task}"  # it is there already if a refusal came between
        lease = replace(lease, task=(so_far.removesuffix(added) + added).strip())
    if not (target.session or target.handoff):
        if not target.terms.task_description:
            fix = (
                'give one, as in `cl night "Port the tests to pytest"`, or name or pipe in a file.'
            )
            raise UsageError("There is no task.", fix)
        defaults = {
            name: amount
            for name, amount in LEASE.items()
            if _can_keep(hosts, name) and amount < (stated.get(name) or amount + 1)
        }
        lease = replace(lease, budgets=defaults | dict(lease.budgets))
    return replace(target, lease=lease)


def require_sandbox(hosts: Sequence[Host]) -> None:
    if problem := next(filter(None, (sandbox.why_unavailable(host.name) for host in hosts)), None):
        raise Refused(
            f"A night lets the agent run commands only inside a sandbox. {problem.problem}",
            f"{problem.fix} Or add --no-sandbox, if this machine or container is disposable.",
        )


def night_defaults(target: Target, hosts: Sequence[Host], stated: dict[str, Any]) -> dict[str, Any]:
    """Gives the flags that a night adds to those that were typed, kept or configured."""
    defaults: dict[str, Any] = dict(RUN)
    if not (target.session or target.earlier):
        defaults["worktree"] = name_for(target.terms.task_description)
    if not _can_keep(hosts, "usd"):
        del defaults["total_usd"]
        if _can_keep(hosts, "tokens"):
            defaults["total_tokens"] = TOKENS_IN_PLACE_OF_DOLLARS
    elif RunOptions.model_validate(defaults | stated).total_usd:
        defaults["unpriced_tokens"] = TOKENS_IN_PLACE_OF_DOLLARS
    return {key: value for key, value in defaults.items() if key not in stated}


def _can_keep(hosts: Sequence[Host], budget: str) -> bool:
    return all(budget not in host.cannot for host in hosts)
