"""After a tool call: journal what came of it, and look at what it changed."""

from __future__ import annotations

from context_lifecycle.hosts.events import Answer
from context_lifecycle.hosts.registry import adapter_for
from context_lifecycle.session.events import CALL_OUTCOMES
from context_lifecycle.session.journal import journal_output

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.hosts.events import Event, ToolCall
    from context_lifecycle.session.events import JournalEvent
    from context_lifecycle.session.state import Session


def note_result(event: Event, session: Session) -> Answer:
    if not event.call:
        return Answer()
    with session:
        lines = session.tail.about_call(event.call.call_id, "call", *CALL_OUTCOMES)
        if lines and lines[0].event in ("result", "failure"):
            return Answer()  # another copy of the hook was here first
        call = _call_entry(event, event.call, session)
        if call.ends_in_search and event.output == "Exit code 1":
            event = event.replace(failed=False, output="")
        _journal(session, event, call, "failure" if event.failed else "result")
    return Answer(context=_look_at_effects(event, session, call))


def _look_at_effects(event: Event, session: Session, call: JournalEvent) -> list[str]:
    """Returns what the model should hear. A check is loaded only if the call gives it cause."""
    written = call.writes
    context: list[str] = []
    if session.is_sandboxed and call.kind == "shell":
        from context_lifecycle.sandbox.calls import explain_refusal

        context += explain_refusal(session, event.output)
    if session.is_scoped and (call.opaque or session.totals.owes_git_check):
        from context_lifecycle.hook.out_of_scope import report_strays

        context += report_strays(session)
    if written and (not event.failed or call.kind == "shell"):  # it may have written first
        from context_lifecycle.changes.unparsable import syntax_errors

        context += syntax_errors(written, session.checkout)
    if session.totals.done and (written or call.opaque):
        from context_lifecycle.hook.checkpointing import reopen_if_edited

        context += reopen_if_edited(session)
    if session.policy.checks:
        from context_lifecycle.hook.checks import run_checks

        context += run_checks(session, written)
    return context


def _call_entry(event: Event, call: ToolCall, session: Session) -> JournalEvent:
    """Returns what was journalled before the call, which spares analysing it again."""
    for entry in session.tail.about_call(call.call_id, "call"):
        return entry
    from context_lifecycle.hook.activity import describe_call, digest

    for entry in () if call.call_id else session.tail.find("digest", digest(call)):
        if entry.event == "call" and not entry.is_blocked:
            return entry
    from context_lifecycle.hook.activity import cwd_of
    from context_lifecycle.hosts.tools import action_for

    cwd = cwd_of(session, event)
    places = session.places(cwd)
    return describe_call(call, action_for(call, cwd, places, event.runtime), places)


def _journal(session: Session, event: Event, call: JournalEvent, outcome: str) -> None:
    totals, tests, tally = session.totals, "", None
    if call.tests and outcome != "refused":
        from context_lifecycle.testing.counts import counts_in, result_of_tests

        tally, is_own = counts_in(event.output), not call.hides_exit
        tests = result_of_tests(event.output, tally, failed=event.failed, exit_is_own=is_own)
    has_failed = (outcome == "failure" or tests == "failed") and not call.wrap_up
    frees_a_place = outcome != "result" and call.kind == "spawn" and totals.reserved_subagents
    totals = totals.replace(
        failures=totals.failures + has_failed,
        bytes_loaded=totals.bytes_loaded + (0 if event.agent_id else len(event.output)),
        checked=totals.checked and not (call.tests and outcome == "refused"),
        open_calls=tuple(other for other in totals.open_calls if other != call.call),
        subagents=totals.subagents - bool(frees_a_place),
        reserved_subagents=totals.reserved_subagents - bool(frees_a_place),
    )
    session.record(
        outcome,
        totals,
        call=call.call,
        digest=call.digest,
        tool=call.tool,
        input=call.input,
        wrap_up=call.wrap_up,
        agent=event.agent_id,
        tests=tests,
        tally=tally,
        output=journal_output(event.output) if session.policy.observations else "",
    )
    if has_failed and event.agent_id:
        from context_lifecycle.hook.subagents import note_subagent_failure

        note_subagent_failure(event, session)


def end_batch(event: Event, session: Session) -> Answer:
    """One model response is over. An allowed call that got no result was refused by the host."""
    totals = session.totals
    unanswered = {call_id: why for call_id, why in event.batch if call_id in totals.open_calls}
    if totals.marks_batches and not totals.batch_refusals and not unanswered:
        return Answer()
    with session:
        for call_id, why in unanswered.items():
            _note_refusal(session, event, call_id, why)
        if not event.agent_id and (session.totals.batch_refusals or not totals.marks_batches):
            session.record(
                "bookkeeping", session.totals.replace(marks_batches=True, batch_refusals=0)
            )
    return Answer()


def note_unreported_refusals(event: Event, session: Session) -> None:
    """Journals the refusals at a turn's end, for a host that tells them only in its transcript."""
    adapter = adapter_for(event.runtime)
    if not adapter.hides_refusals:
        return
    for call_id in session.totals.open_calls:
        calls = session.tail.about_call(call_id, "call")
        does_work = calls and calls[0].kind in ("shell", "file", "spawn")
        if does_work and (why := adapter.refusal(event.transcript, call_id)):
            _note_refusal(session, event, call_id, why)
    session.totals = session.totals.replace(open_calls=())


def _note_refusal(session: Session, event: Event, call_id: str, why: str) -> None:
    for last in session.tail.about_call(call_id, "call", *CALL_OUTCOMES)[:1]:
        if last.event == "call" and not last.is_blocked:
            _journal(session, event.replace(output=why), last, "refused")
