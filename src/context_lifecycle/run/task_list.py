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
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from context_lifecycle.config.manifests import use_default_preset
from context_lifecycle.config.paths import RunPaths, list_paths, new_id
from context_lifecycle.errors import (
    EXIT_LEASE_RAN_OUT,
    EXIT_RUN_REFUSED,
    CLError,
    InvalidFile,
    Refused,
    UsageError,
    explained,
)
from context_lifecycle.io.files import read_bytes, read_state, remove, write_atomic
from context_lifecycle.io.processes import identify, is_running
from context_lifecycle.io.signals import hold_signals, next_signal
from context_lifecycle.lifecycle.requests import overlaid
from context_lifecycle.models.handoff import WorkerHandoff
from context_lifecycle.models.run import Amounts, Ending, RunRecord
from context_lifecycle.run import night, output
from context_lifecycle.run.bounds import spent_by
from context_lifecycle.run.output import Output, tell
from context_lifecycle.run.plan import Plan, make_plan, parse_flags
from context_lifecycle.run.start import clear_old_copies, start
from context_lifecycle.run.state import notify
from context_lifecycle.run.target import Listed, RunRequest, run_in_worktree
from context_lifecycle.run.task_file import Task
from context_lifecycle.secrets import redact
from context_lifecycle.session.runs import holding, is_under_way, list_runs, load_run, save_run
from context_lifecycle.text import count, listed, one_line, timestamp
from context_lifecycle.views.live import live_row
from context_lifecycle.views.page import write_runs_page
from context_lifecycle.views.status_text import needs_of, runs_table
from context_lifecycle.views.summary import run_json, run_summary
from context_lifecycle.workspace.branch_state import merge, state_of
from context_lifecycle.workspace.repository import Repo

_POLL_SECONDS = 0.2
# Each total of the list, and what it counts.
_TOTALS = {"total_usd": "usd", "total_tokens": "tokens", "unpriced_tokens": "tokens"}
_NEXT_TO_NOTHING = 1e-4
_LEAST_SECONDS = 60.0  # of a share of the time
_MOST_ROWS = 20  # of a longer list, the live view shows only the tasks at work
_IN_LINE = "It waits for its turn."
_CLEARED = ("merged", "discarded")
_ENDS_ALL: tuple[Ending, ...] = ("auth", "billing", "usage-limit")
_FLAG_KEYS = {"gate": "gate", "validate": "validation_command", "total_usd": "total_usd"}


@dataclass(eq=False)
class _Job:
    """How one task of the file stands."""

    task: Task
    request: RunRequest
    most_usd: float  # its own `total_usd`; 0 is no limit
    tip: str = ""  # of its branch, once it is ready
    is_merged: bool = False
    spent: Amounts = field(default_factory=Amounts)
    cycles_before: int = 0  # this command
    shares: dict[str, float] = field(default_factory=dict)  # of each total, while it runs
    until: float | None = None
    outcome: str = "waiting"

    @property
    def name(self) -> str:
        return self.task.name

    @property
    def is_finished(self) -> bool:
        return bool(self.tip) or self.is_merged


