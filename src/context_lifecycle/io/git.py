"""Running Git."""

from __future__ import annotations

import os
import subprocess

from context_lifecycle.errors import CLError
from context_lifecycle.io.checkouts import checkout_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

TIMEOUT_SECONDS = 20.0
# Git sets these for its own hooks, where they would point every call at one repository.
LOCATING_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


class GitError(CLError):
    """Git is missing, took too long, or refused."""


def git_environment(folder: str = "") -> dict[str, str]:
    inherited = {k: v for k, v in os.environ.items() if k not in LOCATING_VARIABLES}
    # No sandbox can stop that file being made, and Git would take its config from where it points.
    root = folder and checkout_of(os.path.abspath(folder))
    if root and os.path.lexists(f"{root}/.git/commondir"):
        inherited["GIT_COMMON_DIR"] = f"{root}/.git"
    return {**inherited, "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}


def run_git(
    folder: str | os.PathLike[str], *args: str, timeout: float = TIMEOUT_SECONDS
) -> subprocess.CompletedProcess[str]:
    """Runs Git in `folder` without prompting, and without taking the index lock just to look."""
    return subprocess.run(
        ["git", "-C", os.fspath(folder), *args],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        env=git_environment(os.fspath(folder)),
        timeout=timeout,
    )


def git_bytes(
    folder: str,
    *args: str,
    given: bytes = b"",
    env: Mapping[str, str] | None = None,
    timeout: float | None = TIMEOUT_SECONDS,
) -> bytes:
    """Returns Git's output exactly as it is, or GitError with Git's own reason."""
    try:
        result = subprocess.run(
            ["git", "-C", folder, *args],
            input=given,
            capture_output=True,
            env={**git_environment(folder), "LC_ALL": "C", **(env or {})},
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        raise GitError(f"Git took more than {timeout:g} seconds in {folder}.") from None
    except OSError as error:
        raise GitError(f"Git could not be run: {error.strerror}.", "install Git.") from None
    if not result.returncode:
        return result.stdout
    if b"safe.directory" in result.stderr:
        import shlex

        command = f"git config --global --add safe.directory {shlex.quote(folder)}"
        raise GitError(
            f"Git refuses to read {folder}, which belongs to another user.",
            f"the user can run `{command}`, if they trust it.",
        )
    reason = os.fsdecode(result.stderr).strip().rpartition("\n")[2].removeprefix("fatal: ")
    raise GitError(f"Git failed in {folder}: {reason.rstrip('.')}.")


def git_fields(folder: str, *args: str) -> list[str]:
    """Returns the output of a command that was given `-z`."""
    return os.fsdecode(git_bytes(folder, *args)).split("\0")[:-1]


def ask_git(folder: str | os.PathLike[str], *args: str) -> str | None:
    """Returns Git's output, or None if it has no answer: no repository, no such commit, no Git."""
    try:
        result = run_git(folder, *args)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return result.stdout.rstrip("\n") if result.returncode == 0 else None


def is_ancestor(folder: str, earlier: str, later: str) -> bool:
    return ask_git(folder, "merge-base", "--is-ancestor", earlier, later) is not None


def dirty_paths(checkout: str) -> list[str] | None:
    """Returns modified, staged, deleted and untracked files, relative to the checkout's root."""
    status = ask_git(checkout, "status", "--porcelain", "-z", "--no-renames", "-uall")
    return None if status is None else [entry[3:] for entry in status.split("\0") if entry]


def head(checkout: str) -> str:
    return ask_git(checkout, "rev-parse", "--verify", "-q", "HEAD") or ""


def current_branch(checkout: str) -> str:
    """Returns the branch that is checked out, or nothing if HEAD is detached."""
    return ask_git(checkout, "branch", "--show-current") or ""


def paths_committed_since(checkout: str, commit: str) -> list[str]:
    names = ask_git(
        checkout, "diff", "--name-only", "-z", "--no-renames", "--end-of-options", commit, "HEAD"
    )
    return [name for name in (names or "").split("\0") if name]
