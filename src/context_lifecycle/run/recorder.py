"""Keeping the run's record up to date."""

from __future__ import annotations

import os
import time

from context_lifecycle.config.binding_documents import read_binding_documents
from context_lifecycle.config.paths import SessionPaths, new_id
from context_lifecycle.errors import CLError
from context_lifecycle.guard import budgets
from context_lifecycle.io.processes import identify
from context_lifecycle.lifecycle import latest
from context_lifecycle.lifecycle.task import task_of
from context_lifecycle.lifecycle.writing import make_durable
from context_lifecycle.models.run import CycleRecord, RunRecord
from context_lifecycle.run.endings import RunEnding
from context_lifecycle.run.plan import Plan
from context_lifecycle.run.screen import tell
from context_lifecycle.run.worktree import Worktree
from context_lifecycle.secrets import redact
from context_lifecycle.session.journal import Totals
from context_lifecycle.session.portable_session import portable_for
from context_lifecycle.session.runs import save_part
from context_lifecycle.session.state import Session
from context_lifecycle.text import one_line, timestamp


class Recorder:
    def __init__(self, plan: Plan, worktree: Worktree | None) -> None:
        self._plan, self._version, now = plan, 0, time.time()
        self.run = RunRecord(
            run_id=new_id("run", now),
            started_at=timestamp(now),
            process=identify(os.getpid()),
            runtime=plan.command.runtime,
            max_cycles=plan.options.cycles,
            worktree=worktree.folder if worktree else None,
            branch=worktree.branch if worktree else None,
            gate_command=redact(plan.options.gate),
            kept_flags={k: redact(v) if v is not True else v for k, v in plan.kept_flags.items()},
        )

    def begin_cycle(self, session: Session) -> CycleRecord:
        number = read_binding_documents(session.paths).record.cycle
        started_at, session_id = timestamp(time.time()), session.paths.session_id
        self.run.cycles.append(
            CycleRecord(number=number, session_id=session_id, started_at=started_at)
        )
        return self.run.cycles[-1]

    def count(self, session: Session, before: Totals) -> None:
        """A cycle that never reached the API cost nothing; one whose usage was unread, unknown."""
        cycle, run, totals = self.run.cycles[-1], self.run, session.totals
        was_free = bool(run.runtime) and not (totals.tool_calls or totals.usage_problem)
        for name in ("tokens", "usd"):
            amount = budgets.measured(session.holder, name, session.now)
            if amount is None and was_free and not totals.tokens and cycle.ended != "exited":
                amount = 0
            setattr(cycle, name, amount and round(amount - getattr(before, name), 6))
            amounts = [getattr(each, name) for each in run.cycles]
            setattr(run, name, None if None in amounts else round(sum(amounts), 6))
        run.is_estimate |= totals.is_estimate

    def end(self, session: Session, ending: RunEnding) -> None:
        run, now = self.run, timestamp(time.time())
        run.ended, run.detail, run.exit_code = ending
        if self._plan.is_loop:
            run.detail = ending.after(len(run.cycles))
        run.ended_at, run.waiting = now, None
        if run.worktree and not os.path.isdir(run.worktree):  # it held no work, and has gone
            run.worktree = run.branch = None
        for cycle in (cycle for cycle in run.cycles if cycle.ended is None):
            cycle.ended, cycle.detail, cycle.ended_at = ending.reason, ending.detail, now
        self.save(session)

    def save(self, session: Session) -> None:
        """A record that cannot be written costs the run nothing else."""
        run, paths = self.run, SessionPaths(session.paths.anchor, session.paths.session_id)
        run.resume_command = self._plan.resume_command(paths.session_id)
        self._version += 1
        try:
            found = read_binding_documents(paths)
            task = task_of(session.read(), found, latest.latest_checkpoint(session, found))
            portable = portable_for(session)
            run.task = run.task or one_line(portable.text(task), 500)
            run.command = portable.text(self._plan.shown_command)
            if not paths.is_archived:
                make_durable(session)
            save_part(paths, run, self._version)
        except (CLError, OSError) as error:
            tell(f"The run's record was not saved: {error}")
