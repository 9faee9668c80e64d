"""A finished day's sessions as one log note. It needs no model."""

from __future__ import annotations

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from context_lifecycle.config.binding_documents import read_binding_documents
from context_lifecycle.config.paths import LOGS, DistillFiles
from context_lifecycle.errors import CLError
from context_lifecycle.io.files import read_state, write_atomic
from context_lifecycle.memory.distill import lanes, queue
from context_lifecycle.memory.distill.lanes import CLIENT_LANES, without_keys
from context_lifecycle.memory.distill.queue import SessionPart, fitted
from context_lifecycle.memory.lessons import Ledger
from context_lifecycle.memory.note import is_inside, read_note, render_note
from context_lifecycle.memory.note_store import Store
from context_lifecycle.record import Record
from context_lifecycle.session.state import Session
from context_lifecycle.text import count

_DAY_CHARACTERS = 150_000  # about 40,000 tokens


class Log(Record):
    path: str  # relative to the store
    day: str
    body: str
    sha256: str  # of the body as it was sealed: Claude Code may rewrite frontmatter
    parts: Sequence[SessionPart] = ()

    @property
    def is_intact(self) -> bool:
        return _digest(self.body) == self.sha256


def _digest(body: str) -> str:
    return hashlib.sha256(body.encode()).hexdigest()


def logs_to_seal(parts: Iterable[SessionPart], ledger: Ledger, last_day: str) -> list[Log]:
    done = {str(name) for row in ledger.of_kind("seal") for name in row["parts"]}
    by_day = defaultdict(list)
    for part in parts:
        if part.day <= last_day and part.name not in done:
            by_day[part.day].append(part)
    return [_log_of(day, by_day[day]) for day in sorted(by_day)]


def _log_of(day: str, parts: Sequence[SessionPart]) -> Log:
    lines = [f"# {day}"]
    for part in parts:
        steps = [text for _, text in fitted(part.steps, _DAY_CHARACTERS // len(parts))]
        # Each step starts with a label of ours, so none can close the fence.
        lines += ["", f"## Session {part.session}, {count(part.calls, 'call')}", "", "```text"]
        lines += [*steps, "```"]
    body = without_keys("\n".join(lines))
    # The hash in its name keeps two machines' logs of one day from conflicting in Git.
    path = f"{LOGS}/{day}-{_digest(body)[:8]}.md"
    return Log(path=path, day=day, body=body, sha256=_digest(body), parts=parts)


def seal(store: Store, anchor: str, last_day: str) -> list[Log]:
    """Seals the queued days up to `last_day`. A run that is killed midway is safe to repeat."""
    with store.locked():
        ledger, parts = Ledger(store.root), queue.queued(anchor)
        logs = logs_to_seal(parts, ledger, last_day)
        for log in logs:
            sessions = list(dict.fromkeys(part.session for part in log.parts))
            head = {
                "name": os.path.basename(log.path).removesuffix(".md"),
                "description": f"Sealed log of {log.day}: {count(len(sessions), 'session')}",
                "metadata": {"type": "log", "day": log.day, "content_sha256": log.sha256},
            }
            store.sweep(LOGS)
            write_atomic(store.file(log.path), render_note(head, log.body))
            sealed = {"day": log.day, "sha256": log.sha256, "sessions": sessions}
            names = [part.name for part in log.parts]
            ledger.append("seal", "automatic", log=log.path, parts=names, **sealed)
        for part in parts:
            if part.day <= last_day:
                queue.dequeue(anchor, part)
    return logs


def undistilled(root: str, ledger: Ledger) -> list[Log]:
    """Returns the sealed logs that no model has read, oldest first. Deleting one withdraws it."""
    done = {row["log"] for row in ledger.of_kind("distilled")}
    rows = {row["log"]: row for row in ledger.of_kind("seal") if row["log"] not in done}
    logs = [
        Log(path=path, day=row["day"], body=note.body, sha256=row["sha256"])
        for path, row in rows.items()
        if is_inside(root, path) and (note := read_note(root, path))
    ]
    return sorted(logs, key=lambda log: log.day)


def backlog(session: Session) -> dict[str, Any]:
    """Says what waits to be distilled, for `cl status`. `advice` is empty while nothing waits."""
    lane = read_binding_documents(session.paths).config.distill.lane
    try:
        return _backlog(session.paths.anchor, session.places().memory_store, lane)
    except (CLError, OSError) as error:  # the lease's own status matters more
        return {"sessions": None, "days": None, "lane": None, "advice": str(error)}


def _backlog(anchor: str, store: str, wanted_lane: str) -> dict[str, Any]:
    sessions = len({part.session for part in queue.queued(anchor)})
    days = len(undistilled(store, Ledger(store)))
    lane = next(iter(lanes.candidates(wanted_lane)), None)
    failure = read_state(DistillFiles(anchor).failure) if days else {}
    if not lane:
        action = f"No model can be reached: {lanes.what_to_do(wanted_lane)} Then run `cl distill`."
    elif failure:
        action = f"The last run failed: {failure.get('problem')} Fix: {failure.get('fix')}"
    elif lane in CLIENT_LANES:
        action = f"Run `cl distill`; it will ask `{lane}`, which must be logged in."
    else:
        action = "Run `cl distill`."
    amounts = {"session": sessions, "sealed day": days}
    waiting = " and ".join(count(number, noun) for noun, number in amounts.items() if number)
    advice = f"{waiting} queued. {action}" if waiting else ""
    return {"sessions": sessions, "days": days, "lane": lane, "advice": advice}
