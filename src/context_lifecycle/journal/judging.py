"""Gathering the facts about one call, for the pure rules to judge."""

from __future__ import annotations

import os

from context_lifecycle.guard.facts import Facts
from context_lifecycle.io.checkouts import checkout_of, main_checkout
from context_lifecycle.io.files import list_names
from context_lifecycle.store.paths import SessionPaths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.guard.action import Action
    from context_lifecycle.guard.places import Places
    from context_lifecycle.journal.session import Session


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
    """The sessions that were handed down from this one on this machine, at any depth."""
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
    """The facts for a shell command that is only being asked about."""
    from context_lifecycle.journal.git_facts import git_facts
    from context_lifecycle.shell.analysis import analyse

    places = session.places(cwd)
    action = analyse(command, tool="Bash", cwd=cwd, places=places, env=os.environ)
    return facts_for(session, action, places).replace(**git_facts(session, action))


def unstarted_session(anchor: str) -> SessionPaths:
    """Stands for a session that would be made on first sight. Reading it writes nothing."""
    return SessionPaths(anchor, "unstarted")
