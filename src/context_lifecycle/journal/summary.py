"""A short Markdown account of a session, made from its journal with no model."""

from __future__ import annotations

import os
import re
from collections import Counter

from context_lifecycle.io.files import read_state, write_atomic, write_state
from context_lifecycle.journal.file import read_entries
from context_lifecycle.text import count, one_line, timestamp

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.journal.file import Entry
    from context_lifecycle.journal.session import Session

_KEPT_ITEMS = 10


def refresh_summary(session: Session) -> None:
    """Reads only the lines that are new. It is a convenience, so it never fails a hook."""
    if not session.policy.observations:
        return
    folder = session.paths.tmp
    try:
        with session:
            state = read_state(f"{folder}/summary.json")
            tools, lists = Counter(state.get("tools", {})), state.get("lists", {})
            for entry in filter(None, read_entries(session.paths.journal, state.get("offset", 0))):
                tools.update([entry.get("tool", "")] if entry["event"] == "call" else [])
                for title, item in _items(entry, session.checkout):
                    others = (other for other in lists.get(title, ()) if other != item)
                    lists[title] = [*others, item][-_KEPT_ITEMS:]
            state = {"offset": session.tail.size, "tools": tools, "lists": lists}
            write_state(f"{folder}/summary.json", state)
            text = _markdown(session, tools, lists).encode(errors="replace")
            write_atomic(f"{folder}/summary.md", text, sync=False)
    except OSError as error:
        session.notices.append(f"The session's summary could not be written: {error.strerror}.")


def _items(entry: Entry, checkout: str) -> list[tuple[str, str]]:
    event, subject = entry["event"], one_line(entry.get("input", ""), 120)
    if event == "call" and entry.get("decision") == "block":
        return [("Blocked", f"{subject} ({', '.join(entry.get('rules', ()))})")]
    if event == "call":
        files = [("Files changed", _name(path, checkout)) for path in entry.get("writes", ())]
        return [*files, ("Commands", subject)] if entry.get("kind") == "shell" else files
    if event == "failure" or (event in ("check", "validation") and not entry.get("passed")):
        return [("Failures", f"{subject}: {one_line(entry.get('output', ''), 160)}")]
    title = {"prompt": "Prompts", "checkpoint": "Checkpoints", "stop": "Replies"}.get(event)
    return [(title, one_line(entry["text"]))] if title and entry.get("text") else []


def _name(path: str, checkout: str) -> str:
    return one_line(os.path.relpath(path, checkout))


def _code(text: str) -> str:
    """A code span, in which Markdown and HTML are only text."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text or ' '}`"


def _markdown(session: Session, tools: Counter[str], lists: dict[str, list[str]]) -> str:
    totals = session.totals
    by_tool = ", ".join(f"{_code(one_line(tool, 60))} {n:,}" for tool, n in tools.most_common(8))
    tokens = count(totals.tokens, "token") if totals.tokens else "tokens unknown"
    lines = [
        f"# Session {session.paths.session_id}",
        "",
        f"As of {timestamp(totals.at)}: {count(totals.tool_calls, 'call')} charged, "
        f"{count(totals.failures, 'failure')}, {tokens}.",
        f"Calls by tool: {by_tool or 'none'}.",
    ]
    for title, items in lists.items():
        lines += ["", f"## {title}", "", *(f"- {_code(item)}" for item in items)]
    return "\n".join(lines) + "\n"
