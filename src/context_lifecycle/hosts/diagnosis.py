"""What a host's `doctor.py` gives to `cl doctor`: `check_client` Results, and `gates`."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from context_lifecycle.errors import CLError
from context_lifecycle.hosts.hook_command import is_in_a_cache, is_this_cl
from context_lifecycle.hosts.installer import USER_LEVEL, Installer

REWIRE = "run `cl doctor --fix`."


@dataclass(frozen=True)
class Result:
    status: Literal["ok", "info", "warning", "fault"]
    check: str
    message: str
    fix: str = ""
    runtime: str = ""


@dataclass(frozen=True)
class Gate:
    """An installed hook that judges calls, and how to try it."""

    file: str
    argv: Sequence[str]  # starts it as the client would
    payload: Callable[[str, int], str]  # the nth harmless call, in the given directory
    denial: Callable[[dict[str, Any]], str]  # an answer's reason; ValueError says what is amiss
    program: str = ""  # the interpreter that the file names


def fault(check: str, error: CLError) -> Result:
    problem, _, fix = str(error).partition("\n  Fix: ")
    return Result("fault", check, problem, fix)


def shown(path: str, anchor: str) -> str:
    home = os.path.expanduser("~")
    if path.startswith(f"{anchor}/"):
        return os.path.relpath(path)
    return f"~{path[len(home) :]}" if path.startswith(f"{home}/") else path


def fix_for(installer: Installer, path: str, anchor: str) -> str:
    """`--fix` rewrites only the installer's own file in the project."""
    if path == installer.installed_file(USER_LEVEL):
        return f"run `cl init --global --runtime {installer.host.name}`."
    if path == installer.installed_file(anchor):
        return REWIRE
    return f"take `cl`'s hooks out of {shown(path, anchor)}, then run `cl init`."


def check_program(program: str, named_in: str, fix: str) -> Result:
    if program == "cl" and not shutil.which(program):
        message = f"{named_in} calls `cl`, which is not on PATH."
        return Result("fault", "interpreter", message, "put it there.")
    if not shutil.which(program):
        return Result("fault", "interpreter", f"{named_in} names {program}, which is gone.", fix)
    if is_in_a_cache(program):
        message = f"{named_in} names {program}, in a cache that will be cleaned."
        fix = f"install `cl` with `uv tool install` or `pipx install`, then {fix}"
        return Result("fault", "interpreter", message, fix)
    if not is_this_cl(program):
        message = f"{named_in} names {program}, and this `cl` runs on {sys.executable}."
        return Result("warning", "interpreter", message, fix)
    return Result("ok", "interpreter", f"{shutil.which(program)} is present.")


def runs_twice(files: Sequence[str], anchor: str) -> Result:
    where = " and ".join(shown(path, anchor) for path in dict.fromkeys(files))
    message = f"The hooks run more than once ({where}). One copy answers; the others cost time."
    return Result("warning", "wiring", message, "keep one copy.")
