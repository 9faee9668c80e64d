"""What Git and the journal say of the paths that a call names. Git is asked only if it matters."""

from __future__ import annotations

import os

from context_lifecycle.guard.safety.scope import change_is_out_of_scope
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.journal.events import read_events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any

    from context_lifecycle.guard.action import Action, Rewrite
    from context_lifecycle.guard.places import Places
    from context_lifecycle.guard.terms import Scope
    from context_lifecycle.journal.session import Session


def git_facts(session: Session, action: Action) -> dict[str, Any]:
    """Fields of `Facts`."""
    found = {}
    scopes = [holder.terms.scope for holder in session.holders]
    if any(scope.mutation_policy == "read_only" for scope in scopes):
        built = (e for e in action.effects if e.kind == "write" and e.manner == "routine")
        replaced = (effect.target for effect in built if not effect.is_new)
        found["ignored_outputs"] = tuple(filter(_is_ignored, replaced))
    elif session.is_sandboxed and action.may_change_files:
        found["ignored_outputs"] = tuple(_in_ignored_folders(action, scopes, session.places()))
    if session.is_sandboxed:
        rewrites = ((one.folder, rewrite) for one in action.programs for rewrite in one.rewrites)
        found["git_changes"] = tuple(path for pair in rewrites for path in _files(*pair))
    roots = {checkout_of(path) for path in (*action.reverted_paths, *action.removed_trees)}
    if any(root and os.path.isfile(f"{root}/.git") for root in roots):
        calls = (event for event in read_events(session.paths.journal) if not event.is_blocked)
        found["own_worktrees"] = tuple(path for call in calls for path in call.worktrees)
    return found


def _is_ignored(path: str) -> bool:
    from context_lifecycle.io.git import ask_git

    root = checkout_of(path)
    return root is not None and ask_git(root, "check-ignore", "-q", "--", path) is not None


def _in_ignored_folders(action: Action, scopes: Sequence[Scope], places: Places) -> Iterator[str]:
    """Of the changes that are out of scope. A loose file that Git ignores is not among them."""
    for effect in action.effects:
        path = effect.target
        if effect.kind in ("write", "delete") and change_is_out_of_scope(path, scopes, places):
            may_be_folder = effect.recursive or effect.inside is not None
            is_folder = os.path.isdir(path) or (may_be_folder and not os.path.lexists(path))
            if not _is_ignored(f"{path if is_folder else os.path.dirname(path)}/"):
                return  # the call is refused in any case
            yield path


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