class _Budget:
    """Hands out shares that add up to no more than the totals, so each run's hooks keep those."""

    def __init__(self, plan: Plan, jobs: Collection[_Job], at_once: int) -> None:
        self._jobs, self._at_once, self._deadline = jobs, at_once, plan.deadline
        self._totals = {key: most for key in _TOTALS if (most := getattr(plan.options, key))}

    def _free(self, key: str) -> float:
        taken = (getattr(job.spent, _TOTALS[key]) + job.shares.get(key, 0) for job in self._jobs)
        return max(0.0, float(self._totals[key] - sum(taken)))

    def raised_totals(self) -> dict[str, float]:
        """Gives, for each total that is spent, the one that would allow as much again."""
        is_unpriced = any(job.spent.unpriced for job in self._jobs)
        unused = "total_usd" if is_unpriced else "unpriced_tokens"
        return {
            key: round(most + sum(getattr(job.spent, _TOTALS[key]) for job in self._jobs), 4)
            for key, most in self._totals.items()
            if key != unused and self._free(key) <= _NEXT_TO_NOTHING
        }

    @property
    def is_spent(self) -> bool:
        is_late = bool(self._deadline and self._deadline <= time.time() + 1)
        return is_late or bool(self.raised_totals())

    def allot(self, job: _Job, others_waiting: int, free_places: int, begins_at: float) -> None:
        """A share of the time counts from `begins_at`, so that a pause does not use it up."""
        parts = min(others_waiting + 1, self._at_once + 2)
        job.shares = {key: self._free(key) / parts for key in self._totals}
        job.until = self._deadline
        if job.most_usd:
            own = max(0.0, job.most_usd - job.spent.usd)
            job.shares["total_usd"] = min(job.shares.get("total_usd", own), own)
        if self._deadline and others_waiting > free_places:
            seconds = max((self._deadline - begins_at) / 2, _LEAST_SECONDS)
            job.until = min(self._deadline, begins_at + seconds)

    def flags(self, job: _Job) -> dict[str, Any]:
        flags: dict[str, Any] = dict.fromkeys(_TOTALS, 0)
        for key, share in job.shares.items():
            most = getattr(job.spent, _TOTALS[key]) + share
            flags[key] = max(round(most, 6), 1e-6) if key == "total_usd" else max(int(most), 1)
        if job.most_usd:  # it may have spent more already
            flags["total_usd"] = min(flags["total_usd"], job.most_usd)
        return flags | {"until": timestamp(job.until) if job.until else ""}

    def take_back(self, job: _Job, run: RunRecord) -> bool:
        """Frees what the job has not spent. Returns whether only its share has stopped it."""
        used, shares = spent_by(run) - job.spent, job.shares
        job.spent, job.shares = spent_by(run), {}
        if run.ended == "deadline":
            return job.until != self._deadline
        is_met = any(0 < n <= getattr(used, _TOTALS[key]) + 1e-6 for key, n in shares.items())
        return run.ended == "budget" and is_met and not 0 < job.most_usd <= job.spent.usd


def open_tasks(tasks: Sequence[Task], path: str, only: str | None) -> list[Task]:
    unticked = [task for task in tasks if not task.is_ticked]
    if chosen := [task for task in unticked if only in (None, task.name, f"cl/{task.name}")]:
        return chosen
    names = ", ".join(task.name for task in unticked)
    raise UsageError(f"{path} has no open task named {only}.", f"use one of {names}.")


