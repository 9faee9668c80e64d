"""The edges of a conversation: its start and end, its prompts, its stops and its compactions."""

from __future__ import annotations

import os

from context_lifecycle.changes import triggers
from context_lifecycle.errors import CLError
from context_lifecycle.guard import transitions
from context_lifecycle.guard.facts import StopFacts
from context_lifecycle.guard.verdict import PREFIX
from context_lifecycle.guard.wrap_up import evaluate_stop
from context_lifecycle.hook.activity import check_day, note_activity, why_no_work
from context_lifecycle.hook.locating import client_file, host_key
from context_lifecycle.hook.results import note_unreported_refusals
from context_lifecycle.hosts.events import Answer, Event
from context_lifecycle.hosts.registry import adapter_for, host_for, installer_for
from context_lifecycle.io.files import append_line, remove, write_atomic
from context_lifecycle.lifecycle import task
from context_lifecycle.memory.learning import learner_in
from context_lifecycle.session.bindings import bind, bound_session
from context_lifecycle.session.journal import journal_text
from context_lifecycle.session.state import Session
from context_lifecycle.session.subagents import all_agents, save_agent
from context_lifecycle.spend.counting import count_usage, give_up_conversation
from context_lifecycle.spend.prices import PriceList

_LAST_WORDS_CHARACTERS = 2_000
_EMPTIES_CONTEXT = ("compact", "clear")
# Notices about the context's size, which are news again once it has been emptied.
_ABOUT_THE_CONTEXT = ("low:context_tokens", "reload_scope_too_large")
_AFTER_CLEAR = "If the user's next prompt asks for other work, drop this task and its next actions."


def start_session(event: Event, session: Session) -> Answer:
    from context_lifecycle.changes import sharing
    from context_lifecycle.config.exports import export_lines
    from context_lifecycle.lifecycle.brief import build_brief
    from context_lifecycle.lifecycle.pruning import expire_conversations
    from context_lifecycle.session import directory

    paths = session.paths
    _take_over_conversation(event, session)
    _remember_client(event, session)
    triggers.client_started(session)
    if event.env_file:  # so that `cl` finds this session from any directory
        append_line(event.env_file, export_lines(paths))
    if event.transcript:
        PriceList().prepare(adapter_for(event.runtime).default_models)
    with session:
        note_activity(session, event)
        count_usage(session, event, inherits=event.source in ("resume", "fork"))
        check_day(session, event)
        totals = session.totals
        if event.source in _EMPTIES_CONTEXT:
            told = tuple(key for key in totals.told if key not in _ABOUT_THE_CONTEXT)
            totals = totals.replace(bytes_loaded=0, told=told)
        if not totals.closed and directory.successors(paths.anchor, paths.session_id):
            totals = transitions.after(totals, "resume")  # in another clone
        session.record("client_start", totals, source=event.source, runtime=event.runtime)
    if session.totals.unsaved:  # the last client died, or its context did
        _save_draft(session)
    remarks = [_AFTER_CLEAR] if event.source == "clear" else []
    is_new = not os.path.isdir(paths.root) and not session.totals.tool_calls
    if is_new:
        expire_conversations(paths.anchor, paths.session_id)
    if is_new and (earlier := directory.resumable(paths.anchor, with_work=True)):
        remarks.append(
            f"Session {earlier.session_id} left work unfinished; "
            f"the user can continue it with `cl session resume {earlier.session_id}`."
        )
    brief = build_brief(session.read(), remarks=tuple(remarks), is_delivered=True)
    if event.source in ("startup", "resume") and (warning := sharing.warning(session)):
        session.notices.append(warning)
    return Answer(context=[brief], to_user=why_no_work(session))


def note_prompt(event: Event, session: Session) -> Answer:
    if event.agent_id or not event.text:
        return Answer()
    with session:
        note_activity(session, event)
        count_usage(session, event, inherits=True)  # a prompt can come before a resume's start
        check_day(session, event)
        replaces_task = task.note_prompt(session, event.text)
    triggers.begin_turn(session)
    notices, context = why_no_work(session), []
    if replaces_task:
        from context_lifecycle.hook.checkpointing import begin_task

        context += begin_task(session)
    if not notices and (learner := learner_in(session)):
        context += learner.on_prompt(event.text)
    return Answer(context=[*notices, *context], to_user=notices)


