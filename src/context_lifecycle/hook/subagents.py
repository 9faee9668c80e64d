"""Subagents: admitted against the limit, briefed, charged, and heard from."""

from __future__ import annotations

from context_lifecycle.guard.lease_rules import OVER_LIMIT
from context_lifecycle.hook.activity import note_activity
from context_lifecycle.hosts.events import Answer
from context_lifecycle.memory.learning import Delegate, awaited_prompt, ended_well, learner_in
from context_lifecycle.session.journal import journal_text
from context_lifecycle.session.state import with_entry_links
from context_lifecycle.session.subagents import admit, as_subagent, load_agent, save_agent
from context_lifecycle.spend.counting import count_usage, unpriced_requests

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from context_lifecycle.guard.facts import Facts
    from context_lifecycle.guard.verdict import Verdict
    from context_lifecycle.hosts.events import Event
    from context_lifecycle.hosts.metering import Meter
    from context_lifecycle.session.state import Session
    from context_lifecycle.session.subagents import Agent


def start_subagent(event: Event, session: Session) -> Answer:
    if not event.agent_id:
        return Answer()
    with session:
        note_activity(session, event)
        prompt = awaited_prompt(session)
        subagent = as_subagent(session, admit(session, event.agent_id, event.agent_type))
    if not subagent.admitted and session.policy.guard.mode != "observe":
        return Answer(context=[OVER_LIMIT.text])
    from context_lifecycle.lifecycle.brief import build_brief

    spawn = Delegate(agent_id=event.agent_id, agent_type=event.agent_type, prompt=prompt)
    brief = build_brief(
        session, is_subagent=True, worker=subagent.worker, is_delivered=True, spawn=spawn
    )
    return Answer(context=[brief])


def stop_subagent(event: Event, session: Session) -> Answer:
    """Compaction fires this too, for an agent that never started."""
    with session:
        agent = load_agent(session, event.agent_id) if event.agent_id else None
        if not agent or not agent.live:
            return Answer()
        save_agent(session, _metered(agent, count_usage(session, event)).replace(live=False))
        live = max(0, session.totals.live_subagents - 1)
        session.record(
            "subagent_stop",
            session.totals.replace(live_subagents=live),
            agent=agent.agent_id,
            agent_type=agent.agent_type,
            text=journal_text(event.text),
        )
        if agent.admitted and as_subagent(session, agent).worker:
            from context_lifecycle.lifecycle.writing import report_to

            report_to(session, agent.agent_type, event.text)
    if learner := learner_in(session, agent.agent_id):
        learner.reported(ended_well(session, agent.agent_id, event.text))
    return Answer()


def subagent_facts(
    event: Event, session: Session, facts: Facts, meters: Mapping[str, Meter]
) -> Facts:
    """A call can be the first sign of its agent, so this admits it too."""
    agent = _metered(admit(session, event.agent_id, event.agent_type), meters)
    save_agent(session, agent)
    lease, *issuers = session.holders
    facts = facts.replace(lease=lease, issuers=tuple(issuers), subagent=as_subagent(session, agent))
    return facts.replace(places=with_entry_links(facts.places, facts.holders, facts.guard))


def _metered(agent: Agent, meters: Mapping[str, Meter]) -> Agent:
    """A host ends a subagent's transcript's name with its id."""
    for name, meter in meters.items():
        if name.endswith(f"-{agent.agent_id}.jsonl"):
            return agent.replace(
                tokens=meter.tokens,
                cache_read_tokens=meter.cached,
                context_tokens=meter.context,
                usd=meter.usd,
                unpriced=sum(request.tokens for request in unpriced_requests(meter)),
            )
    return agent


def charge_subagent(event: Event, session: Session, verdict: Verdict, calls: int) -> None:
    if agent := load_agent(session, event.agent_id):
        told = [key for finding in verdict.findings for key in finding.once.split()]
        charged = agent.replace(
            tool_calls=agent.tool_calls + calls,
            denials=0 if calls else agent.denials + bool(verdict.reason),
            told=[*agent.told, *told],
        )
        save_agent(session, charged)


def note_subagent_failure(event: Event, session: Session) -> None:
    if agent := load_agent(session, event.agent_id):
        save_agent(session, agent.replace(failures=agent.failures + 1))
