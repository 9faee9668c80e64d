"""The facts about one client that the rest of `cl` needs. Each `hosts/NAME/record.py` holds one."""

from __future__ import annotations

import os

from context_lifecycle.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping


class Host(Record):
    """A path outside the project is a template for `expand`, and may name a file or a folder."""

    name: str  # its folder, and the value of `--runtime`
    title: str
    is_default: bool = False  # a plain `cl init` sets it up

    program: str = ""  # empty: no client that `cl` can set up or start
    program_pattern: str = ""  # matches its other spellings: a package, a file that installers use
    other_programs: tuple[str, ...] = ()  # further names that start it
    packages: tuple[str, ...] = ()  # pieces of the paths at which it is installed
    tested_version: str = ""
    fails_open_before: str = ""  # older versions run a call when its hook crashes

    project_settings: tuple[str, ...] = ()  # from a checkout's root; all that can turn hooks off
    user_settings: tuple[str, ...] = ()  # the same for the user, and for the machine
    instruction_names: tuple[str, ...] = ()  # files that it loads, in any folder of a project
    logins: tuple[str, ...] = ()
    scratch: tuple[str, ...] = ()  # where it keeps an agent's plans and notes; `*` is one name
    worktrees: str = ""  # where it makes worktrees, from a checkout's root

    id_variable: str = ""  # names the conversation in the agent's shell
    agent_variable: str = ""  # set in the agent's shell, and not in a person's
    shell_variables: tuple[str, ...] = ()  # whatever else ties a process to a running client
    terminal_variables: tuple[str, ...] = ()  # exported empty, they keep it in its own terminal

    hooks_off_flags: tuple[str, ...] = ()
    remote_flags: tuple[str, ...] = ()  # these move the work to another process
    continuing_flags: tuple[str, ...] = ()  # these keep an earlier conversation's context

    subagent_kinds: tuple[str, ...] = ()  # built in; listed where `cannot` speaks of subagents
    subagent_folders: tuple[str, ...] = ()  # further kinds are files here: the project's first
    distill_variables: str = ""  # patterns for those that choose its provider, account and model

    tool_namespace: str = ""  # begins some of its tools' names, and tells a reader nothing
    runs_hooks_of: tuple[str, ...] = ()  # other hosts, whose installed hooks it fires too
    cannot: Mapping[str, str] = {}  # a budget's or a promise's name, and why not

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.id_variable, self.agent_variable, *self.shell_variables)))


def variable_in(template: str) -> str:
    return template[2:].partition(":-")[0] if template.startswith("${") else ""


def expand(template: str, env: Mapping[str, str]) -> str:
    """Expands `~/a` or `${VARIABLE:-~/a}/b` as a shell does."""
    if variable := variable_in(template):
        default, _, rest = template.partition(":-")[2].partition("}")
        template = (env.get(variable) or default) + rest
    if template == "~" or template.startswith("~/"):
        return (env.get("HOME") or os.path.expanduser("~")) + template[1:]
    return template
