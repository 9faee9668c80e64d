"""Before a tool call: gather the facts, judge, and journal the verdict, all under one lock."""

from __future__ import annotations

from context_lifecycle.changes import triggers, writes
from context_lifecycle.guard.facts import Conduct
from context_lifecycle.guard.pre_tool_use import advance, evaluate_pre_tool_use
from context_lifecycle.guard.wrap_up import (
    buried_checkpoint,
    cl_arguments,
    rest_refused,
    wrap_up_kind,
)
from context_lifecycle.hook.activity import (
    check_day,
    cwd_of,
    describe_call,
    digest,
    edited_files,
    note_activity,
    running_low,
    why_no_work,
)
from context_lifecycle.hosts.events import Answer
from context_lifecycle.hosts.tools import action_for
from context_lifecycle.session.journal import Totals, journal_text
from context_lifecycle.session.judging import facts_for, git_facts
from context_lifecycle.spend.counting import count_usage

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from context_lifecycle.guard.action import Action
    from context_lifecycle.guard.facts import Facts
    from context_lifecycle.guard.verdict import Verdict
    from context_lifecycle.hosts.events import Event, ToolCall
    from context_lifecycle.session.events import JournalEvent
    from context_lifecycle.session.state import Session

_REFUSALS_PER_BATCH = 20  # a script that loops on a denial is not one batch for ever
_MOST_OPEN_CALLS = 30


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
        verdict, is_news = _decide(event, event.call, session, facts)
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
    """Saves the checkpoint that the call asks for, or one unasked if the call closed the lease."""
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
    """Gathers the facts that may take Git some time, which is done before the lock."""
    found: dict[str, Any] = {**triggers.work_at_risk(session, action)}
    if action.concerns_git or session.is_sandboxed:
        found |= git_facts(session, action)
    if session.is_sandboxed:
        from context_lifecycle.sandbox.calls import fence_facts

        found |= fence_facts(session, action, cwd, found.get("ignored_outputs", ()))
    return found


def _decide(event: Event, call: ToolCall, session: Session, facts: Facts) -> tuple[Verdict, bool]:
    """Returns the verdict, and whether it is the call's first: a host may fire a hook twice."""
    copies = [e for e in session.tail.about_call(call.call_id, "call") if e.digest == digest(call)]
    passed = (*copies, *session.tail.about_call(call.parent_id, "call"))
    facts = facts.replace(
        already_charged=any(not entry.is_blocked for entry in passed),
        conduct=_conduct(call, session, facts),
    )
    verdict = evaluate_pre_tool_use(facts)
    is_repeat = copies if verdict.reason else facts.already_charged
    if not is_repeat:
        _journal(event, call, session, facts, verdict)
    return verdict, not is_repeat


def _journal(
    event: Event, call: ToolCall, session: Session, facts: Facts, verdict: Verdict
) -> None:
    before, entry = session.totals, describe_call(call, facts.action, facts.places)
    is_refusal = bool(verdict.reason) and not event.agent_id and session.state != "active"
    new_batch = not before.marks_batches or before.batch_refusals % _REFUSALS_PER_BATCH == 0
    totals = advance(before, facts, verdict, new_batch=new_batch)
    if is_refusal and before.marks_batches:
        totals = totals.replace(batch_refusals=before.batch_refusals + 1)
    if totals.tool_calls > before.tool_calls:
        totals = _after_work(totals, entry, event.agent_id)
        writes.note_writes(session.paths, edited_files(facts.action, facts.places))
    fired = (*verdict.findings, *verdict.would_block)
    if verdict.reason:
        entry = entry.replace(writes=(), opaque=False, only_tests=False, tests="")
    entry = entry.replace(
        agent=event.agent_id,
        decision=verdict.decision,
        rules=list(dict.fromkeys(finding.rule for finding in fired)),
        reason=journal_text(verdict.reason or " ".join(finding.text for finding in fired)),
        would_block=bool(verdict.would_block),
        wrap_up=bool(wrap_up_kind(facts.action, facts.places)),
    )
    session.append(entry, totals)
    if event.agent_id:
        from context_lifecycle.hook.subagents import charge_subagent

        charge_subagent(event, session, verdict, totals.tool_calls - before.tool_calls)


def _after_work(totals: Totals, entry: JournalEvent, agent_id: str) -> Totals:
    edits, runs_tests = bool(entry.writes), bool(entry.tests)
    return totals.replace(
        edits=totals.edits + edits,
        open_calls=(*totals.open_calls, *filter(None, [entry.call]))[-_MOST_OPEN_CALLS:],
        checked=runs_tests or (totals.checked and not edits),
        hook_saved=tuple(r for r in totals.hook_saved if r.split(" ", 2)[2] != agent_id),
    )


def _conduct(call: ToolCall, session: Session, facts: Facts) -> Conduct | None:
    if not session.policy.conduct:
        return None
    files = edited_files(facts.action, facts.places)
    times_failed, edits = 0, session.totals.edits
    for entry in session.tail.find("digest", digest(call)):
        if entry.event == "result" or (Totals.of(entry) or Totals()).edits != edits:
            break
        times_failed += entry.event == "failure"
        edits -= bool(entry.writes)  # what the call itself writes is no change of approach
    return Conduct(
        **session.policy.conduct,
        files_edited=len(writes.predicted_writes(session.paths).union(files)) if files else 0,
        times_failed=times_failed,
    )
