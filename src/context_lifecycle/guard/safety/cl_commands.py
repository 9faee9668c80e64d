"""Which `cl` commands and flags an agent may use. A new one is closed until it is listed here."""

from __future__ import annotations

from context_lifecycle.guard.action import UNKNOWN
from context_lifecycle.guard.budgets import BUDGETS
from context_lifecycle.guard.safety.entries import quote
from context_lifecycle.guard.verdict import Finding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from context_lifecycle.guard.action import Program

_PROGRESS = "--next= --tried= --avoid= --blocker= --evidence= --session="
_CAPSULE = f"{_PROGRESS} --status= --phase= --invariant= --notes= --hypothesis= --constraint="
_BUDGETS = " ".join(f"{budget.flag}=" for budget in BUDGETS.values())
_HANDOFF = (
    f"{_BUDGETS} --worker= --task= --allow= --forbid= --read-only --sandbox --session= --validate="
    " --expected-output= --completion-criteria= --input-artifact="
    " --escalation-condition= --escalate-after="
)
# Each open command, and its open flags besides `--json` and `--help`. `=` marks a value.
OPEN_COMMANDS = {
    "checkpoint": f"--summary= {_PROGRESS} --done",
    "status": "--session=",
    "brief": "--session= --full",
    "log": "--session= --follow -f --blocked --tool= --since= --grep= --all --last= -n="
    " --verbose -v",
    "report": "--session= --output= -o=",
    "graph": "--format= --mermaid",
    "explain": "--session= --sandbox",
    "check": "",
    "doctor": "",
    "diff": "--session= --since= --cycle= --stat",
    "snapshots": "--session=",
    "usage": "--since= --by=",
    "run": "--handoff= --grace= --sandbox",
    **dict.fromkeys(("capsule new", "capsule update"), _CAPSULE),
    **dict.fromkeys(("capsule show", "capsule list", "session show"), "--session="),
    "session list": "--all",
    **dict.fromkeys(("preset list", "preset show", "manifest list", "handoff list"), ""),
    "handoff issue": _HANDOFF,
    **dict.fromkeys(("handoff show", "lease revoke"), "--session="),
    "context hydrate": "--session= --work-item= --lineage=",
    "context peek": "--session= --work-item=",
    "memory add": "--store= --type= --description= --body= --alias= --supersedes=",
    "memory list": "--store= --type=",
    "memory recall": "--store= --type= --limit= --all-projects --history --semantic --no-semantic",
    "memory check": "--store= --fix --stale-days=",
    "lesson add": "--store= --source= --evidence= --when= --not-when= --benefit= --trigger= --tag="
    " --role= --supersedes=",
    "lesson list": "--store= --status= --role= --tag=",
    **dict.fromkeys(("lesson ask", "lesson record", "lesson feedback"), "--store="),
    **dict.fromkeys(("lesson promote", "lesson show", "memory show"), "--store="),
    "role route": "--store= --role=",
    **dict.fromkeys(("role list", "role show"), "--store="),
}
_GROUPS = {name.partition(" ")[0] for name in OPEN_COMMANDS if " " in name}
# Flags that take no value, of the commands that are closed: `--help` after one still asks for help.
_SWITCHES = (
    "--json",
    "--shell",
    "--require-clean",
    "--apply",
    "--dry-run",
    "--read-only",
    "--once",
)
# Other programs may have these changed; `cl` finds its approvals and lessons by them. `*` is all.
LOCATION_VARIABLES = (
    *("*", "HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"),
    *("AGENT_MEMORY_DIR", "CL_LESSON_CLOCK"),
)
DELEGATE = "To delegate, use `cl handoff issue` and then `cl run --handoff ID -- COMMAND`."


