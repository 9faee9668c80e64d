"""`cl night --tasks`: starts an ordinary run for each task, in order and under one budget.

The list keeps no record of its own. How each task stands is read from its run, and from Git.
"""

from __future__ import annotations

import contextlib
import os
import shlex
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from context_lifecycle.config.manifests import use_default_preset
from context_lifecycle.config.paths import RunPaths, list_paths, new_id
from context_lifecycle.errors import (
    EXIT_LEASE_RAN_OUT,
    EXIT_RUN_REFUSED,
    CLError,
    InvalidFile,
    UsageError,
)
from context_lifecycle.io.files import read_bytes, remove, write_atomic
from context_lifecycle.io.processes import identify
from context_lifecycle.io.signals import hold_signals, next_signal
from context_lifecycle.lifecycle.requests import overlaid
from context_lifecycle.models.handoff import WorkerHandoff
from context_lifecycle.models.run import Amounts, RunRecord
from context_lifecycle.run import night, output
from context_lifecycle.run.bounds import spent_by
from context_lifecycle.run.output import Output, tell
from context_lifecycle.run.plan import make_plan, parse_flags
from context_lifecycle.run.start import clear_old_copies, start
from context_lifecycle.run.state import notify
from context_lifecycle.run.target import Listed, RunRequest
from context_lifecycle.run.task_file import Task
from context_lifecycle.secrets import redact
from context_lifecycle.session.runs import holding, is_under_way, list_runs, load_run, save_run
from context_lifecycle.text import count, one_line, timestamp
from context_lifecycle.views.live import live_lines
from context_lifecycle.views.page import write_runs_page
from context_lifecycle.views.status_text import runs_table
from context_lifecycle.views.summary import run_json
from context_lifecycle.workspace.branch_state import merge, state_of
from context_lifecycle.workspace.repository import Repo

_POLL_SECONDS = 0.2
# Each total of the list, and what it counts.
_TOTALS = {"total_usd": "usd", "total_tokens": "tokens", "unpriced_tokens": "tokens"}
_ENDS_ALL = ("auth", "billing", "usage-limit")
_FLAG_KEYS = {"gate": "gate", "validate": "validation_command", "total_usd": "total_usd"}


@dataclass
class _Job:
    task: Task
    shares: dict[str, float]  # of each total, beyond what the task had spent
    until: float | None


def open_tasks(tasks: Sequence[Task], path: str, only: str | None) -> list[Task]:
    unticked = [task for task in tasks if not task.is_ticked]
    if chosen := [task for task in unticked if only in (None, task.name, f"cl/{task.name}")]:
        return chosen
    names = ", ".join(task.name for task in unticked)
    raise UsageError(f"{path} has no open task named {only}.", f"use one of {names}.")


