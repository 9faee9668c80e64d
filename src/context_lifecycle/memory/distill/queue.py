"""Ended sessions that wait to be sealed. Each holds its own steps, so a prune loses nothing."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence

from pydantic import BaseModel, Field, ValidationError

from context_lifecycle.config.paths import DistillFiles, SessionPaths, make_tmp_dir
from context_lifecycle.errors import CLError
from context_lifecycle.io.files import (
    list_names,
    read_bytes,
    read_state,
    remove,
    write_atomic,
    write_state,
)
from context_lifecycle.memory import lessons
from context_lifecycle.memory.distill.lanes import without_keys
from context_lifecycle.record import Record
from context_lifecycle.session import directory
from context_lifecycle.session.events import JournalEvent, read_events, with_outcomes
from context_lifecycle.session.state import Session
from context_lifecycle.spend.days import day_of
from context_lifecycle.text import count, one_line

# When not all fit, the lowest rank stays.
_TURNING_POINT, _AFTER_A_FAILURE, _WORK, _LOOKING = range(4)
_STEPS_TO_A_FIX = 6
_SAID = {"prompt": "asked", "checkpoint": "checkpoint", "stop": "said", "subagent_stop": "subagent"}

Step = tuple[int, str]  # a rank, and one line

LEAST_CALLS = 5
_PART_CHARACTERS = 12_000


def steps_of(events: Iterable[JournalEvent], tidy: Callable[[str], str]) -> list[Step]:
    """Turns events into ranked steps. Each call has been joined with its outcome."""
    steps: list[Step] = []
    watched = 0
    for event in events:
        for rank, text in _told(event):
            steps.append(
                (min(rank, _AFTER_A_FAILURE) if watched else rank, one_line(tidy(text), 700))
            )
            watched = _STEPS_TO_A_FIX if event.has_failed else max(watched - 1, 0)
    return steps


def _told(event: JournalEvent) -> Iterator[Step]:
    subject = f"{event.tool or event.event} {one_line(event.input, 300)}"
    if event.wrap_up:
        return
    if event.event in _SAID and event.text:
        yield _TURNING_POINT, f"{_SAID[event.event]}: {event.text}"
    elif event.has_failed:
        yield _TURNING_POINT, f"failed: {subject} => {event.output}"
    elif event.event == "validation":
        yield _TURNING_POINT, f"passed: {subject}"
    elif event.is_blocked and event.event == "call":
        yield _AFTER_A_FAILURE, f"blocked: {subject} => {event.reason}"
    elif event.was_refused:
        yield _AFTER_A_FAILURE, f"not run by the client: {subject} => {event.output}"
    elif event.event == "call" and event.kind != "shell":
        yield (_WORK, f"wrote: {subject}") if event.writes else (_LOOKING, f"used: {subject}")
    elif event.has_run:
        yield _WORK, f"ran: {subject} => {one_line(event.output, 300)}"


def fitted(steps: Sequence[Step], characters: int) -> list[Step]:
    """Returns those that fit, in their order. The first stays, and among equals the later ones."""
    kept = []
    for at in sorted(range(len(steps)), key=lambda at: (at > 0, steps[at][0], -at)):
        if len(steps[at][1]) < characters:
            characters -= len(steps[at][1]) + 1
            kept.append(at)
    return [steps[at] for at in sorted(kept)]


class SessionPart(BaseModel, defer_build=True):
    """What a session did since it last ended: a host's own resume can continue it."""

    name: str
    session: str
    day: str = Field(pattern=r"^\d{4}-\d\d-\d\d$")
    calls: int
    steps: list[Step]


class _Mark(Record):
    """How much of a journal has been queued."""

    offset: int = 0
    own_calls: int = 0


def _file(anchor: str, name: str) -> str:
    return f"{DistillFiles(anchor).queue}/{os.path.basename(name)}.json"


def _next_part(session: Session, mark: _Mark, ended_at: float) -> SessionPart | None:
    """The totals will not do for counting, since they hold the calls of its workers too."""
    paths, portable = session.paths, session.portable()
    events = with_outcomes(read_events(paths.journal, mark.offset))
    calls = sum(e.event == "call" and not (e.is_blocked or e.wrap_up) for e in events)
    if not calls or mark.own_calls + calls < LEAST_CALLS:
        return None
    steps = steps_of(events, lambda text: without_keys(portable.text(text)))
    return SessionPart(
        name=f"{paths.session_id}@{mark.offset}",
        session=paths.session_id,
        day=day_of(ended_at),
        calls=calls,
        steps=fitted(steps, _PART_CHARACTERS),
    )


def _mark(paths: SessionPaths) -> _Mark:
    return _Mark(**read_state(paths.queued))


def enqueue(session: Session, ended_at: float | None = None) -> None:
    """Whatever goes wrong here, the session still ends, and `cl distill` tries again."""
    paths = session.paths
    try:
        with session:
            mark = _mark(paths)
            if part := _next_part(session, mark, ended_at or lessons.now()):
                write_atomic(_file(paths.anchor, part.name), part.model_dump_json())
                write_atomic(DistillFiles(paths.anchor).news, part.session, sync=False)
                mark = _Mark(offset=session.tail.size, own_calls=mark.own_calls + part.calls)
                write_state(paths.queued, mark.given())
    except (CLError, OSError) as error:
        session.notices.append(f"The session could not be queued for distilling: {error}")


def _stopped_sessions(anchor: str) -> Iterator[Session]:
    for standing in directory.list_sessions(anchor):
        calls = standing.totals.tool_calls if standing.totals else 0
        may_be_owed = calls >= LEAST_CALLS and calls > _mark(standing.paths).own_calls
        if may_be_owed and not standing.is_live and not standing.has_running_client:
            yield Session(standing.paths).read()


def enqueue_crashed(anchor: str) -> None:
    """Queues the sessions whose client was killed, and so never said that they had ended."""
    for session in _stopped_sessions(anchor):
        enqueue(session, session.totals.at)


def crashed(anchor: str) -> list[SessionPart]:
    """Returns what `enqueue_crashed` would add."""
    parts = (_next_part(s, _mark(s.paths), s.totals.at) for s in _stopped_sessions(anchor))
    return list(filter(None, parts))


def queued(anchor: str) -> list[SessionPart]:
    """Lists the queued parts in the order in which they ended."""
    folder, parts = DistillFiles(anchor).queue, {}
    for name in list_names(folder):
        try:
            part = SessionPart.model_validate_json(read_bytes(f"{folder}/{name}") or b"")
            parts[os.stat(_file(anchor, part.name)).st_mtime_ns, name] = part
        except (ValidationError, FileNotFoundError):
            continue  # being written, or just sealed
    return [parts[key] for key in sorted(parts)]


def mark_in_use(anchor: str) -> None:
    """From now on the status and the brief say what is waiting."""
    make_tmp_dir(anchor)
    write_atomic(DistillFiles(anchor).in_use, "", sync=False)


def dequeue(anchor: str, part: SessionPart) -> None:
    remove(_file(anchor, part.name))


def news_for(paths: SessionPaths) -> str:
    """Returns a line for the first session to start after another was queued."""
    news = DistillFiles(paths.anchor).news
    if read_bytes(news) in (None, paths.session_id.encode()):
        return ""
    remove(news)
    waiting = len({part.session for part in queued(paths.anchor)})
    line = f"Queued for distilling: {count(waiting, 'earlier session')}."
    return f"{line} The user can run `cl distill` to draw lessons." if waiting else ""
