"""A short Markdown account of a session, made from its journal with no model."""

from __future__ import annotations

import os
import re
from collections import Counter

from context_lifecycle.guard import budgets
from context_lifecycle.io.files import read_state, write_atomic, write_state
from context_lifecycle.session.events import JournalEvent, read_events, with_outcomes
from context_lifecycle.session.journal import journal_output
from context_lifecycle.text import count, dollars, one_line, timestamp

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from context_lifecycle.session.state import Session

_KEPT_ITEMS = 10
_AWAITED_CALLS = 50


def refresh_summary(session: Session) -> None:
    """Reads only the lines that are new. It is a convenience, so it never fails a hook."""
    if not session.policy.observations:
        return
    paths = session.paths
    try:
        with session:
            state = _brought_up_to_date(read_state(paths.summary_state), session)
            write_state(paths.summary_state, state)
            text = _markdown(session, state).encode(errors="replace")
            write_atomic(paths.summary, text, sync=False)
    except OSError as error:
        session.notices.append(f"The session's summary could not be written: {error.strerror}.")


def _brought_up_to_date(state: dict[str, Any], session: Session) -> dict[str, Any]:
    """A call whose outcome is still to come is held over, since that decides what it counts as."""
    tools, lists = Counter(state.get("tools", {})), state.get("lists", {})
    new = read_events(session.paths.journal, state.get("offset", 0))
    tools.update(event.tool for event in new if event.event == "call")
    failures, awaited = state.get("failures", 0), []
    for event in with_outcomes([*map(JournalEvent.stored, state.get("awaited", ())), *new]):
        if event.event == "call" and not (event.outcome or event.is_blocked or event.unreported):
            awaited.append(vars(event))
            continue
        failures += event.has_failed
        for title, item in _items(event, session.checkout):
            others = (other for other in lists.get(title, ()) if other != item)
            lists[title] = [*others, item][-_KEPT_ITEMS:]
    return {
        "offset": session.tail.size,
        "tools": tools,
        "lists": lists,
        "failures": failures,
        "awaited": awaited[-_AWAITED_CALLS:],
    }


def _items(event: JournalEvent, checkout: str) -> list[tuple[str, str]]:
    subject = one_line(event.input, 120)
    if event.event == "call" and event.is_blocked:
        return [("Blocked", f"{subject} ({', '.join(event.rules)})")]
    if event.was_refused:
        return [("Refused by the client", subject)]
    written = event.writes if event.has_edited else ()
    items = [("Files changed", _name(path, checkout)) for path in written]
    if event.kind == "shell":
        items.append(("Commands", subject))
    if event.has_failed:
        items.append(("Failures", f"{subject}: {one_line(journal_output(event.output, 180))}"))
    title = {"prompt": "Prompts", "checkpoint": "Checkpoints", "stop": "Replies"}.get(event.event)
    return [(title, one_line(event.text))] if title and event.text else items


def _name(path: str, checkout: str) -> str:
    return one_line(os.path.relpath(path, checkout))


def _code(text: str) -> str:
    """Returns a code span, in which Markdown and HTML are only text."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text or ' '}`"


def _markdown(session: Session, state: dict[str, Any]) -> str:
    totals, tools = session.totals, state["tools"]
    usd = budgets.measured(session.holder, "usd", session.now)
    cost = "cost unknown" if usd is None else "~" * totals.is_estimate + dollars(usd)
    by_tool = ", ".join(f"{_code(one_line(tool, 60))} {n:,}" for tool, n in tools.most_common(8))
    tokens = count(totals.tokens, "token") if totals.tokens else "tokens unknown"
    lines = [
        f"# Session {session.paths.session_id}",
        "",
        f"As of {timestamp(totals.at)}: {count(totals.tool_calls, 'call')} charged, "
        f"{count(state['failures'], 'failure')}, {tokens}, {cost}.",
        f"Calls by tool: {by_tool or 'none'}.",
    ]
    unanswered = map(JournalEvent.stored, state["awaited"][-_KEPT_ITEMS:])
    awaited = [one_line(call.input, 120) for call in unanswered]
    lists = state["lists"] | ({"No result yet": awaited} if awaited else {})
    for title, items in lists.items():
        lines += ["", f"## {title}", "", *(f"- {_code(item)}" for item in items)]
    return "\n".join(lines) + "\n"
