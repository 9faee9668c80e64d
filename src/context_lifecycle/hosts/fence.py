"""A sandbox's plan as plain values, and what a host does with it."""

from __future__ import annotations

import os

from context_lifecycle.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from typing import Literal

    from context_lifecycle.hosts.command_line import CommandLine
    from context_lifecycle.hosts.launching import Invocation

    Access = Literal["write", "read", "deny"]
    Plan = Mapping[str, Access]  # the deepest entry wins; what none covers is `read`
    Holes = Literal["any", "folders", "none"]  # what a back end can open inside a `read` folder

FOLDER_VARIABLE = "CL_SANDBOX"


class Fence(Record):
    plan: Callable[[Holes], Plan]
    checkouts: Sequence[str]
    shared: Sequence[str]  # Git's folder and the caches: all that a user's own sandbox may gain
    empty_folder: str  # of `cl`'s own, for a back end that has to deny something
    entrance: str  # a shell script to source, which runs "$@" inside the current plan
    wrapper: Sequence[
        str
    ]  # with more of bubblewrap's options, `--` and a command, runs that inside
    shim_file: str  # where a back end may keep a script
    variables: Mapping[str, str]  # for the client and its commands
    inner_variables: Mapping[str, str]  # for its commands alone: they would mislead the hook
    tell: Callable[[str], object] = str  # a remark for the user; by default, dropped


class BackEnd:
    """A host that can be sandboxed has one, as BACK_END in its `sandbox.py`."""

    needs_bubblewrap = True  # otherwise it can serve where there is none, as on macOS
    follows_the_plan = False  # it reads the plan for each command, so the hook keeps that current

    def check(self, command: CommandLine) -> None:
        """Refuse a command that would drop the sandbox, before any session is opened."""

    def confine(self, command: CommandLine, fence: Fence) -> Invocation:
        """`command` is as the host's launcher left it, with the hooks in it."""
        raise NotImplementedError

    def wrapper(self, fence: Fence, env: Mapping[str, str]) -> list[str]:
        """Words that run any command inside the plan without bubblewrap, if the host has such."""
        return []


def deciding_entry(plan: Plan, path: str) -> str:
    while path not in plan and path != "/":
        path = os.path.dirname(path)
    return path


def access_to(plan: Plan, path: str) -> Access:
    return plan.get(deciding_entry(plan, path), "read")
