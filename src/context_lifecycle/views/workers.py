"""The tree of a session's subagents and of the workers that it handed work to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from context_lifecycle.record import Record
from context_lifecycle.session.events import JournalEvent
from context_lifecycle.session.lineage import SessionIndex
from context_lifecycle.session.standing import Standing
from context_lifecycle.session.subagents import Agent, all_agents
from context_lifecycle.text import count
from context_lifecycle.views.cost import Cost, amount_used, cost_of
from context_lifecycle.views.document_facts import description_of

_OPENING_CHARACTERS = 60  # of a subagent's result, by which the call that started it is known


class Worker(Record):
    id: str
    kind: str  # subagent or handoff
    name: str
    state: str
    tool_calls: float | None  # None: unknown
    cost: Cost
    task: str
    result: str
    workers: list[Worker]

    @property
    def use(self) -> str:
        calls = "" if self.tool_calls is None else count(self.tool_calls, "call")
        tokens = count(self.cost.tokens, "token") if self.cost.tokens else ""
        price = self.cost.in_dollars if self.cost.usd is not None else "cost unknown"
        return ", ".join(filter(None, [calls, tokens, tokens and price]))

    def as_json(self) -> dict[str, Any]:
        fields = {name: value for name, value in vars(self).items() if name != "cost"}
        cost = {
            "tokens": self.cost.tokens or None,
            "usd": self.cost.usd if self.cost.tokens else None,
        }
        return fields | cost | {"workers": [worker.as_json() for worker in self.workers]}


def short_id(name: str) -> str:
    """Returns the end of an id, since ids begin with their time."""
    return name[-6:]


def worker_tree(
    standing: Standing, index: SessionIndex, events: Sequence[JournalEvent] | None = None
) -> list[Worker]:
    """The hosts do not say which subagent started another, so a session's are all its children.

    Tasks and results come from `events`: by default, the end of the journal.
    """
    handed = [Standing(paths) for paths in index.workers(standing.paths)]
    handed.sort(key=lambda worker: worker.session.totals.started_at or worker.last_active)
    nodes = {worker.paths.session_id: _handoff(worker) for worker in handed}
    issuers = {worker.paths.session_id: worker.session.policy.issuers for worker in handed}
    top = _subagents(standing, standing.recent if events is None else events)
    for name, node in nodes.items():
        above = (n for n in issuers[name] if n in nodes and len(issuers[n]) < len(issuers[name]))
        parent = next(above, None)
        (nodes[parent].workers if parent else top).append(node)
    return top


def _subagents(standing: Standing, events: Sequence[JournalEvent]) -> list[Worker]:
    agents = all_agents(standing.session)
    marks = {e.agent: e for e in events if e.event in ("subagent_start", "subagent_stop")}
    tasks = _tasks(events) if agents else {}
    return [
        Worker(
            id=agent.agent_id,
            kind="subagent",
            name=agent.agent_type or "subagent",
            state=_agent_state(agent, marks.get(agent.agent_id), standing),
            tool_calls=agent.tool_calls,
            cost=Cost(
                tokens=agent.tokens,
                usd=None if agent.unpriced or not agent.usd else agent.usd,
                is_estimate=standing.session.totals.is_estimate,
            ),
            task=tasks.get(agent.agent_id, ""),
            result=marks[agent.agent_id].text if agent.agent_id in marks else "",
            workers=[],
        )
        for agent in agents
    ]


def _agent_state(agent: Agent, last_mark: JournalEvent | None, standing: Standing) -> str:
    """A subagent that is killed, alone or with its client, never says that it has stopped."""
    if not agent.admitted:
        return "over the limit"
    if agent.live and not (standing.was_interrupted or standing.session.totals.idle):
        return "running"
    has_stopped = last_mark.event == "subagent_stop" if last_mark else not agent.live
    return "finished" if has_stopped else "interrupted"


def _tasks(events: Sequence[JournalEvent]) -> dict[str, str]:
    """No host says which call started a subagent. It is the one whose result names the subagent
    or repeats its answer, or else the only one that was waiting; otherwise it stays unknown."""
    answers = {e.agent: e.text[:_OPENING_CHARACTERS] for e in events if e.event == "subagent_stop"}
    tasks: dict[str, str] = {}
    waiting: list[JournalEvent] = []
    for event in events:
        if event.kind == "spawn" and not (event.is_blocked or event.was_refused):
            waiting.append(event)
        elif event.event == "subagent_start":
            signs = list(filter(None, [event.agent, answers.get(event.agent)]))
            named = [call for call in waiting if any(sign in call.output for sign in signs)]
            if len(candidates := named or waiting) == 1:
                tasks[event.agent] = candidates[0].input
                waiting.remove(candidates[0])
        elif event.event == "prompt" and not event.text.startswith("<task-notification>"):
            waiting.clear()
    return tasks


def _handoff_state(standing: Standing) -> str:
    phase, lease = standing.work_phase, standing.session.state
    if phase in ("done", "blocked", "running", "interrupted"):
        return phase
    if not standing.has_journal:
        return "no journal here"
    if phase == "waiting" and lease == "active":
        return phase
    return lease.replace("_", "-") if standing.lease_ending or standing.has_ended else "idle"


def _handoff(standing: Standing) -> Worker:
    described, state = description_of(standing.session), _handoff_state(standing)
    result = (described.summary or described.last_words) if standing.saved.at else ""
    return Worker(
        id=standing.paths.session_id,
        kind="handoff",
        name=described.worker or "worker",
        state=state,
        tool_calls=amount_used(standing, "tool_calls"),
        cost=cost_of(standing),
        task=described.task,
        result="; ".join(standing.saved.blockers) if state == "blocked" else result,
        workers=_subagents(standing, standing.recent),
    )