class TaskList:
    """Making one changes nothing, and refuses a list that could not be carried out."""

    def __init__(
        self, request: RunRequest, path: str, tasks: list[Task], jobs: int, only: str | None
    ) -> None:
        if request.lease.task or request.handoff or request.session or "worktree" in request.flags:
            problem = "With --tasks, the file gives each task its words, its name and its branch."
            raise UsageError(problem, "drop the task, --worktree, --handoff, --session and --run.")
        self._request, self._file, self._jobs = replace(request, resume=False), path, jobs
        self._all, self.tasks = {task.name: task for task in tasks}, open_tasks(tasks, path, only)
        probe = {"worktree": night.name_for("list")}
        if all({"gate", "validate"} & task.keys.keys() for task in self.tasks):
            probe["gate"] = "true"  # so that nobody is told that there is no gate
        lease = replace(request.lease, task=self.tasks[0].whole_text)
        self.plan = make_plan(replace(self._request, lease=lease, flags={**request.flags, **probe}))
        for task in self.tasks:
            self._check(task)
        self._anchor, self._repo = self.plan.target.anchor, Repo(self.plan.repo)
        self._paths = list_paths(self._anchor, os.path.realpath(path))
        self._spent = dict[str, Amounts]()
        self._ready, self._merged = dict[str, str](), set[str]()  # the ready ones with their tips
        self._running, self._waiting = dict[int, _Job](), list[Task]()
        self._cycles_before = dict[str, int]()
        self._has_launched = self._was_refused = self._is_ending = False
        self._process = ""

    def _check(self, task: Task) -> None:
        try:
            request = self._request_for(task)
            parse_flags(request.flags)
            overlaid(WorkerHandoff(), request.lease, self.plan.target.anchor)
            night.check_length(task.whole_text)
        except CLError as error:
            raise InvalidFile(f"{self._file}:{task.line}: {error.problem}", error.fix) from None

    def _request_for(self, task: Task) -> RunRequest:
        own = {flag: value for key, flag in _FLAG_KEYS.items() for value in task.values(key)}
        lease = replace(
            self._request.lease,
            task=task.whole_text,
            allow=tuple(task.values("allow")) or self._request.lease.allow,
            forbid=(*self._request.lease.forbid, *task.values("forbid")),
        )
        flags = {**self._request.flags, **own, "worktree": task.name, "notify": ""}
        return replace(self._request, lease=lease, flags=flags)

    def run(self) -> int:
        """Gives 0 only if every task is ready or merged."""
        farewell = "The list goes on by itself. To see how it stands: cl status"
        on_launch = output.leave_terminal(detach=self.plan.options.detach, farewell=farewell)
        use_default_preset(self._anchor)
        with contextlib.ExitStack() as stack:
            stack.enter_context(holding(self._anchor, os.path.basename(self._paths.folder)))
            for stale in (self._paths.stop, self._paths.pauses):
                remove(stale)
            hold_signals()
            self._process = identify(os.getpid())
            clear_old_copies(self._anchor)
            self._take_stock()
            interrupt = self._work(on_launch)
        runs = [run for task in self.tasks if (run := self._record(task.name))]
        left = [task for task in self.tasks if task.name not in {*self._ready, *self._merged}]
        self._close(runs, len(left))
        if interrupt:
            return 128 + interrupt
        is_refused = self._was_refused and not self._has_launched
        return 0 if not left else EXIT_RUN_REFUSED if is_refused else EXIT_LEASE_RAN_OUT

    def _record(self, name: str) -> RunRecord | None:
        return load_run(self._anchor, name)

    def _take_stock(self) -> None:
        """Ready and merged tasks are left. A name that was cleared away can serve a new task."""
        for task in self._all.values():
            run = self._record(task.name)
            state = state_of(run) if run else "discarded"
            is_same = run and redact(task.text) in run.task
            if state == "merged" and (is_same or task.is_ticked):
                self._merged.add(task.name)
            if run and state == "ready":
                self._ready[task.name] = run.tip
            is_counted = state != "discarded" and (
                state != "merged" or (is_same and not task.is_ticked)
            )
            self._spent[task.name] = spent_by(run) if run and is_counted else Amounts()
            if task in self.tasks and task.name not in {*self._ready, *self._merged}:
                self._cycles_before[task.name] = len(run.cycles) if run and is_counted else 0
                remove(RunPaths(self._anchor, task.name).stop)
                self._waiting += [] if state == "running" else [task]
        unticked, file = (
            {t.name for t in self._all.values() if not t.is_ticked},
            os.path.realpath(self._file),
        )
        for run in list_runs(self._anchor, read_only=True):
            if run.task_list == file and not run.process and run.name not in unticked:
                remove(RunPaths(self._anchor, run.name).record)  # it never started, and never will
        for task in self._waiting:
            self._note_waiting(task, "It waits for its turn.")

    def _unready(self, task: Task) -> list[str]:
        return [n for n in task.open_after if n not in self._ready and n not in self._merged]

    def _note_waiting(self, task: Task, detail: str, *, is_blocked: bool = False) -> None:
        """Gives a task that has not started a record, so that `cl status` can say why."""
        run = self._record(task.name)
        if run and run.process and state_of(run) not in ("merged", "discarded"):
            if not is_under_way(run):
                run.task_list, run.list_process = os.path.realpath(self._file), self._process
                save_run(run)
            return
        now = time.time()
        flags = {key: value for key, value in self._request.flags.items() if key != "notify"}
        command = ["cl", "night", "--tasks", os.path.abspath(self._file), "--jobs", str(self._jobs)]
        command += night.flag_words(replace(self._request, flags=flags))
        waiting = RunRecord(
            name=task.name,
            run_id=new_id("run", now),
            anchor=self._anchor,
            repo=self.plan.repo,
            task=redact(task.whole_text),
            after=task.open_after,
            waits_for=self._unready(task),
            task_list=os.path.realpath(self._file),
            list_process=self._process,
            started_at=timestamp(now),
            resume_command=redact(shlex.join(command)),
            detail=one_line(redact(detail), 1_000),
        )
        if is_blocked:
            waiting.ended, waiting.ended_at = "blocked", timestamp(now)
        save_run(waiting)

    def _work(self, on_launch: Callable[[], None]) -> signal.Signals | None:
        interrupt, screen = None, Output(is_live=True, outlives_readers=True)
        with screen.showing(lambda: list(self._rows())) as redraw:
            while True:
                if (stop := read_bytes(self._paths.stop)) is not None:
                    self._end_all("You ran `cl stop`.", stop.decode())
                while len(self._running) < self._jobs and (task := self._next()):
                    self._start(task)
                if not self._running:
                    break
                if (received := next_signal(_POLL_SECONDS)) and received.asks_to_stop:
                    interrupt = received.number
                    self._end_all(f"The list was interrupted by {interrupt.name}.")
                    for child in self._running:
                        os.kill(child, interrupt)
                if not self._has_launched and self._has_an_agent():
                    self._has_launched = True
                    on_launch()
                for child in [pid for pid in self._running if os.waitpid(pid, os.WNOHANG)[0]]:
                    self._finish(self._running.pop(child))
                redraw()
        for task in self._waiting:
            self._note_waiting(task, "The list's time or money ran out before its turn.")
        return interrupt

    def _rows(self) -> Iterator[str]:
        done = sum(task.name in self._ready or task.name in self._merged for task in self.tasks)
        yield f"{done} of {count(len(self.tasks), 'task')} ready, {len(self._waiting)} waiting"
        for job in self._running.values():
            if run := load_run(self._anchor, job.task.name, read_only=True):
                heading, *rest = live_lines(run)
                yield " · ".join([run.name, heading, *rest[-1:]])

    def _has_an_agent(self) -> bool:
        for job in self._running.values():
            run = load_run(self._anchor, job.task.name, read_only=True)
            if run and len(run.cycles) > self._cycles_before[job.task.name]:
                return True
        return False

    def _free(self, key: str) -> float:
        """Gives what is left of a total, beyond what the running tasks may still spend."""
        spent = sum(getattr(amounts, _TOTALS[key]) for amounts in self._spent.values())
        promised = sum(job.shares.get(key, 0) for job in self._running.values())
        return float(getattr(self.plan.options, key) - spent - promised)

    def _next(self) -> Task | None:
        deadline, is_unpriced = self.plan.deadline, any(a.unpriced for a in self._spent.values())
        binding = ("total_tokens", "unpriced_tokens" if is_unpriced else "total_usd")
        is_spent = any(getattr(self.plan.options, k) and self._free(k) <= 1e-6 for k in binding)
        if is_spent or (deadline and deadline <= time.time() + 1):
            return None
        for task in self._waiting:
            if not (self._unready(task) or os.path.exists(RunPaths(self._anchor, task.name).stop)):
                self._waiting.remove(task)
                return task
        return None

    def _others_waiting(self, task: Task) -> int:
        """Counts the waiting tasks that can still start, since none that they need has failed."""
        hopeful = {task.name, *(job.task.name for job in self._running.values())}
        hopeful |= {each.name for each in self._waiting if not self._unready(each)}
        for each in self._waiting:
            if hopeful.issuperset(self._unready(each)):
                hopeful.add(each.name)
        return sum(each.name in hopeful for each in self._waiting)

    def _start(self, task: Task) -> None:
        """Hands out shares that add up to no more than the totals, so the hooks keep those too."""
        others, now, until = self._others_waiting(task), time.time(), self.plan.deadline
        parts = min(others + 1, self._jobs + 2)
        keys = [key for key in _TOTALS if getattr(self.plan.options, key)]
        job = _Job(task, {key: max(0.0, self._free(key)) / parts for key in keys}, until)
        if until and others >= self._jobs - len(self._running):
            job.until = now + max((until - now) / 2, min(until - now, 60))
        own_most = (
            parse_flags(self._request_for(task).flags).total_usd if "total_usd" in task.keys else 0
        )
        if own_most:
            own_left = max(0.0, own_most - self._spent[task.name].usd)
            job.shares["total_usd"] = min(job.shares.get("total_usd", own_left), own_left)
        tell(f"{task.name}: started.")
        sys.stderr.flush()
        if child := os.fork():
            self._running[child] = job
            return
        sys.exit(self._run_task(job))

    def _run_task(self, job: _Job) -> int:
        """Runs in a child process."""
        output.leave_list()
        try:
            return start(make_plan(self._job_request(job)))
        except (CLError, OSError) as error:
            self._note_waiting(job.task, str(error), is_blocked=True)
            return EXIT_RUN_REFUSED

    def _job_request(self, job: _Job) -> RunRequest:
        task, options = job.task, self.plan.options
        request, run = self._request_for(task), self._record(task.name)
        flags: dict[str, Any] = {**request.flags, **dict.fromkeys(_TOTALS, 0)}
        for key, share in job.shares.items():
            most = getattr(self._spent[task.name], _TOTALS[key]) + share
            flags[key] = max(round(most, 6), 1e-6) if key == "total_usd" else max(int(most), 1)
        flags["until"] = timestamp(job.until) if job.until else ""
        flags.pop("base", None)
        if run and run.process and state_of(run) not in ("merged", "discarded"):
            flags["cycles"] = options.cycles - (len(run.cycles) - self._cycles_before[task.name])
        else:
            flags["base"] = self._base_for(task)
        after = [name for name in task.after if name in self._ready or name in self._merged]
        listed = Listed(os.path.realpath(self._file), self._process, after)
        return replace(request, flags=flags, listed=listed)

    def _base_for(self, task: Task) -> str:
        """Merges the branches that the task comes after. Merged work is in the list's own base."""
        repo, tips = self._repo, [self._ready[name] for name in task.after if name in self._ready]
        if len(tips) < len(task.after) or not tips:
            tips.append(repo.id_of("HEAD") if not self.plan.options.base else self.plan.base)
        base, *others = repo.git("merge-base", "--independent", *tips).split()
        for tip in others:
            tree, conflicts = merge(repo.folder, base, tip)
            if conflicts:
                problem = (
                    f"The work of {' and '.join(task.after)} conflicts in {', '.join(conflicts)}."
                )
                raise CLError(problem, "merge them yourself, or put one `after` the other.")
            message = f"Merge the work of {' and '.join(task.after)}"
            parents = ("-p", base, "-p", tip)
            base = repo.git(
                *repo.identity, "commit-tree", "--no-gpg-sign", *parents, "-m", message, tree
            )
        return base

    def _finish(self, job: _Job) -> None:
        task = job.task
        if not (run := self._record(task.name)):
            return
        spent_before, self._spent[task.name] = self._spent[task.name], spent_by(run)
        cycles = len(run.cycles) - self._cycles_before[task.name]
        self._has_launched |= cycles > 0
        self._was_refused |= not run.process
        if state_of(run) == "ready":
            self._ready[task.name] = run.tip
        tell(f"{task.name}: {run.ended or 'killed'}. {one_line(run.detail, 500)}".strip())
        if run.ended in _ENDS_ALL:
            self._end_all(f"{task.name} could not go on: {run.detail}", "now")
        elif (
            cycles < self.plan.options.cycles
            and not self._is_ending
            and self._met_its_share(job, run, spent_before)
        ):
            self._waiting.append(task)  # for whatever the others leave
        for each in self._waiting:
            if task.name in each.after:
                self._note_waiting(each, "It waits for its turn.")

    def _met_its_share(self, job: _Job, run: RunRecord, spent_before: Amounts) -> bool:
        if run.ended == "deadline":
            return job.until != self.plan.deadline and time.time() >= (job.until or 0)
        spent, own = self._spent[run.name], job.task.values("total_usd")
        if run.ended != "budget" or (
            own and 0 < parse_flags({"total_usd": own[0]}).total_usd <= spent.usd
        ):
            return False
        used = spent - spent_before
        return any(
            0 < share <= getattr(used, _TOTALS[key]) + 1e-6 for key, share in job.shares.items()
        )

    def _end_all(self, why: str, stop: str | None = None) -> None:
        """Starts no further task. `stop` is passed on to those at work; see `Run.stop_request`."""
        self._is_ending = True
        for task in self._waiting:
            self._note_waiting(task, why)
        self._waiting = []
        for job in self._running.values():
            if stop is not None:
                write_atomic(RunPaths(self._anchor, job.task.name).stop, stop, sync=False)

    def _close(self, runs: Sequence[RunRecord], unfinished: int) -> None:
        outcome = (
            f"{len(self.tasks) - unfinished} of {count(len(self.tasks), 'task')} ready or merged."
        )
        for line in (outcome, *runs_table(runs)):
            tell(line)
        with contextlib.suppress(CLError, OSError):
            tell(f"Report: {write_runs_page(runs)}")
        given = {"runs": [run_json(run) for run in runs]}
        notify(
            self.plan.options.notify,
            os.getcwd(),
            "attention" if unfinished else "done",
            outcome,
            given,
        )
