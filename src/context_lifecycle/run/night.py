"""The `cl run` that `cl night` stands for."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from context_lifecycle.errors import Refused, UsageError
from context_lifecycle.guard.budgets import BUDGETS
from context_lifecycle.hosts.command_line import find_client
from context_lifecycle.hosts.host import Host
from context_lifecycle.hosts.launching import night_command
from context_lifecycle.hosts.registry import back_end_for, records
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.lifecycle.requests import LeaseRequest
from context_lifecycle.run import options, sandbox
from context_lifecycle.run.bounds import clock_time
from context_lifecycle.run.options import Flags
from context_lifecycle.run.plan import Plan, RunRequest, Typed
from context_lifecycle.run.target import Choice, Target, choose
from context_lifecycle.secrets import redact
from context_lifecycle.session.runs import run_of
from context_lifecycle.text import count, dollars

Fence = Literal["cl", "own", "none"]

LEASE = {"minutes": 30, "context_tokens": 150_000}
RUN = {"cycles": 12, "until": "10h", "total_usd": 25}
TOKENS_IN_PLACE_OF_DOLLARS = 30_000_000
PROMPT = "Work on the task in your brief. Nobody is here to ask. Checkpoint before you stop."
_WHOLE_IN_THE_BRIEF = 500  # characters; a longer task goes into the prompt as well


@dataclass(frozen=True)
class Night:
    """The command line of `cl night`."""

    lease: LeaseRequest  # with the task
    flags: Flags
    choice: Choice
    runtime: str | None
    no_sandbox: bool
    client_args: Sequence[str]


def expand(night: Night) -> tuple[RunRequest, list[str]]:
    """The run, and what the person should know of the choices that were made for them."""
    target = choose(night.lease, night.choice, {**RUN, **night.flags})
    task = night.lease.task or target.terms.task_description
    if not (task or target.session):
        fix = 'give one, as in `cl night "Port the tests to pytest"`, or name or pipe in a file.'
        raise UsageError("There is no task.", fix)
    host = _host(night.runtime, target)
    fence, remark = _fence(host, night, target)
    prompt = f"{PROMPT}\n\n{task}" if len(task) > _WHOLE_IN_THE_BRIEF else PROMPT
    command = night_command(
        host.name, prompt, night.client_args, os.environ, sandboxed=fence == "cl"
    )
    words = [*command.head, *command.args]
    lease = night.lease
    if not target.session:
        lease = replace(lease, budgets=_lease_defaults(host, target) | dict(lease.budgets))
    if night.choice.handoff is None or night.choice.resume:
        lease = replace(lease, sandbox=lease.sandbox or fence == "cl")
    elif fence == "cl" and not target.terms.worker_scope.sandbox:
        problem = "That handoff has no sandbox, and a night grants the shell only inside one."
        raise Refused(problem, "issue it with --sandbox, or add --no-sandbox.")
    else:
        lease = night.lease
    flags = _run_defaults(host, night, target, task) | dict(night.flags)
    if flags.get("worktree") and not checkout_of(os.getcwd()):
        fix = 'run `git init` and commit, or work in place with --worktree "".'
        raise Refused("A night works in a Git worktree, and this is no repository.", fix)
    own = ["--runtime", host.name, *["--no-sandbox"] * night.no_sandbox]
    typed = Typed(
        "night", night.flags, [*own, *["--"] * bool(night.client_args), *night.client_args]
    )
    remarks = [remark, *(host.cannot[b] for b in (*LEASE, "usd") if b in host.cannot)]
    return RunRequest(words, lease, flags, night.choice, typed), list(filter(None, remarks))


def _host(runtime: str | None, target: Target) -> Host:
    """The one that was named, else the last run's, else an installed one: the default first."""
    hosts = {host.name: host for host in records()}
    earlier = run_of(target.session.paths) if target.session else None
    if runtime is not None and runtime not in hosts:
        raise UsageError(f"--runtime {runtime} is no client.", f"use one of {', '.join(hosts)}.")
    if named := hosts.get(runtime or (earlier.runtime if earlier else "")):
        return named
    installed = [host for host in hosts.values() if find_client(host.name)]
    if not installed:
        programs = ", ".join(host.program for host in hosts.values())
        raise Refused("No agent's client is on PATH.", f"install one of {programs}.")
    return max(installed, key=lambda host: host.is_default)


def _fence(host: Host, night: Night, target: Target) -> tuple[Fence, str]:
    if target.terms.worker_scope.sandbox or options.configured(target).get("sandbox"):
        if night.no_sandbox:
            problem = "--no-sandbox cannot lift a sandbox that is among the terms."
            raise UsageError(problem, "drop one of the two.")
        return "cl", ""
    if night.no_sandbox:
        return (
            "none",
            "There is no sandbox: a program that the agent starts can do all that you can.",
        )
    if not (ours := sandbox.why_unavailable(host.name)):
        return "cl", ""
    raise Refused(
        f"A night grants the shell only inside a sandbox. {ours.problem}",
        "add --no-sandbox, if this machine or container is fence enough."
        + f" Or {ours.fix}" * bool(back_end_for(host.name)),
    )


def _lease_defaults(host: Host, target: Target) -> dict[str, float]:
    """A default never loosens a worker's own limit."""
    stated = target.terms.amounts
    return {
        name: amount
        for name, amount in LEASE.items()
        if name not in host.cannot and amount < (stated.get(name) or amount + 1)
    }


def _run_defaults(host: Host, night: Night, target: Target, task: str) -> dict[str, Any]:
    """Each gives way to a key of the config, and to what a resume takes over."""
    stated = {**options.configured(target), **options.inherited(target), **night.flags}
    defaults: dict[str, Any] = dict(RUN)
    if not target.session:
        words = re.findall(r"[a-z0-9]+", redact(task).lower())[:4]
        defaults["worktree"] = "-".join([*words, os.urandom(2).hex()])[-48:].lstrip("-")
    if "usd" in host.cannot:
        del defaults["total_usd"]
        if "tokens" not in host.cannot:
            defaults["total_tokens"] = TOKENS_IN_PLACE_OF_DOLLARS
    elif options.checked(defaults | stated).total_usd:
        defaults["unpriced_tokens"] = TOKENS_IN_PLACE_OF_DOLLARS
    return {key: value for key, value in defaults.items() if key not in stated}


def as_command(request: RunRequest) -> str:
    named = {"--session": request.choice.session, "--handoff": request.choice.handoff}
    choice = ["--resume"] * request.choice.resume + [f"{k}={v}" for k, v in named.items() if v]
    flags = options.spelt(request.lease, request.flags)
    return redact(shlex.join(["cl", "run", *choice, *flags, "--", *request.words]))


def most_it_may_spend(plan: Plan) -> str:
    limits = ", ".join(_limits(plan))
    return f"At most: {limits}. A limit on dollars or tokens can bind one response late."


def _limits(plan: Plan) -> Iterator[str]:
    run, each = plan.options, plan.target.terms.amounts
    usd = min(filter(None, (run.total_usd, (each.get("usd") or 0) * run.cycles)), default=0)
    unpriced = f" (or {count(run.unpriced_tokens, 'token')}, if the model has no price)"
    yield dollars(usd) + unpriced * bool(run.unpriced_tokens) if usd else "any number of dollars"
    if run.total_tokens:
        yield count(run.total_tokens, "token")
    minutes = each.get("minutes")
    yield count(run.cycles, "cycle") + (
        f" of {BUDGETS['minutes'].spell(minutes)}" if minutes else ""
    )
    if plan.deadline:
        yield f"until {clock_time(plan.deadline)}"
