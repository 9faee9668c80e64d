"""A run's plan, made once from its flags, its record, its worker, the config and the defaults.

Making a plan changes nothing, and refuses whatever could not work. So `--dry-run` is just that.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel, ValidationError

from context_lifecycle.config import trust
from context_lifecycle.config.documents import describe_mistake
from context_lifecycle.errors import Refused, UsageError
from context_lifecycle.guard.facts import Scope
from context_lifecycle.hosts.command_line import CommandLine, recognise
from context_lifecycle.hosts.launching import Launcher, launcher_for, night_command
from context_lifecycle.io import git
from context_lifecycle.io.checkouts import checkout_of, source_of
from context_lifecycle.lifecycle.requests import LeaseRequest, overlaid
from context_lifecycle.models.handoff import SandboxFields, terms_of
from context_lifecycle.models.loop import RunFields, RunOptions, deadline_from, flag_of
from context_lifecycle.models.run import RunRecord
from context_lifecycle.run import night, sandbox
from context_lifecycle.run.enforceable import check_enforceable
from context_lifecycle.run.target import (
    Flags,
    RunRequest,
    Target,
    choose,
    run_in_worktree,
    with_earlier_run,
)
from context_lifecycle.session.bindings import in_agent_shell
from context_lifecycle.testing.commands import no_gate_remark
from context_lifecycle.text import one_line
from context_lifecycle.workspace.copy import check_name

# A client is told that its lease has ended and needs a response or two to save; others are not.
CLIENT_GRACE_SECONDS, PROCESS_GRACE_SECONDS = 60.0, 5.0
_MASK = "[redacted"


@dataclass(frozen=True)
class Plan:
    request: RunRequest  # with what a resume keeps of the earlier one
    typed: Flags  # the flags of this very command, whose commands the person has thus approved
    target: Target
    options: RunOptions
    defaults: Flags  # what a night has added to the request
    continues: RunRecord | None  # the record that this run goes on in
    repo: str  # the person's checkout; empty outside Git
    base: str  # the commit that a new run starts from
    deadline: float | None
    launchers: Sequence[Launcher]  # the first, and those that take over
    remarks: Sequence[str] = ()

    @property
    def command(self) -> CommandLine:
        return self.launchers[0].command

    @property
    def is_loop(self) -> bool:
        return "cycles" in self.options.model_fields_set

    @property
    def may_wait(self) -> bool:
        return self.is_loop or "max_wait" in self.options.model_fields_set

    @property
    def grace(self) -> float:
        default = CLIENT_GRACE_SECONDS if self.command.runtime else PROCESS_GRACE_SECONDS
        return default if self.options.grace is None else self.options.grace

    def reviewer(self, prompt: str) -> Launcher:
        name, is_sandboxed = self.options.review, self.target.is_sandboxed
        night.client_named(name, "--review")
        args = self.options.client_args.get(name, [])
        if self.request.is_night and name == self.command.runtime:
            args = [*args, *self.request.words]
        command = night_command(name, prompt, args, os.environ, sandboxed=is_sandboxed)
        return launcher_for(command, self.target.anchor, self.launchers[0].cwd, loops=True)


def parse_flags(flags: Flags) -> RunOptions:
    try:
        return RunOptions.model_validate(flags)
    except ValidationError as invalid:
        (key, *_), problem, fix = describe_mistake(invalid.errors()[0])
        raise UsageError(f"{flag_of(str(key))} {flags[str(key)]} {problem}.", fix) from None


def make_plan(typed: RunRequest) -> Plan:
    target = choose(typed)
    configured = _configured(target)
    target = with_earlier_run(target, typed, {**configured, **typed.flags}.get("worktree"))
    request = _with_kept_flags(typed, target.earlier)
    stated, defaults = {**configured, **request.flags}, {}
    if request.is_night:
        hosts = night.clients_for(parse_flags(stated).runtime, target)
        target = night.night_terms(target, request, hosts)
        defaults = night.night_defaults(target, hosts, stated)
    options = parse_flags(defaults | stated)
    _require_trust(options, typed, request, target.anchor)
    if request.no_sandbox and (options.sandbox or target.is_sandboxed):
        raise UsageError("--no-sandbox cannot lift a sandbox among the terms.", "drop one of them.")
    if request.is_night and not request.no_sandbox:
        night.require_sandbox(hosts)
        options.sandbox = True
    target = _with_sandbox(target, options)
    if request.is_night:
        commands = list(_night_commands([host.name for host in hosts], request, target, options))
    else:
        commands = [recognise(request.words, os.environ)]
    here, loops = os.getcwd(), options.cycles > 1 or request.is_night
    continues, checkout = _continued(target, options.worktree), checkout_of(here) or ""
    source = options.worktree and (continues.repo if continues else source_of(checkout))
    repo = source or checkout
    plan = Plan(
        request=request,
        typed=typed.flags,
        target=target,
        options=options,
        defaults=defaults,
        continues=continues,
        repo=repo,
        base=(continues and continues.base) or _base(repo, options),
        deadline=_deadline(options.until),
        launchers=[launcher_for(command, target.anchor, here, loops=loops) for command in commands],
    )
    return replace(plan, remarks=list(dict.fromkeys(filter(None, _check(plan)))))


def _configured(target: Target) -> dict[str, Any]:
    """An agent's run is on its handoff's terms alone: `cycles` would give it fresh leases."""
    if in_agent_shell(os.environ) and target.session and not target.resumes:
        return {}

    def keys_of(block: BaseModel, model: type[BaseModel]) -> dict[str, Any]:
        return block.model_dump(include=set(model.model_fields), exclude_unset=True)

    def held_for(owner: str) -> dict[str, Any]:
        """Gives the checks and totals that the agent's own commands have taken from the config."""
        policy = target.session.policy if target.session else None
        pairs = policy.run_limits.items() if policy and policy.is_held else ()
        return {k.rpartition("/")[2]: v for k, v in pairs if k.rpartition("/")[0] == owner}

    keys = keys_of(target.config.loop, RunOptions) | held_for("")
    if target.terms.validation_command.strip():
        keys.pop("validation_command", None)
    worker = target.config.worker(target.terms.target_worker_id)
    own = keys_of(worker, RunFields) if worker else {}
    held = held_for(name) if (name := target.terms.target_worker_id) else {}
    return keys | own | {key: value for key, value in held.items() if key in RunFields.model_fields}


