"""Gathering the facts about one call, for the pure rules to judge."""

from __future__ import annotations

import os

from context_lifecycle.config.paths import SessionPaths
from context_lifecycle.guard.facts import Facts
from context_lifecycle.guard.safety.scope import change_is_out_of_scope
from context_lifecycle.io.checkouts import checkout_of, main_checkout
from context_lifecycle.io.files import list_names
from context_lifecycle.session.events import read_events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any

    from context_lifecycle.guard.action import Action, Rewrite
    from context_lifecycle.guard.facts import Places, Scope
    from context_lifecycle.session.state import Session


def git_facts(session: Session, action: Action) -> dict[str, Any]:
    """Returns the fields of `Facts` that take Git or the journal to find out."""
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
    """Yields the changes out of scope that lie in a folder which Git ignores."""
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


def facts_for(session: Session, action: Action, places: Places) -> Facts:
    policy = session.policy
    problems = (holder.policy.problem for holder in (session, *session.issuers))
    names_sessions = "--session" in action.command
    return Facts(
        now=session.now,
        action=action,
        places=places,
        lease=session.holder,
        issuers=session.holders[1:],
        guard=policy.guard,
        risk=policy.risk,
        risk_flags=policy.risk_flags,
        capsule_problem=policy.capsule_problem,
        policy_problem=next(filter(None, problems), ""),
        usage_problem=session.totals.usage_problem,
        unpriced_model=session.totals.unpriced_model,
        own_sessions=(
            session.paths.session_id,
            *(descendants(session.paths) if names_sessions else ()),
        ),
        foreign_repos=_foreign_repos(session, action) if policy.repos else (),
    )


def descendants(paths: SessionPaths) -> list[str]:
    """Lists the sessions that were handed down from this one on this machine, at any depth."""
    return list_names(paths.descendants)


def _foreign_repos(session: Session, action: Action) -> tuple[str, ...]:
    written = (e.target for e in action.effects if e.kind in ("write", "delete", "state"))
    store = session.places().memory_store + "/"
    checkouts = {checkout_of(p) for p in written if os.path.isabs(p) and not p.startswith(store)}
    governed = session.policy.repos
    inside = tuple(f"{repo}/" for repo in governed)  # a submodule belongs to its repository
    roots = {main_checkout(checkout) for checkout in checkouts if checkout}
    return tuple(sorted(root for root in roots if not f"{root}/".startswith(inside)))


def command_facts(session: Session, command: str, cwd: str) -> Facts:
    """Gathers the facts for a shell command that is only being asked about."""
    from context_lifecycle.shell.analysis import analyse

    places = session.places(cwd)
    action = analyse(command, tool="Bash", cwd=cwd, places=places, env=os.environ)
    return facts_for(session, action, places).replace(**git_facts(session, action))


def unstarted_session(anchor: str) -> SessionPaths:
    """Stands for a session that would be made on first sight. Reading it writes nothing."""
    return SessionPaths(anchor, "unstarted")
