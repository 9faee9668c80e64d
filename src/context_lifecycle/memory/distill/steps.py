"""A session's journal as the steps that a log tells. No I/O."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from context_lifecycle.journal.file import Entry
from context_lifecycle.text import one_line

# When not all fit, the lowest rank stays.
_TURNING_POINT, _AFTER_A_FAILURE, _WORK, _LOOKING = range(4)
_STEPS_TO_A_FIX = 6
_SAID = {"prompt": "asked", "checkpoint": "checkpoint", "stop": "said", "subagent_stop": "subagent"}

Step = tuple[int, str]  # a rank, and one line


def steps_of(entries: Iterable[Entry], tidy: Callable[[str], str]) -> list[Step]:
    steps: list[Step] = []
    watched = 0
    for entry in entries:
        for rank, text in _told(entry):
            steps.append(
                (min(rank, _AFTER_A_FAILURE) if watched else rank, one_line(tidy(text), 700))
            )
            watched = _STEPS_TO_A_FIX if _is_failure(entry) else max(watched - 1, 0)
    return steps


def _is_failure(entry: Entry) -> bool:
    is_verdict = entry["event"] in ("validation", "check")
    return entry["event"] == "failure" or (is_verdict and not entry.get("passed"))


def _told(entry: Entry) -> Iterator[Step]:
    event, output = entry["event"], entry.get("output", "")
    subject = f"{entry.get('tool', event)} {one_line(entry.get('input', ''), 300)}"
    if entry.get("wrap_up"):
        return
    if event in _SAID and entry.get("text"):
        yield _TURNING_POINT, f"{_SAID[event]}: {entry['text']}"
    elif _is_failure(entry):
        yield _TURNING_POINT, f"failed: {subject} => {output}"
    elif event == "validation":
        yield _TURNING_POINT, f"passed: {subject}"
    elif event == "call" and entry.get("decision") == "block":
        yield _AFTER_A_FAILURE, f"blocked: {subject} => {entry.get('reason', '')}"
    elif event == "call" and entry.get("kind") != "shell":
        yield (
            (_WORK, f"wrote: {subject}") if entry.get("writes") else (_LOOKING, f"used: {subject}")
        )
    elif event == "result" and entry.get("tool") == "Bash":
        yield _WORK, f"ran: {subject} => {one_line(output, 300)}"


def fitted(steps: Sequence[Step], characters: int) -> list[Step]:
    """Those that fit, in their order. The first stays, and among equals the later ones."""
    kept = []
    for at in sorted(range(len(steps)), key=lambda at: (at > 0, steps[at][0], -at)):
        if len(steps[at][1]) < characters:
            characters -= len(steps[at][1]) + 1
            kept.append(at)
    return [steps[at] for at in sorted(kept)]
