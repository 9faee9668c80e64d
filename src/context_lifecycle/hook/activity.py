"""What every event does: journal the call, check the daily cap, and inform the person."""

from __future__ import annotations

import os
import zlib

from context_lifecycle.changes.writes import is_own_state
from context_lifecycle.errors import InvalidFile
from context_lifecycle.guard import budgets
from context_lifecycle.guard.action import UNKNOWN
from context_lifecycle.guard.safety.scope import is_scratch
from context_lifecycle.guard.verdict import PREFIX
from context_lifecycle.hosts.events import text_at
from context_lifecycle.io import compact_json
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.io.processes import identify
from context_lifecycle.secrets import redact
from context_lifecycle.session.events import JournalEvent
from context_lifecycle.session.journal import journal_text
from context_lifecycle.spend import days

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from context_lifecycle.guard.action import Action, Effect
    from context_lifecycle.guard.facts import Places
    from context_lifecycle.guard.verdict import Verdict
    from context_lifecycle.hosts.events import Event, ToolCall
    from context_lifecycle.session.state import Session

MAX_WRITES = 500
_REWRITING = ("pre-commit", "run lint", "make lint")
_COMMENTARY = ("description", "timeout")  # the same call again may be described differently


def note_activity(session: Session, event: Event) -> None:
    """Brings the totals in hand up to date. The next journal line saves them."""
    totals = session.totals
    client = identify(int(event.client_pid)) if event.client_pid.isdigit() else ""
    session.totals = totals.replace(
        runtime=event.runtime,
        client=client or totals.client,
        idle=False,
        started_at=totals.started_at or session.now,
        marks_batches=event.marks_batches
        or (totals.marks_batches and totals.runtime == event.runtime),
        checkout=totals.checkout if totals.runtime else _checkout(session, event),
    )


def _checkout(session: Session, event: Event) -> str:
    """Returns nothing for the anchor's own, so that moving the repository changes nothing."""
    anchor, folder = session.paths.anchor, event.project or event.cwd
    checkout = checkout_of(os.path.realpath(folder)) if folder else None
    if not checkout or checkout == (checkout_of(anchor) or anchor):
        return session.totals.checkout
    return checkout


def cwd_of(session: Session, event: Event) -> str:
    return event.cwd or event.project or session.checkout


def check_day(session: Session, event: Event) -> dict[str, Any]:
    """Moves the lease in or out of the cap's hold, and returns the facts about today."""
    has_usage = event.runtime != "plain" or event.transcript
    try:
        day = days.today(session.policy.daily) if session.policy.daily and has_usage else None
    except InvalidFile as error:
        return {"day_problem": str(error)}
    is_spent = day and budgets.endings(day, session.now)
    session.totals = session.after("reach_daily_cap" if is_spent else "leave_daily_cap")
    return {"day": day}


def running_low(verdict: Verdict) -> list[str]:
    advice = {"budget-low": " For more, type `!cl lease renew`.", "day-low": ""}
    return [f"{PREFIX}{f.problem}{advice[f.rule]}" for f in verdict.findings if f.rule in advice]


def why_no_work(session: Session) -> list[str]:
    """Tells why no work can be done, and the way on."""
    if session.policy.problem:
        return [f"{PREFIX}All work is blocked. {session.policy.problem}"]
    if session.state == "active" or session.policy.guard.mode == "observe":
        return []
    if session.totals.closed == "resumed":
        return [f"{PREFIX}This session's work was resumed elsewhere; see `cl session list`."]
    why = session.ending or "This session is closed."
    first = "raise the cap and " if session.totals.halted == "daily-cap" else ""
    elsewhere = f"`cl lease renew --session {session.paths.session_id}`"
    return [f"{PREFIX}{why} To go on, {first}type `!cl lease renew`, or run {elsewhere}."]


# What the journal keeps about a tool call.


def digest(call: ToolCall) -> str:
    values = (call.input[key] for key in sorted(call.input) if key not in _COMMENTARY)
    texts = (v if isinstance(v, str) else compact_json.dumps(v, sort_keys=True) for v in values)
    essence = "\0".join([call.tool, *texts])  # quoting a large text as JSON would be slow
    return f"{zlib.crc32(essence.encode(errors='surrogatepass')):08x}"


def edited_files(action: Action, places: Places) -> list[str]:
    """Returns the files of the work that a call writes or deletes."""
    effects = (e for e in action.effects if e.kind in ("write", "delete"))
    real = (e.target for e in effects if UNKNOWN not in e.target and not is_scratch(e, places))
    store = f"{places.memory_store}/"
    return [p for p in dict.fromkeys(real) if not is_own_state(p) and not p.startswith(store)]


def _readable_json(value: object) -> str:
    from json import dumps

    return dumps(value, ensure_ascii=False)


def _is_a_test_run(effect: Effect, action: Action) -> bool:
    """A linter counts as a test, but one that a script names may well rewrite the sources."""
    runs = (" ".join(program.argv) for program in action.programs if program.runs_tests)
    return any(effect.target in run and not any(map(run.count, _REWRITING)) for run in runs)


def describe_call(call: ToolCall, action: Action, places: Places) -> JournalEvent:
    paths = (e.target.removeprefix(f"{places.checkout}/") for e in action.effects)
    subject = ", ".join(dict.fromkeys(p for p in paths if UNKNOWN not in p))
    if action.kind != "file" or "pattern" in call.input:
        named = text_at(call.input, "command", "url", "prompt", "message", "query", "skill")
        subject = named or _readable_json(call.input)
    is_background = call.input.get("run_in_background") is True
    runs_tests = any(program.runs_tests for program in action.programs)
    unseen = [e for e in action.effects if e.kind in ("unknown", "state") or UNKNOWN in e.target]
    written = edited_files(action, places)
    return JournalEvent(
        event="call",
        call=call.call_id,
        digest=digest(call),
        tool=call.tool[:200],
        kind=action.kind,
        input=journal_text(subject),
        writes=[redact(path) for path in written[:MAX_WRITES]],
        worktrees=action.new_worktrees,
        tests="unknown" if runs_tests else "",
        hides_exit=action.hides_test_exit or (runs_tests and is_background),
        ends_in_search=action.ends_in_search,
        background=is_background or action.leaves_running,
        opaque=bool(unseen or written[MAX_WRITES:]),
        only_tests=bool(unseen) and all(_is_a_test_run(effect, action) for effect in unseen),
    )
