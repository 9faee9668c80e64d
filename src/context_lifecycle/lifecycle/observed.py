"""The facts that a checkpoint records without taking the agent's word for them."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from context_lifecycle.changes import account, snapshots
from context_lifecycle.changes.writes import is_own_state
from context_lifecycle.guard import budgets
from context_lifecycle.hosts.allowance import last_records
from context_lifecycle.hosts.registry import adapter_for
from context_lifecycle.io import git
from context_lifecycle.io.files import read_state
from context_lifecycle.models.checkpoint import LastTest, LoopCheckpoint, Observed
from context_lifecycle.session.events import JournalEvent, last_test, read_events, with_outcomes
from context_lifecycle.session.state import Session
from context_lifecycle.text import clip, one_line

_READS_AS_A_PLAN = re.compile(r"(?im)\b(plan|steps)\b|^\s*(\d+[.)]|[-*] \[[ x]\]) ")

MAX_FILES = 300
_MAX_COMMANDS = 20
_MAX_FAILURES = 10
_SAID_CHARACTERS = 2_000
_JOURNAL_BYTES = 1 << 20  # far more than it takes to hold the last of each
_HASHED_BYTES = 1 << 26
_PLANNING_TOOL = re.compile(r"(?i)todo|plan$|^exitplanmode$|^taskcreate$")


def plan_and_last_words(session: Session, since: str) -> tuple[str, str]:
    """Reads both from the transcript, after that time. A host's to-do list outranks prose.

    After a crash, nothing else tells what the agent meant to do.
    """
    said: dict[str, list[str]] = {"todos": [], "todo": [], "words": []}
    for at, kind, text in _statements(session):
        if text.strip() and (not at or at > since):
            said[kind].append(text.strip())
    listed = "".join(said["todos"][-1:]) or "; ".join(said["todo"])
    in_prose = list(filter(_READS_AS_A_PLAN.search, said["words"]))
    return listed or "".join(in_prose[-1:]), "".join(said["words"][-1:])


def _statements(session: Session) -> Iterator[tuple[str, str, str]]:
    """Yields what was said in the conversation that was written to last, not by a subagent."""
    meters = read_state(session.paths.meters).items()
    runtimes = {m["path"]: m["runtime"] for name, m in meters if m.get("conversation") == name}
    readable = [path for path in runtimes if os.access(path, os.R_OK)]
    for path in sorted(readable, key=os.path.getmtime)[-1:]:
        adapter = adapter_for(runtimes[path])
        for record in reversed(list(last_records(path))):
            with contextlib.suppress(AttributeError, LookupError, TypeError, ValueError):
                yield from adapter.statements(record)


@dataclass
class OnDisk:
    """The slow part of observing, which is done before the session's lock is taken."""

    work: account.Account
    point: str  # the snapshot that was taken for the checkpoint, if one was
    changed: list[str]  # relative to the checkout
    put_back: set[str]  # changed, and now as they were before
    out_of_scope: list[str]
    git: dict[str, Any]

    @cached_property
    def work_digest(self) -> str:
        """Sums up the changed files by content, so that committing them changes nothing."""
        return self.work.fingerprint()[:16]

    def was_edited_after_done(self, checkpoint: LoopCheckpoint) -> bool:
        then = checkpoint.observed.work_digest
        return checkpoint.done and bool(then) and then != self.work_digest


def file_digest(checkout: str, name: str) -> str:
    path = os.path.join(checkout, os.path.expanduser(name))
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return "missing"
    with open(path, "rb") as file:
        return hashlib.sha256(file.read(_HASHED_BYTES)).hexdigest()


def look_at_disk(session: Session, *, takes_snapshot: bool) -> OnDisk:
    checkout = session.checkout
    point = snapshots.take(session, "checkpoint") if takes_snapshot else ""
    dirty = [name for name in git.dirty_paths(checkout) or () if not is_own_state(name)]
    work = account.Account(session, is_fresh=takes_snapshot)
    changed = [file.path for file in work.files() if file.is_in_a_checkout]

    def relative(paths: Iterable[str]) -> list[str]:
        return [os.path.relpath(path, checkout) for path in paths]

    return OnDisk(
        work=work,
        point=point,
        changed=relative(changed),
        put_back=set(relative({file.path for file in work.touched()}.difference(changed))),
        out_of_scope=relative(work.out_of_scope()),
        git={
            "branch": git.current_branch(checkout),
            "head": git.head(checkout),
            "dirty": dirty[:MAX_FILES],
        },
    )