def before_compaction(event: Event, session: Session) -> Answer:
    with session:
        count_usage(session, event)
        session.record("compaction", source=event.source, agent=event.agent_id)
    if session.totals.tool_calls > session.totals.saved_calls:
        _save_draft(session)
    return Answer()


def judge_stop(event: Event, session: Session) -> Answer:
    complaints = _last_checks(session)
    with session:
        note_activity(session, event)
        count_usage(session, event)
        note_unreported_refusals(event, session)
        policy, totals = session.policy, session.totals
        verdict = evaluate_stop(
            StopFacts(
                usage=totals,
                checkpoint_on_stop=policy.checkpoint_on_stop,
                guard=policy.guard,
                already_blocked=event.was_prolonged,
                complaints=complaints if session.state == "active" else (),
            )
        )
        reason = "\n".join(finding.text for finding in verdict.findings if finding.blocks)
        session.record(
            "stop",
            totals.replace(stop_blocks=totals.stop_blocks + bool(reason), batch_refusals=0),
            text=journal_text(event.text, _LAST_WORDS_CHARACTERS),
            decision="block" if reason else "",
            reason=journal_text(reason),
        )
    triggers.end_turn(session)
    if verdict.decision == "warn":
        _save_draft(session)
    return Answer(block=reason, to_user=() if reason else [*complaints, *why_no_work(session)])


def _last_checks(session: Session) -> list[str]:
    """Runs the checks that were put off while the agent worked."""
    complaints = []
    if session.totals.owes_git_check:
        from context_lifecycle.hook.out_of_scope import report_strays

        complaints += report_strays(session, now_or_never=True)
    if session.policy.checks:
        from context_lifecycle.hook.checks import run_checks

        complaints += run_checks(session, (), stopping=True)
    return complaints


def _save_draft(session: Session) -> None:
    from context_lifecycle.hook.checkpointing import save_draft

    save_draft(session)


def end_session(event: Event, session: Session) -> Answer:
    """The session goes idle, not closed: the host's own resume continues it."""
    if event.source == "clear":
        _remember_client(event, session)
    else:
        remove(client_file(session.paths.anchor, event))
    with session:
        count_usage(session, event)
        note_unreported_refusals(event, session)
        totals = session.totals
        if event.source != "clear":
            for agent in filter(lambda agent: agent.live, all_agents(session)):
                save_agent(session, agent.replace(live=False))
            totals = totals.replace(idle=True, live_subagents=0, batch_refusals=0)
        session.record("client_end", totals, source=event.source)
    from context_lifecycle.lifecycle.leases import wind_down

    wind_down(session)
    return Answer()


def _take_over_conversation(event: Event, session: Session) -> None:
    earlier = bound_session(session.paths.anchor, host_key(event))
    bind(session.paths, host_key(event))
    is_another = earlier and earlier.session_id != session.paths.session_id
    if earlier and is_another and event.transcript and os.path.exists(earlier.meters):
        import contextlib

        with contextlib.suppress(CLError, OSError):  # its troubles must not hold up this session
            give_up_conversation(Session(earlier), event.transcript)


def _remember_client(event: Event, session: Session) -> None:
    if event.client_pid:
        write_atomic(client_file(session.paths.anchor, event), session.paths.session_id, sync=False)


def judge_change(event: Event, session: Session) -> Answer:
    """Refuses a change of the client's settings that would take the hooks away mid-run."""
    installer = installer_for(event.runtime) if host_for(event.runtime).program else None
    roots = list(filter(None, (event.project, session.paths.anchor)))
    under_run = os.path.exists(session.paths.run)
    harm = installer and installer.harm_in(event.file, roots, hooks_were_passed=under_run)
    if not harm:
        return Answer()
    reason = (
        f"{PREFIX}The change to {event.file} {harm}, so this run keeps its earlier settings. "
        "It applies from the client's next start. [hook-settings]"
    )
    observes = session.policy.guard.mode == "observe"
    with session:
        session.record("settings", decision="allow" if observes else "block", reason=reason)
    return Answer() if observes else Answer(block=reason, to_user=[reason])
