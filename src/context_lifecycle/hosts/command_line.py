"""What a command line starts: one of the clients, or a program with no hooks."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from context_lifecycle.errors import Refused, UsageError
from context_lifecycle.journal.bindings import HOST_ID_VARIABLES

# A client's executable, its npm package, or a file that its installers leave.
_CLIENTS = {
    "claude": r"(^|/)claude(\.exe)?$|@anthropic-ai/claude-code(@[^/]*|/cli\.js)?$"
    r"|/claude/versions/[^/]+$",
    "codex": r"(^|/)codex(\.js|-(x86_64|aarch64)-[\w-]+)?$|^@openai/codex(@[^/]*)?$",
}
# Programs that start their first operand, with the words that may come before it.
_LAUNCHERS = {
    **dict.fromkeys(("npx", "bunx", "pnpx", "node"), r"-.*"),
    **dict.fromkeys(("pnpm", "yarn", "bun", "npm"), r"-.*|dlx|exec|x"),
    **dict.fromkeys(("timeout", "nice", "nohup", "caffeinate"), r"-.*|[\d.]+[smhd]?"),
    "env": r"\w+=.*",
}
# What ties a process to the client that `cl run` itself was started from.
_PARENT_VARIABLES = (
    *HOST_ID_VARIABLES,
    *("CLAUDECODE", "CLAUDE_PID", "CLAUDE_PROJECT_DIR", "CLAUDE_ENV_FILE"),
    *("CODEX_THREAD_ID", "CODEX_TOOL_CALL_ID"),
)


@dataclass(frozen=True)
class Program:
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


def recognise(command: Sequence[str], env: Mapping[str, str]) -> Program:
    if not command:
        raise UsageError("There is no command to run.", "add it: `cl run --minutes 30 -- claude`.")
    _require_executable(command[0])
    own_env = {name: value for name, value in env.items() if name not in _PARENT_VARIABLES}
    for at in _program_positions(command):
        spellings = (command[at], os.path.realpath(shutil.which(command[at]) or "/"))
        for runtime, pattern in _CLIENTS.items():
            if any(re.search(pattern, spelling) for spelling in spellings):
                # `npm exec` keeps the options for itself unless `--` comes first.
                end = at + 1 + (at > 0 and list(command[at + 1 : at + 2]) == ["--"])
                return Program(runtime, command[:end], command[end:], own_env)
    return Program("", command[:1], command[1:], own_env)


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
    """An option's values, in any spelling, and the arguments without it."""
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


def refuse_flags(program: Program, flags: Mapping[str, str]) -> None:
    """`flags` maps each refused word to what it would do."""
    for word in program.options:
        if harm := flags.get(name := word.partition("=")[0]):
            raise Refused(f"`{program.name} {name}` {harm}.", f"drop {name}.")
