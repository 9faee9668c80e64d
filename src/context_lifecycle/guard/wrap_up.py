"""Wrapping up: which calls stay open whatever else is blocked, and whether the agent may stop."""

from __future__ import annotations

from context_lifecycle.guard.action import UNKNOWN
from context_lifecycle.guard.verdict import PREFIX, WARNING_PREFIX, Finding, Verdict

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Literal

    from context_lifecycle.guard.action import Action
    from context_lifecycle.guard.facts import Places, StopFacts
    from context_lifecycle.guard.safety.cl_commands import ClArguments

    WrapUp = Literal["checkpoint", "command", "file", ""]


CHECKPOINT = '`cl checkpoint --summary "what is done" --next "what to do next"`'
_COMMANDS = ("checkpoint", "capsule", "status", "brief")
_NO_WORK = ("cd", "pushd", "pwd", "echo", "printf", "cat", "date", "export", "source", ".", "cl")
_FOLDERS = ("active", "checkpoints")
_AS_MODULE = (("-m", "context_lifecycle"), ("-I", "-m", "context_lifecycle"))

_UNSAVED = Finding(
    rule="unsaved-work",
    problem="There is work since the last checkpoint.",
    fix=f"Run {CHECKPOINT} (add `--done` if the task is finished), then stop.",
)
_SAVING = _UNSAVED.replace(fix="An automatic checkpoint covers it.", blocks=False)


def cl_arguments(action: Action, places: Places) -> tuple[str, ...]:
    """Returns the arguments of a lone, literal `cl` command. `./cl` could be any script."""
    program, *rest = action.literal_argv or ("",)
    if program != "cl" and program not in places.own_program:
        return ()
    if program.rpartition("/")[2] == "cl":
        return tuple(rest)
    return next((tuple(rest[len(p) :]) for p in _AS_MODULE if tuple(rest[: len(p)]) == p), ())


def wrap_up_kind(action: Action, places: Places) -> WrapUp:
    """Tells which kind of wrap-up a call is; empty for work."""
    if action.kind == "finish":
        return "command"
    if action.kind == "file":
        paths = [effect.target for effect in action.effects]
        return "file" if paths and all(is_own_document(p, places) for p in paths) else ""
    arguments = cl_arguments(action, places)
    if not arguments or arguments[0] not in _COMMANDS:
        return ""
    from context_lifecycle.guard.safety.cl_commands import ClArguments

    line = ClArguments(arguments)
    if _names_another_session(line, places):
        return ""
    if line.command == "checkpoint":  # whatever its flags, so that a mistyped one is explained
        return "checkpoint"
    return "" if line.closed_flags else "command"


def buried_checkpoint(action: Action, places: Places, verdict: Verdict) -> tuple[str, ...]:
    """Returns the arguments of a `cl checkpoint` that is part of a command which the lease refuses.

    A command that only a guard refuses is left out: the agent will mend it and send it again.
    """
    found = [i for i, one in enumerate(action.programs) if one.argv[:2] == ("cl", "checkpoint")]
    if not found or not verdict.reason:
        return ()
    from context_lifecycle.guard.catalogue import RULES
    from context_lifecycle.guard.safety.cl_commands import ClArguments

    if next(finding.rule for finding in verdict.findings if finding.blocks) in RULES:
        return ()
    args = [arg.replace(UNKNOWN, "…") for arg in action.programs[found[-1]].argv[1:]]
    if _names_another_session(ClArguments(args), places):
        return ()
    # `pytest && cl checkpoint --done` claims nothing, since the tests are not going to run.
    is_earned = all(one.argv[0] in _NO_WORK for one in action.programs[: found[-1]])
    return tuple(arg for arg in args[1:] if is_earned or arg != "--done")


def rest_refused(action: Action, verdict: Verdict, outcome: Sequence[str]) -> str:
    """Words the denial: what became of the checkpoint, and which part is at fault."""
    from context_lifecycle.guard.safety.entries import quote

    names = (
        wrapper[0] for one in action.programs if one.argv[0] == "cl" for wrapper in one.wrappers
    )
    others = (one.argv[0] for one in action.programs if one.argv[:2] != ("cl", "checkpoint"))
    parts = ", ".join(map(quote, list(dict.fromkeys((*names, *others)))[:5]))
    rule = next(finding for finding in verdict.findings if finding.blocks)
    return (
        f"{' '.join(outcome) or PREFIX.rstrip()} The rest of the command "
        f"({parts or 'its redirect, variable or expansion'}) was not run. "
        f"{rule.problem} Only a `cl checkpoint` that stands alone is let through. [{rule.rule}]"
    )


def _names_another_session(line: ClArguments, places: Places) -> bool:
    return bool(set(line.values("--session")) - {places.session_dir.rpartition("/")[2]})


def is_own_document(path: str, places: Places) -> bool:
    """Tells whether it is one of this session's capsule or checkpoint files."""
    folder, _, name = path.rpartition("/")
    own = [f"{places.session_dir}/{kind}" for kind in _FOLDERS]
    return bool(places.session_dir) and folder in own and name.endswith((".yaml", ".yml"))


def evaluate_stop(facts: StopFacts) -> Verdict:
    """Decides whether the agent may end its turn. It blocks at most once in a turn.

    A warning means that `cl` should write a checkpoint itself.
    """
    usage = facts.usage
    is_unsaved = usage.unsaved and facts.checkpoint_on_stop is not False
    problems = (complaint.removeprefix(WARNING_PREFIX) for complaint in facts.complaints)
    blocks = [Finding(rule="last-checks", problem=problem) for problem in problems]
    if is_unsaved and facts.checkpoint_on_stop is True and not usage.stop_blocks:
        blocks.append(_UNSAVED)
    if facts.already_blocked or usage.closed:
        blocks = []
    if blocks and facts.guard.mode != "observe":
        return Verdict(findings=tuple(blocks))
    return Verdict(findings=(_SAVING,) if is_unsaved else (), would_block=tuple(blocks))