class TaskList:
    """Making one changes nothing, and refuses a list that could not be carried out."""

    def __init__(
        self, request: RunRequest, path: str, tasks: list[Task], at_once: int, only: str | None
    ) -> None:
        if request.lease.task or request.handoff or request.session or "worktree" in request.flags:
            problem = "With --tasks, the file gives each task its words, its name and its branch."
            raise UsageError(problem, "drop the task, --worktree, --handoff, --session and --run.")
        self._request, self._at_once = replace(request, resume=False), at_once
        self._file, self.tasks = os.path.realpath(path), open_tasks(tasks, path, only)
        self.plan = self._plan_for_all()
        self._anchor = self.plan.target.anchor
        self._paths = list_paths(self._anchor, self._file)
        self._jobs = {task.name: self._job_for(task, path) for task in tasks}
        self._wanted = [self._jobs[task.name] for task in self.tasks]
        self._budget = _Budget(self.plan, self._jobs.values(), at_once)
        self._running, self._waiting = dict[int, _Job](), list[_Job]()
        self._process, self._began, self._is_ending = "", time.time(), False
        self._has_launched = self._was_refused = False
        self._ended_all: tuple[Ending, str] | None = None
        runs = list_runs(self._anchor, read_only=True)
        if any(run.task_list == self._file and is_running(run.list_process) for run in runs):
            fix = f"wait for it, or end it with `cl stop {shlex.quote(path)}`."
            raise Refused(f"Another `cl` is at work on {path}.", fix)

    def _plan_for_all(self) -> Plan:
        """Plans a run that stands for the list: it has the totals, and meets the same refusals."""
        flags = {**self._request.flags, "worktree": night.name_for("list")}
        if all({"gate", "validate"} & task.keys.keys() for task in self.tasks):
            flags["gate"] = "true"  # so that nobody is told that there is no gate
        lease = replace(self._request.lease, task=self.tasks[0].whole_text)
        return make_plan(replace(self._request, lease=lease, flags=flags))

    def _job_for(self, task: Task, path: str) -> _Job:
        own = {flag: value for key, flag in _FLAG_KEYS.items() for value in task.values(key)}
        request = self._request
        if task.is_ticked:
            return _Job(task, request, 0)
        try:
            lease = replace(
                request.lease,
                task=task.whole_text,
                allow=tuple(task.values("allow")) or request.lease.allow,
                forbid=(*request.lease.forbid, *task.values("forbid")),
            )
            overlaid(WorkerHandoff(), lease, self._anchor)
            night.check_length(task.whole_text)
            most_usd = parse_flags(own).total_usd
            other = run_in_worktree(self._anchor, task.name)
            if other and other.task_list != self._file and redact(task.text) not in other.task:
                problem = f"An open run with another task is named {task.name}."
                raise Refused(problem, "give this task another `name:`.")
        except CLError as error:
            raise InvalidFile(f"{path}:{task.line}: {error.problem}", error.fix) from None
        flags = {**request.flags, **own, "worktree": task.name, "notify": ""}
        flags.pop("base", None)
        return _Job(task, replace(request, lease=lease, flags=flags), most_usd)

    def run(self) -> int:
        """Gives 0 only if every task is ready or merged."""
        farewell = "The list goes on by itself. To see how it stands: cl status"
        on_launch = output.leave_terminal(detach=self.plan.options.detach, farewell=farewell)
        use_default_preset(self._anchor)
        with holding(self._anchor, os.path.basename(self._paths.folder)):
            for stale in (self._paths.stop, self._paths.pauses):
                remove(stale)
            hold_signals()
            self._process = identify(os.getpid())
            clear_old_copies(self._anchor)
            self._take_stock()
            interrupt = self._work(on_launch)
        self._close()
        if interrupt:
            return 128 + interrupt
        if all(job.is_finished for job in self._wanted):
            return 0
        return (
            EXIT_RUN_REFUSED if self._was_refused and not self._has_launched else EXIT_LEASE_RAN_OUT
        )

    # Where each task stands.

    def _take_stock(self) -> None:
        """Ready and merged tasks are left. A name that was cleared away can serve a new task."""
        runs = {run.name: run for run in list_runs(self._anchor, read_only=True)}
        for name, run in runs.items():
            job = self._jobs.get(name)
            if run.task_list == self._file and not run.process and (not job or job.task.is_ticked):
                remove(RunPaths(self._anchor, name).record)  # it never started, and never will
            elif job:
                self._read_state(job)
        for job in self._wanted:
            if not job.is_finished and job.outcome != "running":
                remove(RunPaths(self._anchor, job.name).stop)
                self._waiting.append(job)
                self._note_waiting(job, _IN_LINE)

    def _read_state(self, job: _Job) -> None:
        run = load_run(self._anchor, job.name)
        assert run
        state, task = state_of(run), job.task
        job.is_merged = state == "merged" and (task.is_ticked or redact(task.text) in run.task)
        job.tip = run.tip if state == "ready" else ""
        if job.is_finished or state == "running":
            job.outcome = state
        if state not in _CLEARED or (job.is_merged and not task.is_ticked):
            job.spent, job.cycles_before = spent_by(run), len(run.cycles)

    def _open_run(self, job: _Job) -> RunRecord | None:
        return run_in_worktree(self._anchor, job.name)

    def _unready(self, job: _Job) -> list[str]:
        return [name for name in job.task.open_after if not self._jobs[name].is_finished]

    def _command(self) -> str:
        """Spells the command that goes on with the list."""
        flags = {key: value for key, value in self._request.flags.items() if key != "notify"}
        flags |= {} if self._running else self._budget.raised_totals()
        words = ["cl", "night", "--tasks", self._file, "--jobs", str(self._at_once)]
        words += night.flag_words(replace(self._request, flags=flags))
        # The checks run in the folder where they were typed.
        there = "" if os.getcwd() == self.plan.repo else f"cd {shlex.quote(os.getcwd())} && "
        return redact(there + shlex.join(words))

    def _note_waiting(self, job: _Job, detail: str, *, is_blocked: bool = False) -> None:
        """Gives a task that has not started a record, so that `cl status` can say why."""
        if not (run := self._open_run(job)):
            paths, old = RunPaths(self._anchor, job.name), load_run(self._anchor, job.name)
            for left_over in (paths.told, paths.log) if old and old.process else ():
                remove(left_over)
            run = RunRecord(
                name=job.name,
                run_id=new_id("run", self._began),
                anchor=self._anchor,
                repo=self.plan.repo,
                task=redact(job.task.whole_text),
                after=job.task.open_after,
                waits_for=self._unready(job),
                started_at=timestamp(self._began),
                resume_command=self._command(),
                detail=one_line(redact(detail), 2_000),
            )
            if is_blocked:
                run.ended, run.ended_at = "blocked", timestamp(time.time())
        elif is_under_way(run):
            return
        elif is_blocked:
            run.advice = [f"It could not go on. {one_line(redact(detail), 2_000)}"]
        run.task_list, run.list_process = self._file, self._process
        save_run(run)

    # Starting and ending the runs.

    def _work(self, on_launch: Callable[[], None]) -> signal.Signals | None:
        interrupt, screen = None, Output(is_live=True, outlives_readers=True)
        with screen.showing(lambda: list(self._rows())) as redraw:
            while True:
                if (stop := read_bytes(self._paths.stop)) is not None:
                    self._start_no_more("You ran `cl stop`.")
                    for job in self._running.values():
                        write_atomic(RunPaths(self._anchor, job.name).stop, stop, sync=False)
                while len(self._running) < self._at_once and (next_job := self._next()):
                    self._start(next_job)
                if not self._running:
                    break
                if (received := next_signal(_POLL_SECONDS)) and received.asks_to_stop:
                    interrupt = received.number
                    self._start_no_more(f"The list was interrupted by {interrupt.name}.")
                    for child in self._running:
                        os.kill(child, interrupt)
                if not self._has_launched and any(map(self._cycles_of, self._running.values())):
                    self._has_launched = True
                    on_launch()
                for child in list(self._running):
                    if (ended := os.waitpid(child, os.WNOHANG))[0]:
                        self._finish(self._running.pop(child), os.waitstatus_to_exitcode(ended[1]))
                redraw()
        how = "ran out of money or time" if self._budget.is_spent else "ended"
        self._start_no_more(f"The list {how} before this task's turn.")
        return interrupt

    def _cycles_of(self, job: _Job) -> int:
        run = load_run(self._anchor, job.name, read_only=True)
        return len(run.cycles) - job.cycles_before if run else 0

    def _next(self) -> _Job | None:
        for job in () if self._budget.is_spent else self._waiting:
            if not (self._unready(job) or os.path.exists(RunPaths(self._anchor, job.name).stop)):
                return job
        return None

    def _still_to_start(self) -> int:
        """Counts the waiting tasks that can yet start, since none that they need has failed."""
        hopeful = {job.name for job in self._running.values()}
        hopeful |= {job.name for job in self._waiting if not self._unready(job)}
        for job in self._waiting:
            hopeful |= {job.name} if hopeful.issuperset(self._unready(job)) else set()
        return sum(job.name in hopeful for job in self._waiting)

    def _start(self, job: _Job) -> None:
        begins_at = max([time.time(), *(at for _, at in read_state(self._paths.pauses).values())])
        free_places = self._at_once - len(self._running) - 1
        self._budget.allot(job, self._still_to_start() - 1, free_places, begins_at)
        self._waiting.remove(job)
        tell(f"{job.name}: started.")
        if child := os.fork():
            self._running[child] = job
            return
        output.leave_list()
        try:
            sys.exit(start(make_plan(self._request_for(job))))
        except (CLError, OSError) as error:
            self._note_waiting(job, explained(error), is_blocked=True)
            sys.exit(EXIT_RUN_REFUSED)

    def _request_for(self, job: _Job) -> RunRequest:
        flags = {**job.request.flags, **self._budget.flags(job)}
        earlier = [self._jobs[name] for name in job.task.after]
        if self._open_run(job):
            flags["cycles"] = self.plan.options.cycles - self._cycles_of(job)
        else:
            flags["base"] = self._base_on(earlier)
        after = [each.name for each in earlier if each.is_finished]
        return replace(job.request, flags=flags, listed=Listed(self._file, self._process, after))

    def _base_on(self, earlier: Sequence[_Job]) -> str:
        """Merges the branches that a task comes after. Merged work is in the list's own base."""
        repo, names = Repo(self.plan.repo), " and ".join(job.name for job in earlier)
        tips = [job.tip or self.plan.base for job in earlier] or [self.plan.base]
        base, *others = repo.git("merge-base", "--independent", *tips).split()
        for tip in others:
            tree, conflicts = merge(repo.folder, base, tip)
            if conflicts:
                problem = f"The work of {names} conflicts in {listed(conflicts)}."
                raise CLError(problem, "merge them yourself, or put one `after` the other.")
            options = ("--no-gpg-sign", "-p", base, "-p", tip, "-m", f"Merge the work of {names}")
            base = repo.git(*repo.identity, "commit-tree", *options, tree)
        return base

    def _finish(self, job: _Job, code: int) -> None:
        if not (run := load_run(self._anchor, job.name)):
            job.shares = {}
            return
        if self._ended_all and run.ended == "stopped":  # by the list, and not by the person
            run.ended, run.detail = self._ended_all
            save_run(run)
        cycles, met_its_share = self._cycles_of(job), self._budget.take_back(job, run)
        self._has_launched |= cycles > 0
        self._was_refused |= code == EXIT_RUN_REFUSED
        job.tip = run.tip if state_of(run) == "ready" else ""
        job.outcome = "ready" if job.tip else run.ended or "killed"
        tell(f"{job.name}: {one_line(needs_of(run_summary(run)), 2_000)}")
        if run.ended in _ENDS_ALL and code != EXIT_RUN_REFUSED and not self._ended_all:
            self._ended_all = (run.ended, why := f"{job.name} could not go on: {run.detail}")
            self._start_no_more(why)
            write_atomic(self._paths.stop, "now")
        elif met_its_share and cycles < self.plan.options.cycles and not self._is_ending:
            self._waiting.append(job)  # for whatever the others leave
        for other in self._waiting:
            if job.name in other.task.after:
                self._note_waiting(other, _IN_LINE)

    def _start_no_more(self, why: str) -> None:
        for job in self._waiting:
            self._note_waiting(job, why)
        self._waiting, self._is_ending = [], True

    # What the person sees.

    @property
    def _progress(self) -> str:
        finished = sum(job.is_finished for job in self._wanted)
        return f"{finished} of {count(len(self._wanted), 'task')} ready or merged."

    def _rows(self) -> Iterator[str]:
        yield self._progress
        for job in self._wanted:
            if job in self._running.values():
                run = load_run(self._anchor, job.name, read_only=True)
                yield live_row(run) if run else job.name
            elif len(self._wanted) <= _MOST_ROWS:
                unready = " and ".join(self._unready(job))
                yield f"{job.name} · {f'waits for {unready}' if unready else job.outcome}"

    def _close(self) -> None:
        runs = [run for job in self._wanted if (run := load_run(self._anchor, job.name))]
        for line in (self._progress, *runs_table(runs)):
            tell(line)
        with contextlib.suppress(CLError, OSError):
            tell(f"Report: {write_runs_page(runs)}")
        state = "done" if all(job.is_finished for job in self._wanted) else "attention"
        if state != "done":
            tell(f"To go on: {self._command()}")
        given = {"runs": [run_json(run) for run in runs]}
        notify(self.plan.options.notify, os.getcwd(), state, self._progress, given)