def recent_events(session: Session) -> list[JournalEvent]:
    """Returns the journal since the last durable checkpoint, each call with its outcome."""
    start = max(session.totals.saved_offset, session.tail.size - _JOURNAL_BYTES)
    return with_outcomes(read_events(session.paths.journal, start))


def observe(
    session: Session, on_disk: OnDisk, earlier: Observed, events: Sequence[JournalEvent], since: str
) -> dict[str, Any]:
    """Returns the fields of `Observed`: `earlier`, and what has happened after `since`."""
    work = [e for e in events if not (e.wrap_up or e.is_blocked or e.was_refused)]
    commands = [e.input for e in work if e.event == "call" and e.kind == "shell"]
    failures = [
        f"{one_line(e.input or e.tool, 120)}: {one_line(e.output)}" for e in work if e.has_failed
    ]
    usage = {name: budgets.measured(session.holder, name, session.now) for name in budgets.BUDGETS}
    return {
        **_files(earlier, on_disk),
        "commands": _distinct([*earlier.commands, *commands])[-_MAX_COMMANDS:],
        "failures": _distinct([*earlier.failures, *failures])[-_MAX_FAILURES:],
        "work_digest": earlier.work_digest,
        **_tests(session, earlier, work),
        **_said(session, earlier, work, since),
        "git": on_disk.git,
        "evidence": earlier.evidence,
        "runtime": session.totals.runtime or earlier.runtime,
        "is_estimate": session.totals.is_estimate,
        "usage": {name: round(used, 4) for name, used in usage.items() if used is not None},
    }


def _files(earlier: Observed, on_disk: OnDisk) -> dict[str, Any]:
    """Adds to the earlier lists of files, since the account knows only this machine's work."""
    files, strays = (
        [name for name in dict.fromkeys([*known, *now]) if name not in on_disk.put_back]
        for known, now in (
            (earlier.files_changed, on_disk.changed),
            (earlier.out_of_scope, on_disk.out_of_scope),
        )
    )
    from_elsewhere = earlier.unlisted_files if len(files) > len(on_disk.changed) else 0
    return {
        "files_changed": files[:MAX_FILES],
        "unlisted_files": max(len(files) - MAX_FILES, from_elsewhere),
        "out_of_scope": strays[:MAX_FILES],
        "unlisted_out_of_scope": max(len(strays) - MAX_FILES, earlier.unlisted_out_of_scope),
    }


def _distinct(items: Iterable[str]) -> list[str]:
    """Keeps each item once, in the place of its last mention."""
    return list(dict.fromkeys(reversed(list(items))))[::-1]


def _tests(session: Session, earlier: Observed, work: Sequence[JournalEvent]) -> dict[str, Any]:
    """Returns the facts about the last test. A validation has a field of its own."""
    totals = session.totals
    tests, last = [event for event in work if event.event != "validation"], earlier.last_test
    test, was_edited = last_test(tests, last.model_dump() if last else None)
    if test:
        output = "" if test.test_result == "passed" else test.output
        tally = dict(test.tally) if test.tally else None
        last = LastTest(command=test.input, result=test.test_result, output=output, tally=tally)
    stale = {"edited_since": was_edited or bool(last and last.edited_since)}
    is_checked = totals.checked if totals.edits else earlier.checked_after_last_edit
    return {"checked_after_last_edit": is_checked, "last_test": last and last.model_dump() | stale}


def _said(
    session: Session, earlier: Observed, work: Sequence[JournalEvent], since: str
) -> dict[str, str]:
    """Returns the agent's plan and last words, from the transcript or else from the journal."""
    plan, words = plan_and_last_words(session, since)
    own = [event for event in work if not event.agent]
    listed = [e.input for e in own if e.event == "call" and _PLANNING_TOOL.search(e.tool)]
    turns = [e for e in own if e.event == "call" or (e.event == "stop" and e.text)]
    stops = [e.text for e in turns if e.event == "stop"]
    if turns and turns[-1].event == "stop":  # a transcript can lag behind the turn's end
        words = turns[-1].text
    return {
        "plan": clip(plan or "".join(listed[-1:]) or earlier.plan, _SAID_CHARACTERS),
        "last_words": clip(words or "".join(stops[-1:]) or earlier.last_words, _SAID_CHARACTERS),
    }
