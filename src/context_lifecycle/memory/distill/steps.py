"""A session's journal as the steps that a log tells. No I/O."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from context_lifecycle.journal.events import JournalEvent
from context_lifecycle.text import one_line

# When not all fit, the lowest rank stays.
_TURNING_POINT, _AFTER_A_FAILURE, _WORK, _LOOKING = range(4)
_STEPS_TO_A_FIX = 6
_SAID = {"prompt": "asked", "checkpoint": "checkpoint", "stop": "said", "subagent_stop": "subagent"}

Step = tuple[int, str]  # a rank, and one line


def steps_of(events: Iterable[JournalEvent], tidy: Callable[[str], str]) -> list[Step]:
    """Each call among `events` has been joined with its outcome."""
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
    """Those that fit, in their order. The first stays, and among equals the later ones."""
    kept = []
    for at in sorted(range(len(steps)), key=lambda at: (at > 0, steps[at][0], -at)):
        if len(steps[at][1]) < characters:
            characters -= len(steps[at][1]) + 1
            kept.append(at)
    return [steps[at] for at in sorted(kept)]
