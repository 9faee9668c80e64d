"""The tree of a session's subagents and of the workers that it handed work to."""

from __future__ import annotations

from dataclasses import dataclass, field

from context_lifecycle.journal.related_sessions import Descent
from context_lifecycle.journal.session import Session
from context_lifecycle.journal.subagents import Agent, all_agents
from context_lifecycle.store.binding_documents import read_binding_documents
from context_lifecycle.text import count


@dataclass
class Worker:
    id: str
    kind: str  # subagent or handoff
    name: str
    state: str
    tool_calls: int | None  # None: unknown
    tokens: int | None
    task: str = ""
    workers: list[Worker] = field(default_factory=list)

    @property
    def use(self) -> str:
        amounts = ((self.tool_calls, "call"), (self.tokens, "token"))
        return ", ".join(count(number, noun) for number, noun in amounts if number is not None)


def worker_tree(session: Session) -> list[Worker]:
    """The hosts do not say which subagent started another, so a session's are all its children."""
    handed = [
        Session(paths).read() for paths in Descent(session.paths.anchor).workers(session.paths)
    ]
    handed.sort(key=lambda worker: worker.totals.started_at or worker.totals.at)
    nodes = {worker.paths.session_id: _handoff(worker) for worker in handed}
    top = _subagents(session)
    for worker in handed:
        depth = len(worker.policy.issuers)
        above = {w.paths.session_id for w in handed if len(w.policy.issuers) < depth}
        parent = next((name for name in worker.policy.issuers if name in above), None)
        (nodes[parent].workers if parent else top).append(nodes[worker.paths.session_id])
    return top


def _subagents(session: Session) -> list[Worker]:
    # A client that was killed never said that its subagents had stopped.
    has_died = bool(session.totals.client) and not session.has_running_client
    return [
        Worker(
            id=agent.agent_id,
            kind="subagent",
            name=agent.agent_type or "subagent",
            state=_agent_state(agent, has_died),
            tool_calls=agent.tool_calls,
            tokens=agent.tokens or None,
        )
        for agent in all_agents(session)
    ]


def _agent_state(agent: Agent, has_died: bool) -> str:
    if not agent.admitted:
        return "over the limit"
    return "finished" if not agent.live else "interrupted" if has_died else "running"


def _handoff(worker: Session) -> Worker:
    totals, handoff = worker.totals, read_binding_documents(worker.paths).handoff
    is_elsewhere = totals.halted == "journal-lost"
    states = {
        "done": totals.done,
        "no journal here": is_elsewhere,
        worker.state.replace("_", "-"): worker.state != "active",
        "running": worker.has_running_client,
        "waiting": not totals.runtime and not totals.tool_calls,
    }
    return Worker(
        id=worker.paths.session_id,
        kind="handoff",
        name=handoff.target_worker_id or "worker",
        state=next((state for state, holds in states.items() if holds), "idle"),
        tool_calls=None if is_elsewhere else totals.tool_calls,
        tokens=totals.tokens or None,
        task=handoff.task_description,
        workers=_subagents(worker),
    )
