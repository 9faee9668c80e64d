"""What Git and the journal say of the paths that a call names. Git is asked only if it matters."""

from __future__ import annotations

import os

from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.journal.file import read_entries

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from context_lifecycle.guard.action import Rewrite
    from context_lifecycle.guard.facts import Facts


def with_git_facts(facts: Facts, journal: str) -> Facts:
    action, scopes = facts.action, facts.scopes
    if any(scope.mutation_policy == "read_only" for scope in scopes):
        built = (e for e in action.effects if e.kind == "write" and e.manner == "routine")
        replaced = (effect.target for effect in built if not effect.is_new)
        facts = facts.replace(ignored_outputs=tuple(filter(_is_ignored, replaced)))
    if any(scope.sandbox for scope in scopes):
        rewrites = ((one.folder, rewrite) for one in action.programs for rewrite in one.rewrites)
        facts = facts.replace(git_changes=tuple(p for pair in rewrites for p in _files(*pair)))
    roots = {checkout_of(path) for path in (*action.reverted_paths, *action.removed_trees)}
    if any(root and os.path.isfile(f"{root}/.git") for root in roots):
        calls = (e for e in read_entries(journal) if e and e.get("decision") != "block")
        made = (path for entry in calls for path in entry.get("worktrees", ()))
        facts = facts.replace(own_worktrees=tuple(made))
    return facts


def _is_ignored(path: str) -> bool:
    from context_lifecycle.io.git import ask_git

    return ask_git(os.path.dirname(path), "check-ignore", "-q", "--", path) is not None


def _files(folder: str, rewrite: Rewrite) -> Iterator[str]:
    from context_lifecycle.io.git import ask_git

    root = checkout_of(os.path.realpath(folder)) if os.path.isabs(folder) else None
    if not root:
        return
    diff = ("diff", "--name-only", "-z", "--no-renames", "--no-relative", "--end-of-options")
    *first, last = rewrite.revisions
    names = ask_git(folder, *diff, *first, last, "--", *rewrite.paths)
    if names is None:  # `git switch topic` may mean the remote's
        names = ask_git(folder, *diff, *first, f"origin/{last}", "--")
    untracked = ("ls-files", "-z", "--others", "--exclude-standard", "--full-name", "--")
    more = ask_git(folder, *untracked, *rewrite.paths or [":/"]) if rewrite.untracked else ""
    yield from (f"{root}/{name}" for name in f"{names or ''}\0{more or ''}".split("\0") if name)
