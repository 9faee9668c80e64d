"""Running Git."""

from __future__ import annotations

import os
import subprocess

TIMEOUT_SECONDS = 20.0


def run_git(
    folder: str | os.PathLike[str], *args: str, timeout: float = TIMEOUT_SECONDS
) -> subprocess.CompletedProcess[str]:
    """Run Git in `folder` without prompting, and without taking the index lock just to look."""
    return subprocess.run(
        ["git", "--no-optional-locks", "-C", os.fspath(folder), *args],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        env={**os.environ, "GIT_TERMINAL_PROMPT": "0"},
        timeout=timeout,
    )


def ask_git(folder: str | os.PathLike[str], *args: str) -> str | None:
    """Git's output, or None when it has no answer: no repository, no such commit, no Git."""
    try:
        result = run_git(folder, *args)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return result.stdout.rstrip("\n") if result.returncode == 0 else None


def dirty_paths(checkout: str) -> list[str] | None:
    """Modified, staged, deleted and untracked files, relative to the checkout's root."""
    status = ask_git(checkout, "status", "--porcelain", "-z", "--no-renames", "-uall")
    return None if status is None else [entry[3:] for entry in status.split("\0") if entry]


def head(checkout: str) -> str:
    return ask_git(checkout, "rev-parse", "--verify", "-q", "HEAD") or ""


def paths_committed_since(checkout: str, commit: str) -> list[str]:
    names = ask_git(
        checkout, "diff", "--name-only", "-z", "--no-renames", "--end-of-options", commit, "HEAD"
    )
    return [name for name in (names or "").split("\0") if name]