def _with_kept_flags(typed: RunRequest, earlier: RunRecord | None) -> RunRequest:
    """A run's flags last through a resume, as if they were given again."""
    if not earlier:
        return typed
    kept = earlier.flags | ({"worktree": earlier.name} if earlier.branch else {})
    if (deadline_from(str(kept.get("until", "")), time.time()) or 0) <= time.time():
        kept.pop("until", None)  # a date that has passed
    if earlier.is_night and not typed.is_night:
        kept.pop("cycles", None)  # the person may be taking over by hand
    request = replace(typed, flags={**kept, **typed.flags})
    if not (typed.is_night and earlier.is_night):
        return request
    first = str(request.flags.get("runtime", earlier.runtime)).partition(",")[0]
    words = typed.words or (earlier.client_args if first == earlier.runtime else ())
    if not typed.words and any(_MASK in word for word in words):
        problem = "The client's flags held a secret, so the run did not keep them."
        raise Refused(problem, "give them again, after `--`.")
    had_none = earlier.no_sandbox and not typed.lease.sandbox
    return replace(request, words=words, no_sandbox=typed.no_sandbox or had_none)


def _require_trust(options: RunOptions, typed: RunRequest, kept: RunRequest, anchor: str) -> None:
    """Refuses a command that a file names and this user has not approved."""
    for key, command in options.run_commands.items():
        is_used = key != "worktree_setup" or options.worktree
        if is_used and key not in typed.flags and trust.approver(anchor, command) != "person":
            whose, fix = "the config", "read it, and run `cl trust`."
            if key in kept.flags:
                whose, fix = "the last run", f"read it, and give it as {flag_of(key)}."
            raise Refused(f"The `{key}` of {whose} is not trusted here: {one_line(command)}", fix)


def _with_sandbox(target: Target, wanted: SandboxFields) -> Target:
    """Adds to the terms what `loop:` or a night says about the sandbox."""
    scope = target.terms.worker_scope
    own = LeaseRequest().with_sandbox_of(scope)
    if own.with_sandbox_of(wanted) == own:
        return target
    if target.session and not target.resumes:
        if wanted.sandbox > scope.sandbox or wanted.no_network > scope.no_network:
            problem = "That session's terms lack the sandbox that this run has to have."
            raise Refused(problem, "add --resume, for a fresh lease that has it.")
        return target
    lease = target.lease.with_sandbox_of(wanted)
    handoff = target.handoff and overlaid(target.handoff, lease, target.anchor)
    return replace(target, lease=lease, handoff=handoff)


def _night_commands(
    names: Sequence[str], request: RunRequest, target: Target, options: RunOptions
) -> Iterator[CommandLine]:
    prompt = night.prompt_for(target.terms.task_description)
    for name in names:
        args = [*options.client_args.get(name, []), *(request.words if name == names[0] else ())]
        yield night_command(name, prompt, args, os.environ, sandboxed=target.is_sandboxed)


