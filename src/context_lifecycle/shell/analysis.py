"""A shell command to the action that the rules judge."""

from __future__ import annotations

import os
import sys

from context_lifecycle.guard.action import Action, Effect
from context_lifecycle.shell.lexer import parse
from context_lifecycle.shell.literal import literal_argv
from context_lifecycle.shell.paths import absolute, encodable
from context_lifecycle.shell.syntax import CREDENTIAL, MOST_BYTES, MOST_LEVELS, TooComplex
from context_lifecycle.shell.walk import Walk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from context_lifecycle.guard.places import Places

_FRAMES_PER_LEVEL = 30


def analyse(command: str, *, tool: str, cwd: str, places: Places, env: Mapping[str, str]) -> Action:
    """Never raises: what cannot be analysed comes back with `unreadable` set."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + _FRAMES_PER_LEVEL * MOST_LEVELS)
    try:
        return follow(command, tool=tool, cwd=cwd, places=places, env=env)
    except TooComplex as error:
        reason = str(error)
    except RecursionError:
        reason = "it is nested too deeply"
    except Exception as error:  # the guard must not turn off silently
        reason = f"a bug in cl ({type(error).__name__}) stopped the analysis"
    finally:
        sys.setrecursionlimit(limit)
    effects = (Effect(kind="unknown", target="an unreadable command"),)
    return Action(tool=tool, kind="shell", command=command, effects=effects, unreadable=reason)


def follow(command: str, *, tool: str, cwd: str, places: Places, env: Mapping[str, str]) -> Action:
    """`analyse` without its safety net."""
    encoded = os.fsencode(encodable(command[: MOST_BYTES + 1]))
    if len(encoded) > MOST_BYTES:
        raise TooComplex("it is longer than 1 MB")
    script = parse(os.fsdecode(encoded).replace("\0", ""))
    shell = Walk(len(encoded), absolute(cwd, places.checkout), places, env)
    if CREDENTIAL in shell.run(script, None) and shell.revealer:
        shell.programs.append(shell.revealer.replace(hazards=("print-credential",)))
    return Action(
        tool=tool,
        kind="shell",
        command=command,
        effects=tuple(shell.effects.values()),
        programs=tuple(shell.programs),
        literal_argv=literal_argv(script),
        new_text="\n".join(shell.added_text),
        new_worktrees=tuple(shell.new_worktrees),
        sought=tuple(shell.sought),
    )
