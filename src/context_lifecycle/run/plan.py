"""What is the same in every cycle of a run. Making a plan refuses what could not work."""

from __future__ import annotations

import os
import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from context_lifecycle.errors import Refused, UsageError
from context_lifecycle.hosts.command_line import CommandLine, recognise
from context_lifecycle.hosts.registry import launcher_class
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.lifecycle.completion import Check
from context_lifecycle.lifecycle.requests import LeaseRequest
from context_lifecycle.models.loop import RunOptions, deadline_from
from context_lifecycle.run import options as run_options
from context_lifecycle.run import sandbox
from context_lifecycle.run.enforceable import check_enforceable
from context_lifecycle.run.options import Flags
from context_lifecycle.run.target import Choice, Target, choose
from context_lifecycle.secrets import redact
from context_lifecycle.text import one_line

# A client is told that its lease has ended and needs a response or two to save; others are not.
CLIENT_GRACE_SECONDS, PROCESS_GRACE_SECONDS = 60.0, 5.0


class Typed(NamedTuple):
    """What the person typed, for the command that continues the work."""

    subcommand: str
    flags: Flags
    rest: Sequence[str]


@dataclass(frozen=True)
class RunRequest:
    """The command line of `cl run`."""

    words: Sequence[str]
    lease: LeaseRequest
    flags: Flags
    choice: Choice
    shorthand: Typed | None = None  # the command that stands for this one


@dataclass(frozen=True)
class Plan:
    request: RunRequest
    command: CommandLine
    target: Target
    options: RunOptions
    deadline: float | None
    kept_flags: Flags
    remarks: Sequence[str]

    @property
    def is_loop(self) -> bool:
        return "cycles" in self.options.model_fields_set

    @property
    def may_wait(self) -> bool:
        asked = self.is_loop or "max_wait" in self.options.model_fields_set
        return asked and bool(self.command.runtime)

    @property
    def may_relaunch(self) -> bool:
        return self.options.cycles > 1 or self.may_wait

    @property
    def grace(self) -> float:
        default = CLIENT_GRACE_SECONDS if self.command.runtime else PROCESS_GRACE_SECONDS
        return default if self.options.grace is None else self.options.grace

    @property
    def is_headless_client(self) -> bool:
        night = self.command.runtime and launcher_class(self.command.runtime)
        return bool(night and (night.is_headless_with(self.command.options) or not os.isatty(0)))

    @property
    def has_person(self) -> bool:
        """Somebody may be typing at the program."""
        return os.isatty(0) and not self.is_loop and not self.is_headless_client

    @property
    def gate(self) -> Check | None:
        return self._check("gate")

    @property
    def validation(self) -> Check | None:
        """The run's own. It takes the place of any in the session's terms."""
        return self._check("validation_command")

    def _check(self, key: str) -> Check | None:
        """A flag's command runs where it was typed, and a file's at the checkout's root."""
        command, here = getattr(self.options, key).strip(), os.getcwd()
        was_typed = key in self.kept_flags
        folder = here if was_typed else checkout_of(here) or here
        return Check(command, folder, self.options.validation_timeout_seconds) if command else None

    @property
    def shown_command(self) -> str:
        return one_line(redact(shlex.join(self.request.words)), 500)

    def resume_command(self, session_id: str) -> str:
        request = self.request
        typed = request.shorthand or Typed("run", request.flags, ["--", *request.words])
        flags = dict(typed.flags)
        flags.pop("notify", None)  # this is saved for Git, and its address may be a secret
        if self.deadline and deadline_from(self.options.until, self.deadline) == self.deadline:
            flags.pop("until", None)  # a date, which may have passed by then
        words = ["cl", typed.subcommand, "--resume", "--session", session_id]
        words += [*run_options.spelt(LeaseRequest(), flags), *typed.rest]
        return redact(shlex.join(words))


def make_plan(request: RunRequest) -> Plan:
    """Changes nothing, so that a refusal leaves no trace."""
    run_options.checked(request.flags)
    command = recognise(request.words, os.environ)
    target = choose(request.lease, request.choice, request.flags)
    options = run_options.resolve(request.flags, target)
    if options.sandbox and not target.terms.worker_scope.sandbox:
        target = _sandboxed(target)
    if target.is_sandboxed:
        sandbox.check(command)
    if options.gate and not target.config.snapshots:
        problem = "--gate undoes a cycle from its snapshots, and the config turns those off."
        raise Refused(problem, "remove `snapshots: false`, or use --validate.")
    deadline = deadline_from(options.until, time.time()) if options.until else None
    if deadline and deadline <= time.time():
        raise UsageError(f"--until {options.until} has passed.", "give a later time.")
    remarks = [check_enforceable(command, target, options)]
    if options.gate and not options.worktree:
        remarks.append(
            "Without --worktree, your own edits count as the agent's while its programs run, "
            "and would be undone with a cycle that breaks the gate."
        )
    kept = run_options.kept_flags(request.flags, target)
    return Plan(request, command, target, options, deadline, kept, list(filter(None, remarks)))


def _sandboxed(target: Target) -> Target:
    if target.handoff:
        target.handoff.worker_scope.sandbox = True
    elif target.session and not target.resumes:
        problem = "`loop.sandbox` is on, and that session's terms have no sandbox."
        raise Refused(problem, "add --resume, for a fresh lease that has one.")
    return replace(target, request=replace(target.request, sandbox=True))