def _continued(target: Target, worktree: str) -> RunRecord | None:
    earlier = target.earlier
    is_moved = earlier and earlier.branch and earlier.name != worktree
    if earlier and is_moved and run_in_worktree(target.anchor, earlier.name):
        problem = f"The work of the run {earlier.name} is in its own copy, and nowhere else."
        raise Refused(problem, f"drop --worktree, or start a new run with --base {earlier.branch}.")
    if worktree:
        return run_in_worktree(target.anchor, worktree)
    return earlier if earlier and not earlier.branch else None


def _base(repo: str, options: RunOptions) -> str:
    if not repo and (options.worktree or options.commit):
        what = "A working copy" if options.worktree else "--commit"
        fix = 'run `git init` and commit, or work in place with --worktree "" and no --commit.'
        raise Refused(f"{what} needs a Git repository, and {os.getcwd()} is in none.", fix)
    if options.worktree:
        check_name(repo, options.worktree)
    elif options.base:
        raise UsageError("--base says where a run's branch starts.", "add --worktree NAME.")
    elif options.commit:
        git.git_bytes(repo, "rev-parse", "--git-dir")  # for its reason, if Git will not work here
    if not options.base:
        return repo and git.head(repo)
    ref = f"{options.base}^{{commit}}"
    if commit := git.ask_git(repo, "rev-parse", "-q", "--verify", "--end-of-options", ref):
        return commit
    raise UsageError(f"--base {options.base} is no commit here.", "see `git branch --all`.")


def _deadline(until: str) -> float | None:
    deadline = deadline_from(until, time.time()) if until else None
    if deadline and deadline <= time.time():
        raise UsageError(f"--until {until} has passed.", "give a later time.")
    return deadline


def _check(plan: Plan) -> Iterator[str]:
    """Refuses what could not be enforced, and yields what the person should know beforehand."""
    options, target, is_night = plan.options, plan.target, plan.request.is_night
    if options.gate and not (options.worktree or target.config.snapshots):
        problem = "--gate undoes a cycle from its snapshots, and the config turns those off."
        raise Refused(problem, "remove `snapshots: false`, add --worktree, or use --validate.")
    if plan.continues and plan.typed.get("base") not in (None, plan.continues.flags.get("base")):
        problem = f"The run {plan.continues.name} has started already, so --base cannot move it."
        raise Refused(problem, "drop --base, or choose another name.")
    reviewers = [plan.reviewer("")] if options.review else []
    for launcher in (*plan.launchers, *reviewers):
        if target.is_sandboxed:
            sandbox.check(launcher.command)
        yield check_enforceable(launcher.command, target, options)
    for launchers in filter(None, (plan.launchers, reviewers)) if is_night else ():
        yield from _account_remarks(launchers, options)
    if target.is_sandboxed:
        passes = (*plan.request.lease.pass_env, *plan.request.lease.pass_path)
        scope = Scope(**terms_of(target.terms)["scope"])
        yield from sandbox.remarks(scope, target.anchor, os.environ, typed=passes)
    elif target.terms.worker_scope.no_network:
        raise Refused("Only the sandbox can turn the network off.", "use it, or drop --no-network.")
    elif is_night:
        yield "There is no sandbox: a program that the agent starts can do all that you can."
    is_checked = options.gate.strip() or options.validation_command.strip()
    if (is_night or options.worktree) and not (is_checked or target.terms.validation_command):
        yield no_gate_remark(os.getcwd())
    if options.gate and not options.worktree:
        yield (
            "Without --worktree, your own edits count as the agent's while its programs run, "
            "and would be undone with a cycle that breaks the gate."
        )


def _account_remarks(launchers: Sequence[Launcher], options: RunOptions) -> Iterator[str]:
    """Says who pays for each of these clients. Refuses if none of them is logged in."""
    payers = [launcher.who_pays() for launcher in launchers]
    if not any(payer.is_logged_in for payer in payers):
        problem = " ".join(payer.sentence for payer in payers)
        raise Refused(problem, "do that, or name another client.")
    for launcher, payer in zip(launchers, payers, strict=True):
        host = launcher.host
        yield payer.sentence
        yield from (host.cannot[name] for name in (*night.LEASE, "usd") if name in host.cannot)
        if options.reserve is not None and not (launcher.keeps_reserve and payer.is_subscription):
            yield f"{host.title} gives no reading here, so --reserve cannot be kept."
