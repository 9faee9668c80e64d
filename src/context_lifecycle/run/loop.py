"""`--cycles`: the same command again and again, each time with a fresh context and lease."""

from __future__ import annotations

import contextlib
import os
import select
import shutil
import sys
import tempfile
from collections.abc import Iterator
from typing import IO

from context_lifecycle.changes import account
from context_lifecycle.checkpoint import latest
from context_lifecycle.checkpoint.observed import evidence_digest
from context_lifecycle.errors import EXIT_LEASE_RAN_OUT
from context_lifecycle.io import git
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.io.process_tree import pending_stop
from context_lifecycle.journal.session import Session
from context_lifecycle.lease import opening
from context_lifecycle.lease.requests import LeaseRequest
from context_lifecycle.run.cycle import Cycle, Launch, run_cycle
from context_lifecycle.text import count

MAX_IDLE_CYCLES = 2
_INPUT_WAIT_SECONDS = 3.0  # as long as Claude Code itself waits for a piped prompt


@contextlib.contextmanager
def replayable_input() -> Iterator[IO[bytes] | None]:
    """A prompt that is piped in has to reach every cycle, not the first alone."""
    if not sys.stdin or os.isatty(0) or not select.select([0], [], [], _INPUT_WAIT_SECONDS)[0]:
        yield None
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(sys.stdin.buffer, copy)
        copy.flush()
        yield copy


class Progress:
    """A cycle made progress if it left the files, or the agent's account, as never before."""

    def __init__(self, session: Session) -> None:
        self._checkout = checkout_of(os.getcwd()) or session.checkout
        self._head = git.head(self._checkout)
        self._written: set[str] = set()
        self._seen: set[object] = set()
        self.was_made(session)

    def was_made(self, session: Session) -> bool:
        states = {self._files(session), self._account(session)}
        is_new = bool(states - self._seen)
        self._seen |= states
        return is_new

    def _files(self, session: Session) -> object:
        checkout, names = self._checkout, git.dirty_paths(self._checkout)
        if names is None:
            self._written.update(account.changed_by_calls(session))
        committed = git.paths_committed_since(checkout, self._head) if self._head else []
        work = filter(account.is_work, (*(names or ()), *committed, *self._written))
        return frozenset((name, evidence_digest(checkout, name)) for name in work)

    def _account(self, session: Session) -> object:
        saved = latest.latest_checkpoint(session.read())
        return (saved.operator_summary, *saved.next_actions) if saved else ("",)


def run_loop(launch: Launch, session: Session, cycles: int, stdin: IO[bytes] | None) -> int:
    progress, idle, number = Progress(session), 0, 0
    while True:
        number += 1
        launch.tell(f"Cycle {number} of {cycles}.")
        if stdin:
            os.lseek(stdin.fileno(), 0, os.SEEK_SET)
        cycle = run_cycle(launch, session, stdin)
        idle = 0 if progress.was_made(cycle.session) else idle + 1
        if ending := _ending(cycle, idle, cycles - number):
            launch.tell(f"The loop ended after {count(number, 'cycle')}: {ending[0]}.")
            return ending[1]
        session = opening.resume(cycle.session, LeaseRequest())


def _ending(cycle: Cycle, idle: int, cycles_left: int) -> tuple[str, int] | None:
    """Why the loop goes no further, and its exit code."""
    if cycle.is_done:
        return "the task is done", 0
    if interrupt := cycle.exit.interrupt or pending_stop():
        return "it was interrupted", 128 + interrupt
    totals = [holder.usage for holder in cycle.session.holders]
    was_taken_away = cycle.session.totals.closed in ("ended", "resumed")
    reasons = {
        "its lease was revoked": any(usage.halted == "revoked" for usage in totals),
        "its session was ended or resumed elsewhere": was_taken_away,
        "there is no checkpoint to relaunch from": cycle.checkpoint is None,
        f"no progress in {MAX_IDLE_CYCLES} cycles in a row": idle >= MAX_IDLE_CYCLES,
        "the cycle limit is reached, with the task unfinished": not cycles_left,
    }
    reason = next((reason for reason, holds in reasons.items() if holds), "")
    return (reason, cycle.code or EXIT_LEASE_RAN_OUT) if reason else None
