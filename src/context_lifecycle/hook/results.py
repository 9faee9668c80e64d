"""After a tool call: journal what came of it, and look at what it changed."""

from __future__ import annotations

from context_lifecycle.changes import account
from context_lifecycle.hook.client_activity import cwd_of
from context_lifecycle.hosts.events import Answer
from context_lifecycle.journal.excerpts import kept

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.hosts.events import Event, ToolCall
    from context_lifecycle.journal.file import Entry
    from context_lifecycle.journal.session import Session

_OUTCOMES = ("result", "failure")
_FROM_THE_CALL = ("call", "digest", "tool", "input")


def note_result(event: Event, session: Session) -> Answer:
    if not event.call:
        return Answer()
    with session:
        call = _call_entry(event, event.call, session)
        outcomes = session.tail.about_call(event.call.call_id, "call", *_OUTCOMES)
        if outcomes and outcomes[0]["event"] in _OUTCOMES:
            return Answer()  # another copy of the hook was here first
        _journal(session, event, call)
        written = call.get("writes", [])
        account.note_writes(session.paths, () if event.failed else written, happened=True)
    context: list[str] = []
    if session.is_scoped and (call.get("opaque") or session.totals.owes_git_check):
        from context_lifecycle.hook.out_of_scope import report_strays

        context += report_strays(session)
    if written and (not event.failed or call.get("kind") == "shell"):  # it may have written first
        from context_lifecycle.changes.unparsable import syntax_errors

        context += syntax_errors(written, session.checkout)
    if session.policy.checks:
        from context_lifecycle.hook.checks import run_checks

        context += run_checks(session, written)
    return Answer(context=context)


def _call_entry(event: Event, call: ToolCall, session: Session) -> Entry:
    """What was journalled before the call, which spares analysing it again."""
    for entry in session.tail.about_call(call.call_id, "call"):
        return entry
    from context_lifecycle.hook.call_entry import describe_call
    from context_lifecycle.hosts.tools import action_for

    cwd = cwd_of(session, event)
    places = session.places(cwd)
    return describe_call(call, action_for(call, cwd, places), places)


def _journal(session: Session, event: Event, call: Entry) -> None:
    totals = session.totals
    counts = event.failed and not call.get("wrap_up")
    loaded = 0 if event.agent_id else len(event.output)
    totals = totals.replace(
        failures=totals.failures + counts, bytes_loaded=totals.bytes_loaded + loaded
    )
    if event.failed and call.get("kind") == "spawn" and totals.reserved_subagents:
        reserved = totals.reserved_subagents - 1
        totals = totals.replace(subagents=totals.subagents - 1, reserved_subagents=reserved)
    session.record(
        "failure" if event.failed else "result",
        totals,
        **{key: call.get(key) for key in _FROM_THE_CALL},
        agent=event.agent_id,
        wrap_up=call.get("wrap_up"),
        output=kept(event.output) if session.policy.observations else "",
    )
    if counts and event.agent_id:
        from context_lifecycle.hook.subagents import note_subagent_failure

        note_subagent_failure(event, session)


def end_batch(event: Event, session: Session) -> Answer:
    """One model response is over. A spawn that got no result was refused, and frees its place."""
    totals = session.totals
    if totals.marks_batches and not totals.batch_refusals and not totals.reserved_subagents:
        return Answer()
    with session:
        for call_id in event.batch if session.totals.reserved_subagents else ():
            for last in session.tail.about_call(call_id, "call", *_OUTCOMES)[:1]:
                if last.get("kind") == "spawn" and last["decision"] != "block":
                    _journal(session, event.replace(failed=True, output="It did not run."), last)
        if not event.agent_id and (session.totals.batch_refusals or not totals.marks_batches):
            session.record(
                "bookkeeping", session.totals.replace(marks_batches=True, batch_refusals=0)
            )
    return Answer()
