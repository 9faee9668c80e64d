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

_AS_BASH = """\
for _cl_word; do
  shift; [ "$_cl_flag" = -c ] && _cl_word=$_cl_forget$_cl_word
  _cl_flag=$_cl_word; set -- "$@" "$_cl_word"
done
_cl_enter "$_cl_bash" "$@"
"""


class Fence(Record):
    plan: Callable[[Holes], Plan]
    checkouts: Sequence[str]
    shared: Sequence[str]  # Git's folder and the caches: all that a user's own sandbox may gain
    has_network: bool
    withheld: Sequence[str]  # the variables that commands must not get
    empty_folder: str  # of `cl`'s own, for a back end that has to deny something
    shim_file: str  # named `bash`, and alone in its folder
    wrapper: Sequence[str]  # runs the words after it inside the plan
    variables: Mapping[str, str]  # for the client and its commands
    inner_variables: Mapping[str, str]  # for its commands alone: they would mislead the hook
    tell: Callable[[str], object] = str  # a remark for the user; by default, dropped


class Shim(Record):
    """A client's part of the script that it starts in place of its shell. Both are shell text."""

    is_command: str  # succeeds for an agent's command, and fails for a hook or an MCP server
    # Passes the real shell and its arguments to `_cl_enter`. The text of a command has to begin
    # with `$_cl_forget`, and `_cl_is_inside=1` says that the client has applied the plan itself.
    # By default the shim is called as bash is.
    start: str = _AS_BASH


class BackEnd:
    """A host that can be sandboxed has one, as BACK_END in its `sandbox.py`."""

    shim: Shim | None = None  # with one, each command gets the plan as it then is
    settings_folder = ""  # is made in each checkout, so that it can be read-only
    key_files: tuple[str, ...] = ()  # are hidden, as the logins in its record are
    launch_files: tuple[str, ...] = ()  # its launcher's copies of settings, in a session's `tmp`

    def check(self, command: CommandLine) -> None:
        """Refuses a command that would drop the sandbox, before any session is opened."""

    def confine(self, command: CommandLine, fence: Fence) -> Invocation:
        """`command` is as the host's launcher left it, with the hooks in it."""
        raise NotImplementedError


def deciding_entry(plan: Plan, path: str) -> str:
    while path not in plan and path != (parent := os.path.dirname(path)):
        path = parent
    return path


def access_to(plan: Plan, path: str) -> Access:
    return plan.get(deciding_entry(plan, path), "read")
