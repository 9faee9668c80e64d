"""The calls that stay open whatever else is blocked."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    from context_lifecycle.guard.action import Action
    from context_lifecycle.guard.places import Places

    WrapUp = Literal["checkpoint", "command", "file", ""]

CHECKPOINT = '`cl checkpoint --summary "what is done" --next "what to do next"`'
_COMMANDS = ("checkpoint", "capsule", "status", "brief")
_FOLDERS = ("active", "checkpoints")
_AS_MODULE = (("-m", "context_lifecycle"), ("-I", "-m", "context_lifecycle"))


def cl_arguments(action: Action, places: Places) -> tuple[str, ...]:
    """The arguments of a lone, literal `cl` command. `./cl` could be any script, so it is none."""
    program, *rest = action.literal_argv or ("",)
    if program != "cl" and program not in places.own_program:
        return ()
    if program.rpartition("/")[2] == "cl":
        return tuple(rest)
    return next((tuple(rest[len(p) :]) for p in _AS_MODULE if tuple(rest[: len(p)]) == p), ())


def wrap_up_kind(action: Action, places: Places) -> WrapUp:
    """Which kind of wrap-up a call is; empty for work."""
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
    if set(line.values("--session")) - {places.session_dir.rpartition("/")[2]}:
        return ""
    if line.command == "checkpoint":  # whatever its flags, so that a mistyped one is explained
        return "checkpoint"
    return "" if line.closed_flags else "command"


def is_own_document(path: str, places: Places) -> bool:
    """One of this session's capsule or checkpoint files."""
    folder, _, name = path.rpartition("/")
    own = [f"{places.session_dir}/{kind}" for kind in _FOLDERS]
    return bool(places.session_dir) and folder in own and name.endswith((".yaml", ".yml"))
