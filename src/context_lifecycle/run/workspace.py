"""Moving a run into its worktree."""

from __future__ import annotations

import os

from context_lifecycle.changes.writes import is_work
from context_lifecycle.errors import Refused
from context_lifecycle.io import git
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.lifecycle.completion import Check
from context_lifecycle.models.loop import RunOptions
from context_lifecycle.run.checks import run_shell
from context_lifecycle.run.screen import tell
from context_lifecycle.run.worktree import Worktree
from context_lifecycle.text import one_line


def enter(worktree: Worktree, options: RunOptions) -> None:
    """Go to the same folder in the worktree, so that relative paths mean what they did."""
    here = os.getcwd()
    tell(f"Working in {worktree.folder}, on the branch {worktree.branch}.")
    if worktree.is_new:
        _name_what_it_lacks(worktree)
        if options.worktree_setup.strip():
            _set_up(worktree, options)
        worktree.mark_set_up()
    folder = os.path.join(worktree.folder, os.path.relpath(here, checkout_of(here)))
    os.makedirs(folder, exist_ok=True)
    os.chdir(folder)


def _name_what_it_lacks(worktree: Worktree) -> None:
    dirty = filter(is_work, git.dirty_paths(worktree.source) or ())
    if names := ", ".join(name for name in dirty if not name.startswith(".context/")):
        tell(f"It starts from your last commit, without your changes to {one_line(names)}.")


def _set_up(worktree: Worktree, options: RunOptions) -> None:
    command = options.worktree_setup
    tell(f"Setting it up: {one_line(command)}")
    outcome = run_shell(Check(command, worktree.folder, options.validation_timeout_seconds))
    if not (outcome and outcome.passed):
        how = outcome.describe(1_000) if outcome else "was interrupted."
        raise Refused(f"`worktree_setup` {how}", "mend it, and run this again.")
