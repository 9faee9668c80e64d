"""Before a tool call: gather the facts, judge, and journal the verdict, all under one lock."""

from __future__ import annotations

from context_lifecycle.changes import triggers
from context_lifecycle.guard.wrap_up import (
    buried_checkpoint,
    cl_arguments,
    rest_refused,
    wrap_up_kind,
)
from context_lifecycle.hook.charging import decide
from context_lifecycle.hook.client_activity import cwd_of, note_activity
from context_lifecycle.hook.daily_cap import check_day
from context_lifecycle.hook.on_screen import running_low, why_no_work
from context_lifecycle.hosts.events import Answer
from context_lifecycle.hosts.tools import action_for
from context_lifecycle.journal.judging import facts_for
from context_lifecycle.spend.counting import count_usage

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from context_lifecycle.guard.action import Action
    from context_lifecycle.guard.facts import Facts
    from context_lifecycle.guard.verdict import Verdict
    from context_lifecycle.hosts.events import Event
    from context_lifecycle.journal.session import Session


def judge_call(event: Event, session: Session) -> Answer:
    assert event.call
    note_activity(session, event)
    cwd = cwd_of(session, event)
    places = session.places(cwd)
    action = action_for(event.call, cwd, places, event.runtime)
    on_disk = _facts_from_disk(session, action, cwd)
    with session:
        note_activity(session, event)
        meters = count_usage(session, event)
        day = check_day(session, event)
        facts = facts_for(session, action, places).replace(**day, **on_disk)
        if event.agent_id:
            from context_lifecycle.hook.subagents import subagent_facts

            facts = subagent_facts(event, session, facts, meters)
        was_open = not session.totals.closed
        verdict, is_news = decide(event, event.call, session, facts)
    if not verdict.reason:
        triggers.before_call(session, action, places, event.call.call_id)
    answer = Answer(block=verdict.reason, ends_turn=verdict.ends_turn)
    if not is_news:
        return answer
    to_user = why_no_work(session) if verdict.reason else running_low(verdict)
    answer = answer.replace(context=verdict.warnings, to_user=to_user)
    return _with_checkpoint(answer, event, session, facts, verdict, was_open=was_open)


def _with_checkpoint(
    answer: Answer,
    event: Event,
    session: Session,
    facts: Facts,
    verdict: Verdict,
    *,
    was_open: bool,
) -> Answer:
    """Save the checkpoint that the call asks for, or one unasked if the call closed the lease."""
    action, places = facts.action, facts.places
    is_checkpoint = not verdict.reason and wrap_up_kind(action, places) == "checkpoint"
    buried = () if is_checkpoint else buried_checkpoint(action, places, verdict)
    if not (is_checkpoint or buried or (was_open and session.totals.closed)):
        return answer
    from context_lifecycle.hook.checkpointing import save_for_agent, save_unasked

    if is_checkpoint:
        saved = save_for_agent(event, session, cl_arguments(action, places)[1:])
        return answer.replace(context=[*answer.context, *saved])
    if buried:
        saved = save_for_agent(event, session, buried)
        return answer.replace(block=rest_refused(action, verdict, saved))
    save_unasked(session)
    return answer


def _facts_from_disk(session: Session, action: Action, cwd: str) -> dict[str, Any]:
    """Those that may take Git some time, and so are gathered before the lock."""
    is_fenced = False
    if session.is_sandboxed:
        from context_lifecycle.sandbox import calls

        is_fenced = calls.is_fenced(session, action, cwd)
    found = {"is_unfenced": not is_fenced, **triggers.work_at_risk(session, action)}
    if action.concerns_git or session.is_sandboxed:
        from context_lifecycle.journal.git_facts import git_facts

        found |= git_facts(session, action)
    return found