class ClArguments:
    """The arguments of `cl`, read by the table above."""

    def __init__(self, args: Sequence[str]) -> None:
        length = 2 if args and args[0] in _GROUPS else 1
        self.command = " ".join(args[:length])
        self.flags: list[tuple[str, str]] = []
        self.operands: list[str] = []
        self._open = ["--json", "--help", *OPEN_COMMANDS.get(self.command, "").split()]
        rest = iter(args[length:])
        for arg in rest:
            if arg == "--":
                self.operands += rest
            elif arg.startswith("--"):
                name, equals, value = arg.partition("=")
                self._add(name, value, rest, is_whole=bool(equals))
            elif arg[:1] == "-" and arg[1:2].isalpha():
                for index, letter in enumerate(arg[1:64], 2):
                    if self._add(f"-{letter}", arg[index:], rest, is_whole=bool(arg[index:])):
                        break
            else:  # what follows the program that `run` starts is that program's
                self.operands += [arg, *rest] if self.command == "run" else [arg]

    def _add(self, name: str, value: str, rest: Iterator[str], *, is_whole: bool) -> bool:
        takes_value = f"{name}=" in self._open
        self.flags.append((name, next(rest, "") if takes_value and not is_whole else value))
        return takes_value

    def values(self, *names: str) -> list[str]:
        return [value for name, value in self.flags if name in names]

    @property
    def closed_flags(self) -> list[str]:
        return [n for n, _ in self.flags if n not in self._open and f"{n}=" not in self._open]


def _asks_for_help(args: Sequence[str]) -> bool:
    """`--task --help` is a task, and `run PROGRAM --help` is the child's option."""
    if "--help" not in args:
        return False
    before = args[: args.index("--help")]
    if "--" in before or before[:1] in (["run"], ["night"]):
        return len(before) == 1
    last = before[-1] if before else ""
    return UNKNOWN not in last and (not last.startswith("-") or "=" in last or last in _SWITCHES)


def _refusal(line: ClArguments, own_sessions: Sequence[str]) -> Finding | None:
    name = quote(f"cl {line.command}")
    if line.command not in OPEN_COMMANDS and line.command not in _GROUPS:
        return Finding(
            rule="cl-command",
            problem=f"{name} is for the user, not for an agent.",
            fix="Save your work with `cl checkpoint`, and ask the user to run it.",
        )
    closed = line.closed_flags
    if line.command == "run" and (closed or not line.values("--handoff")):
        problem = "An agent may use `cl run` only with `--handoff`, on that handoff's terms."
        return Finding(rule="cl-command", problem=problem, fix=DELEGATE)
    if closed:
        flags = f"{OPEN_COMMANDS[line.command]} --json".replace("=", "").split()
        return Finding(
            rule="cl-command",
            problem=f"An agent may not give {name} the flag {quote(closed[0])}.",
            fix=f"It may use {', '.join(flags)}. For anything else, ask the user.",
        )
    sessions, revokes = line.values("--session"), line.command == "lease revoke"
    if (revokes and not sessions) or set(sessions) - set(own_sessions[1 if revokes else 0 :]):
        whose = "a worker that this session issued" if revokes else "this session or its workers"
        return Finding(
            rule="cl-other-session",
            problem=f"An agent may run {name} only on {whose}.",
            fix="Find their ids with `cl handoff list`, and name one with `--session`.",
        )
    return None


def cl_findings(programs: Sequence[Program], own_sessions: Sequence[str]) -> Iterator[Finding]:
    for program in programs:
        if "start-client" in program.hazards:
            problem = f"{quote(program.argv[0])} would be another agent, outside this lease."
            yield Finding(rule="start-client", problem=problem, fix=DELEGATE)
        if "cl-uninstall" in program.hazards:
            problem = "This uninstalls the package that enforces this lease."
            yield Finding(rule="cl-uninstall", problem=problem, fix="Ask the user to do it.")
        if "cl-environment" in program.hazards:
            problem = f"This changes {program.argv[0]}, which ties commands to this session."
            fix = "Leave it as it is; `--session ID` names a worker of yours."
            yield Finding(rule="cl-environment", problem=problem, fix=fix)
        args = list(program.argv[1:])
        if program.argv[0] != "cl" or not args or args[0] == "--version" or _asks_for_help(args):
            continue
        if changed := program.changed_variables:
            what = "its environment cleared" if "*" in changed else f"{min(changed)} changed"
            yield Finding(
                rule="cl-environment",
                problem=f"This runs `cl` with {what}, which could put it in another session.",
                fix="Run `cl` in a command of its own; `--session ID` names a worker of yours.",
            )
        if refusal := _refusal(ClArguments(args), own_sessions):
            yield refusal
