"""The subagents of a session: who was admitted, and what each has used."""

from __future__ import annotations

from context_lifecycle.guard import budgets
from context_lifecycle.guard.facts import Holder, Subagent, Usage
from context_lifecycle.io.files import list_names, read_state, write_state
from context_lifecycle.store.paths import is_safe_id
from context_lifecycle.store.policy import terms_from

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.journal.session import Session


class Agent(Usage):
    """Kept in a file of its own, so that the journal's totals do not grow with the tree."""

    agent_id: str
    agent_type: str = ""
    admitted: bool = True
    live: bool = False


def _file(session: Session, agent_id: str) -> str:
    name = agent_id if is_safe_id(agent_id) else agent_id.encode(errors="replace").hex()[-200:]
    return f"{session.paths.agents}/{name}"


def load_agent(session: Session, agent_id: str) -> Agent | None:
    state = read_state(_file(session, agent_id))
    return Agent(**state) if "agent_id" in state else None


def save_agent(session: Session, agent: Agent) -> None:
    write_state(_file(session, agent.agent_id), agent.given())


def all_agents(session: Session) -> list[Agent]:
    found = (load_agent(session, name) for name in list_names(session.paths.agents))
    return sorted(filter(None, found), key=lambda agent: agent.started_at)


def admit(session: Session, agent_id: str, agent_type: str) -> Agent:
    """Count an agent the first time that it is seen, however it was launched."""
    known, totals = load_agent(session, agent_id), session.totals
    if known and known.live:
        return known
    agent = known or Agent(agent_id=agent_id, agent_type=agent_type, started_at=session.now)
    if not known and totals.reserved_subagents:
        totals = totals.replace(reserved_subagents=totals.reserved_subagents - 1)
    elif not known:
        admitted = budgets.least_left(session.holders, "subagents", session.now) != 0
        agent = agent.replace(admitted=admitted)
        totals = totals.replace(subagents=totals.subagents + admitted)
    session.record(
        "subagent_start",
        totals.replace(live_subagents=totals.live_subagents + 1),
        agent=agent_id,
        agent_type=agent.agent_type,
        over_limit=not agent.admitted,
    )
    agent = agent.replace(live=True)
    save_agent(session, agent)
    return agent


def as_subagent(session: Session, agent: Agent) -> Subagent:
    terms = (session.policy.workers or {}).get(agent.agent_type)
    worker = Holder(name=agent.agent_type, terms=terms_from(terms), usage=agent) if terms else None
    return Subagent(admitted=agent.admitted, denials=agent.denials, told=agent.told, worker=worker)
