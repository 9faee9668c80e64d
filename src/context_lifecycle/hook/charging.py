"""Under the lock: judging a call once, however many hooks fire, and charging the lease for it."""

from __future__ import annotations

from context_lifecycle.changes import writes
from context_lifecycle.guard.facts import Conduct
from context_lifecycle.guard.pre_tool_use import advance, evaluate_pre_tool_use
from context_lifecycle.guard.wrap_up import (
    wrap_up_kind,
)
from context_lifecycle.hook.call_entry import describe_call, digest, edited_files
from context_lifecycle.journal.excerpts import kept

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.guard.facts import Facts
    from context_lifecycle.guard.verdict import Verdict
    from context_lifecycle.hosts.events import Event, ToolCall
    from context_lifecycle.journal.file import Totals
    from context_lifecycle.journal.session import Session

_REFUSALS_PER_BATCH = 20  # a script that loops on a denial is not one batch for ever
_MOST_OPEN_CALLS = 30


def decide(event: Event, call: ToolCall, session: Session, facts: Facts) -> tuple[Verdict, bool]:
    """The verdict, and whether it is the first for this call: a host may fire a hook twice."""
    copies = [
        e for e in session.tail.about_call(call.call_id, "call") if e["digest"] == digest(call)
    ]
    passed = (*copies, *session.tail.about_call(call.parent_id, "call"))
    facts = facts.replace(
        already_charged=any(entry["decision"] != "block" for entry in passed),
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
        totals = _after_work(totals, facts, event.agent_id, call.call_id)
        writes.note_writes(session.paths, edited_files(facts.action, facts.places))
    fired = (*verdict.findings, *verdict.would_block)
    session.record(
        "call",
        totals,
        **({**entry, "writes": (), "opaque": False, "tests": ""} if verdict.reason else entry),
        agent=event.agent_id,
        decision=verdict.decision,
        rules=list(dict.fromkeys(finding.rule for finding in fired)),
        reason=kept(verdict.reason or " ".join(finding.text for finding in fired)),
        would_block=bool(verdict.would_block),
        wrap_up=bool(wrap_up_kind(facts.action, facts.places)),
    )
    if event.agent_id:
        from context_lifecycle.hook.subagents import charge_subagent

        charge_subagent(event, session, verdict, totals.tool_calls - before.tool_calls)


def _after_work(totals: Totals, facts: Facts, agent_id: str, call_id: str) -> Totals:
    edits = bool(edited_files(facts.action, facts.places))
    runs_tests = any(program.runs_tests for program in facts.action.programs)
    return totals.replace(
        edits=totals.edits + edits,
        open_calls=(*totals.open_calls, *filter(None, [call_id]))[-_MOST_OPEN_CALLS:],
        checked=runs_tests or (totals.checked and not edits),
        hook_saved=tuple(r for r in totals.hook_saved if r.split(" ", 2)[2] != agent_id),
    )


def _conduct(call: ToolCall, session: Session, facts: Facts) -> Conduct | None:
    if not session.policy.conduct:
        return None
    files = edited_files(facts.action, facts.places)
    times_failed, edits = 0, session.totals.edits
    for entry in session.tail.find("digest", digest(call)):
        if entry["event"] == "result" or entry["totals"].get("edits", 0) != edits:
            break
        times_failed += entry["event"] == "failure"
        edits -= "writes" in entry  # what the call itself writes is no change of approach
    return Conduct(
        **session.policy.conduct,
        files_edited=len(writes.predicted_writes(session.paths).union(files)) if files else 0,
        times_failed=times_failed,
    )
