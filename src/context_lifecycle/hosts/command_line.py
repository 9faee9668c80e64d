"""What a command line starts: one of the clients, or a program with no hooks."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from context_lifecycle.errors import Refused, UsageError
from context_lifecycle.hosts.registry import client_hosts, host_for

# Programs that start their first operand, with the words that may come before it.
_LAUNCHERS = {
    **dict.fromkeys(("npx", "bunx", "pnpx", "node"), r"-.*"),
    **dict.fromkeys(("pnpm", "yarn", "bun", "npm"), r"-.*|dlx|exec|x"),
    **dict.fromkeys(("timeout", "nice", "nohup", "caffeinate"), r"-.*|[\d.]+[smhd]?"),
    "env": r"\w+=.*",
}


@dataclass(frozen=True)
class CommandLine:
    runtime: str  # empty: it has no hooks
    head: Sequence[str]  # up to and including the word that names it
    args: Sequence[str]
    env: Mapping[str, str]

    @property
    def name(self) -> str:
        return self.runtime or os.path.basename(self.head[0])

    @property
    def options(self) -> Sequence[str]:
        """The arguments before `--`."""
        return self.args[: self.args.index("--")] if "--" in self.args else self.args

    @property
    def variables(self) -> dict[str, str]:
        """Its environment, with what `env NAME=VALUE` adds."""
        assigned = (word.partition("=") for word in self.head[1:-1])
        return {**self.env, **{name: value for name, found, value in assigned if found}}


def recognise(command: Sequence[str], env: Mapping[str, str]) -> CommandLine:
    if not command:
        raise UsageError("There is no command to run.", "add it: `cl run --minutes 30 -- claude`.")
    _require_executable(command[0])
    own_env = _untied(env)
    for at in _program_positions(command):
        spellings = (command[at], os.path.realpath(shutil.which(command[at]) or "/"))
        for host in client_hosts():
            pattern = "|".join(filter(None, (f"(^|/){host.program}$", host.program_pattern)))
            if any(re.search(pattern, spelling) for spelling in spellings):
                # `npm exec` keeps the options for itself unless `--` comes first.
                end = at + 1 + (at > 0 and list(command[at + 1 : at + 2]) == ["--"])
                return CommandLine(host.name, command[:end], command[end:], own_env)
    return CommandLine("", command[:1], command[1:], own_env)


def client_command(runtime: str, args: Sequence[str], env: Mapping[str, str]) -> CommandLine:
    """A command for that client, whatever the file that NAME_BIN names is called."""
    host, variable = host_for(runtime), f"{runtime.upper()}_BIN"
    if not (found := find_client(runtime, env)):
        if named := env.get(variable):
            raise Refused(f"{variable} names {named}, which is not an executable.", "correct it.")
        fix = f"install {host.title}, or set {variable} to its path."
        raise Refused(f"The program {host.program} was not found.", fix)
    return CommandLine(runtime, [found if env.get(variable) else host.program], args, _untied(env))


def _untied(env: Mapping[str, str]) -> dict[str, str]:
    """Drops the variables that tie a process to the client that `cl` itself was started from."""
    inherited = {name for host in client_hosts() for name in host.variables}
    return {name: value for name, value in env.items() if name not in inherited}


def _program_positions(command: Sequence[str]) -> Iterator[int]:
    skipped = None
    for at, word in enumerate(command):
        if skipped and re.fullmatch(skipped, word, re.DOTALL):
            continue
        yield at
        if not (skipped := _LAUNCHERS.get(os.path.basename(word))):
            return


def _require_executable(word: str) -> None:
    if shutil.which(word):
        return
    if os.path.isfile(word):
        fix = "run `chmod +x` on it." if "/" in word else f"write it as ./{word}."
        raise Refused(f"{word} is not an executable{'' if '/' in word else ' on PATH'}.", fix)
    fix = "check its spelling, or give its full path."
    if " " in word:
        fix = "give the program and its arguments as separate words, or use `sh -c`."
    raise Refused(f"The program {word} was not found.", fix)


def take_option(args: Sequence[str], *names: str) -> tuple[list[str], list[str]]:
    """Returns an option's values, in any spelling, and the arguments without it."""
    values, rest, words = [], [], iter(args)
    for word in words:
        name, has_value, value = word.partition("=")
        if word == "--":
            rest += [word, *words]
        elif name in names:
            values.append(value if has_value else next(words, ""))
        elif word[:2] in names:
            values.append(word[2:])
        else:
            rest.append(word)
    return values, rest


def refuse_flags(program: CommandLine, flags: Mapping[str, str]) -> None:
    """`flags` maps each refused word to what it would do."""
    for word in program.options:
        if harm := flags.get(name := word.partition("=")[0]):
            raise Refused(f"`{program.name} {name}` {harm}.", f"drop {name}.")


def find_client(runtime: str, env: Mapping[str, str] = os.environ) -> str | None:
    """NAME_BIN, such as CLAUDE_BIN, names one that is not on PATH."""
    program = env.get(f"{runtime.upper()}_BIN") or host_for(runtime).program
    found = shutil.which(program, path=env.get("PATH"))
    return found and os.path.abspath(found)
