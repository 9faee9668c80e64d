"""The subagents of a session: who was admitted, and what each has used."""

from __future__ import annotations

from context_lifecycle.config.paths import file_name
from context_lifecycle.config.policy import terms_from
from context_lifecycle.guard import budgets
from context_lifecycle.guard.facts import Holder, Subagent, Usage
from context_lifecycle.io.files import list_names, read_state, write_state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.session.state import Session


class Agent(Usage):
    """Kept in a file of its own, so that the journal's totals do not grow with the tree."""

    agent_id: str
    agent_type: str = ""
    admitted: bool = True
    live: bool = False


_FIELDS = {*Usage.__annotations__, *Agent.__annotations__}


def _file(session: Session, agent_id: str) -> str:
    return f"{session.paths.agents}/{file_name(agent_id)}"


def load_agent(session: Session, agent_id: str) -> Agent | None:
    state = read_state(_file(session, agent_id))
    if state.get("agent_id") == agent_id and state.keys() <= _FIELDS:
        return Agent(**state)
    return _from_journal(session, agent_id)


def _from_journal(session: Session, agent_id: str) -> Agent | None:
    """Its file is only a cache, so losing that refills no budget."""
    if not session.tail.has_ever("agent", agent_id):
        return None
    from context_lifecycle.session.events import read_events

    events = [event for event in read_events(session.paths.journal) if event.agent == agent_id]
    edges = [event for event in events if event.event in ("subagent_start", "subagent_stop")]
    work = [event for event in events if not event.wrap_up]
    if not edges:
        return None
    return Agent(
        agent_id=agent_id,
        agent_type=edges[0].agent_type,
        started_at=edges[0].at,
        admitted=not edges[0].over_limit,
        live=edges[-1].event == "subagent_start",
        tool_calls=sum(event.event == "call" and not event.is_blocked for event in work),
        failures=sum(event.has_failed for event in work),
    )


def save_agent(session: Session, agent: Agent) -> None:
    write_state(_file(session, agent.agent_id), agent.given())


def all_agents(session: Session) -> list[Agent]:
    found = (load_agent(session, name) for name in list_names(session.paths.agents))
    return sorted(filter(None, found), key=lambda agent: agent.started_at)


def admit(session: Session, agent_id: str, agent_type: str) -> Agent:
    """Counts an agent the first time that it is seen, however it was launched."""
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
