"""What one check found."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Literal

from context_lifecycle.errors import CLError

REWIRE = "run `cl doctor --fix`."


@dataclass(frozen=True)
class Result:
    status: Literal["ok", "info", "warning", "fault"]
    check: str
    message: str
    fix: str = ""
    runtime: str = ""


def fault(check: str, error: CLError) -> Result:
    problem, _, fix = str(error).partition("\n  Fix: ")
    return Result("fault", check, problem, fix)


def shown(path: str, anchor: str) -> str:
    home = os.path.expanduser("~")
    if path.startswith(f"{anchor}/"):
        return os.path.relpath(path)
    return f"~{path[len(home) :]}" if path.startswith(f"{home}/") else path
