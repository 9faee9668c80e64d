"""The command that starts `cl`'s hook, as it is written into a client's settings."""

from __future__ import annotations

import functools
import os
import re
import shlex
import subprocess
import sys

from context_lifecycle.errors import CLError

HOOK_MODULE = "context_lifecycle.hook"
_STARTER = ("-I", "-c", f"import {HOOK_MODULE}.__main__")  # `-m` would load runpy on every call
_STARTERS = (_STARTER, ("-I", "-m", HOOK_MODULE))  # the second is version 1.0's
# Where `uvx` and `pipx run` put the environments that they make.
_THROWAWAY_ENVIRONMENT = re.compile(
    r"/(archive|environments|builds)-v\d+/|/pipx/\.cache/|/(\.cache|Caches)/pipx/"
)


def hook_argv(event: str, runtime: str, anchor: str) -> list[str]:
    """An upgrade in place does not change it. Hooks for all of a user's work name no anchor."""
    where = ["--anchor", anchor] if anchor else []
    return [sys.executable, *_STARTER, event, "--runtime", runtime, *where]


def portable_argv(event: str, runtime: str) -> list[str]:
    """For settings that are copied by hand, and can be committed."""
    return ["cl", "hook", event, "--runtime", runtime]


def is_own_command(command: str) -> bool:
    is_portable = re.match(r"cl hook \w", command)
    return bool(is_portable) or any(f" {shlex.join(s)} " in command for s in _STARTERS)


def are_alike(one: list[str], other: list[str]) -> bool:
    """Whether two unaltered commands differ at most in how they have Python start the hook."""
    return one[:1] + one[4:] == other[:1] + other[4:]


def unaltered_words(command: str, event: str, runtime: str) -> list[str]:
    """The command's words, if it is one that `cl` writes for that event and nothing more."""
    try:
        words = shlex.split(command)
    except ValueError:
        return []
    wanted = [*words[:1], *hook_argv(event, runtime, anchor_in(words))[1:]]
    installed = tuple(words[1:4]) in _STARTERS and are_alike(words, wanted)
    is_known = installed or words == portable_argv(event, runtime)
    return words if is_known and shlex.join(words) == command else []


def anchor_in(words: list[str]) -> str:
    return words[-1] if words[-2:-1] == ["--anchor"] else ""


def is_this_cl(program: str) -> bool:
    """`cl` from PATH, or this environment's Python under any of its names."""
    folder, name = os.path.split(program)
    is_beside = folder == os.path.dirname(sys.executable)
    return program == "cl" or bool(is_beside and re.fullmatch(r"python[\d.]*", name))


def is_in_a_cache(program: str) -> bool:
    return bool(_THROWAWAY_ENVIRONMENT.search(program))


def require_lasting_hook() -> None:
    """For hooks that are written into settings, and have to outlive this command."""
    if is_in_a_cache(sys.executable):
        raise CLError(
            f"This `cl` runs from a cache ({sys.prefix}), so its hooks would die when that is "
            "cleaned.",
            "install it with `uv tool install` or `pipx install`, and run this command again.",
        )
    require_runnable_hook()


@functools.cache
def require_runnable_hook() -> None:
    """`-I` ignores PYTHONPATH and `pip install --user`, and a dead hook guards nothing."""
    probe = [sys.executable, "-I", "-c", f"import {HOOK_MODULE}"]
    if subprocess.run(probe, capture_output=True).returncode:
        raise CLError(
            f"The hooks would not start: `{sys.executable} -I` cannot import `cl`.",
            "install `cl` in an environment of its own, with `uv tool`, pipx or a venv.",
        )
