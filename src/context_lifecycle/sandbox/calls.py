"""What the hook does for a sandboxed session, before a tool call and after it."""

from __future__ import annotations

import os
import sys

from context_lifecycle.errors import CLError
from context_lifecycle.guard.verdict import Finding
from context_lifecycle.io.files import read_state
from context_lifecycle.sandbox.fence_files import FenceFiles, held_mounts, stamp

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.guard.action import Action
    from context_lifecycle.session.state import Session


# Keeping a session's plan in step with the disk. The hook loads this before each command.


def keep_current(session: Session, cwd: str) -> None:
    """Make the plan again if it no longer fits the disk, or `cwd` is in a new worktree."""
    files = FenceFiles(session.paths.sandbox)
    held, saved = read_state(files.held), read_state(files.stamp)
    if held and held["mounts"] != held_mounts(held["pid"]):
        from context_lifecycle.sandbox.bubblewrap import let_go

        let_go(files)
    is_known = session.places(cwd).checkout in saved.get("checkouts", ())
    if not is_known or saved["stamp"] != stamp(session, saved["watched"]):
        from context_lifecycle.sandbox.building import build

        build(session, cwd)


# What the hook does for a sandboxed session, before a tool call and after it.

# What the kernel's refusals look like in a program's output.
_SIGNS = ["read-only file system", "resource busy", "cross-device link"]
_SIGNS += ["operation not permitted"] * (sys.platform == "darwin")


def is_fenced(session: Session, action: Action, cwd: str) -> bool:
    """Whether `cl run` started this client inside the sandbox. If so, the plan is made current."""
    client = read_state(FenceFiles(session.paths.sandbox).client)
    if not client or any(os.environ.get(k) != v for k, v in client["variables"].items()):
        return False
    if action.kind == "shell" and client["follows"]:
        try:
            keep_current(session, cwd)
        except CLError as error:  # the last plan still binds
            session.notices.append(f"The sandbox was not brought up to date. {error}")
    return True


def explain_refusal(session: Session, output: str) -> list[str]:
    """The kernel gives no reason, and a model that is given none tries to get round it."""
    text = output.lower()
    if not any(sign in text for sign in _SIGNS) and not _met_hidden_path(session, text):
        return []
    if "could not write config file" in text or "could not lock config file" in text:
        problem = "This lease's sandbox keeps Git's config read-only, so no setting was saved."
        fix = "The rest of the command may have worked. Name the remote and branch each time."
    else:
        problem = "That error probably comes from this lease's sandbox, which keeps read-only "
        problem += "what lies outside the scope, and hides untracked forbidden paths."
        fix = (
            "Do not work round it: keep to the allowed paths and the temp folder "
            "(`cl explain --sandbox` lists them). If the task needs more, record that with "
            "`cl checkpoint --blocker` and tell the user."
        )
    return [Finding(rule="sandbox", problem=problem, fix=fix, blocks=False).text]


def _met_hidden_path(session: Session, text: str) -> bool:
    """A hidden file cannot be opened, and a hidden folder looks empty."""
    entries = [entry for holder in session.holders for entry in holder.terms.scope.forbidden_paths]
    names = [entry.strip("~/*").lower() for entry in entries]
    errors = (
        line for line in text.splitlines() if "permission denied" in line or "no such file" in line
    )
    return any(name in line for line in errors for name in names)
