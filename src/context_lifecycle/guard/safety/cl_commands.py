"""Which `cl` commands an agent may run. A new command is closed until it is listed here."""

from __future__ import annotations

from context_lifecycle.guard.action import UNKNOWN
from context_lifecycle.guard.safety.quoting import quote
from context_lifecycle.guard.verdict import Finding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from context_lifecycle.guard.action import Program

# Command: its open subcommands, or nothing if it has none.
OPEN_COMMANDS = {
    **dict.fromkeys(("checkpoint", "status", "brief", "log", "report", "graph"), ""),
    **dict.fromkeys(("explain", "check", "run"), ""),
    "capsule": "new update show list",
    "preset": "list show",
    "session": "show list",
    "handoff": "issue show list",
    "lease": "revoke",
    "manifest": "list",
    "context": "hydrate peek",
    "memory": "add list show recall check",
    "lesson": "add list show ask record feedback promote",
    "role": "route list show",
}
_CLOSED_TO_RUN = {
    *("--resume", "--cycles", "--worker", "--task", "--minutes", "--tool-calls", "--subagents"),
    *("--tokens", "--context-tokens", "--allow", "--forbid", "--read-only"),
}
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
LOCATION_VARIABLES = ("*", "HOME", "XDG_STATE_HOME", "AGENT_MEMORY_DIR", "CL_LESSON_CLOCK")
_DELEGATE = "To delegate, use `cl handoff issue` and then `cl run --handoff ID -- COMMAND`."


def _values(args: Sequence[str], option: str) -> list[str]:
    following = zip(args, [*args[1:], ""], strict=False)
    return [a.partition("=")[2] or b for a, b in following if a.partition("=")[0] == option]


def _asks_for_help(args: Sequence[str]) -> bool:
    """`--task --help` is a task, and `run claude --help` is the child's option."""
    if "--help" not in args:
        return False
    before = args[: args.index("--help")]
    if before[:1] == ["run"]:
        return len(before) == 1
    last = before[-1] if before else ""
    return UNKNOWN not in last and (not last.startswith("-") or "=" in last or last in _SWITCHES)


def _refusal(args: list[str], own_sessions: Sequence[str]) -> Finding | None:
    command, subcommand = [*args, "", ""][:2]
    subcommands = OPEN_COMMANDS.get(command)
    name = quote(f"cl {command}" if subcommands == "" else f"cl {command} {subcommand}")
    if subcommands is None or (subcommands and subcommand not in ("", *subcommands.split())):
        return Finding(
            rule="cl-command",
            problem=f"{name} is for the user, not for an agent.",
            fix="Save your work with `cl checkpoint`, and ask the user to run it.",
        )
    options = {arg.partition("=")[0] for arg in args}
    if command == "run" and ("--handoff" not in options or options & _CLOSED_TO_RUN):
        problem = "An agent may use `cl run` only with `--handoff`, on that handoff's terms."
        return Finding(rule="cl-command", problem=problem, fix=_DELEGATE)
    sessions = _values(args, "--session")
    revokes = subcommand == "revoke" and command == "lease"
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
            yield Finding(rule="start-client", problem=problem, fix=_DELEGATE)
        if "cl-uninstall" in program.hazards:
            problem = "This uninstalls the package that enforces this lease."
            yield Finding(rule="cl-uninstall", problem=problem, fix="Ask the user to do it.")
        if "cl-environment" in program.hazards:
            problem = f"This changes {program.argv[0]}, which ties commands to this session."
            fix = "Leave it as it is; `--session ID` names a worker of yours."
            yield Finding(rule="cl-environment", problem=problem, fix=fix)
        if program.argv[0] != "cl":
            continue
        args = list(program.argv[1:])
        args = args[: args.index("--")] if "--" in args[1:] else args
        if not args or args[0] == "--version" or _asks_for_help(args):
            continue
        if changed := program.changed_variables:
            what = "its environment cleared" if "*" in changed else f"{min(changed)} changed"
            yield Finding(
                rule="cl-environment",
                problem=f"This runs `cl` with {what}, which could put it in another session.",
                fix="Run `cl` in a command of its own; `--session ID` names a worker of yours.",
            )
        if refusal := _refusal(args, own_sessions):
            yield refusal
