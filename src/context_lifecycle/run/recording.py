"""A run's record as a command begins and ends. It is written before anything else happens."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import time
from collections.abc import Sequence

from context_lifecycle.config import trust
from context_lifecycle.config.paths import RunPaths, new_id
from context_lifecycle.errors import CLError, explained
from context_lifecycle.io import git
from context_lifecycle.io.checkouts import checkout_of
from context_lifecycle.io.files import remove
from context_lifecycle.io.processes import identify
from context_lifecycle.lifecycle.writing import make_durable
from context_lifecycle.models.run import CheckPlace, RunRecord
from context_lifecycle.run.bounds import lift_ceilings
from context_lifecycle.run.endings import RunEnding
from context_lifecycle.run.output import tell
from context_lifecycle.run.plan import Plan
from context_lifecycle.run.state import Run, reread
from context_lifecycle.run.target import shown_command
from context_lifecycle.secrets import redact
from context_lifecycle.session.runs import load_run
from context_lifecycle.session.shared_runs import share
from context_lifecycle.text import timestamp
from context_lifecycle.workspace.copy import copy_folder

# These say how one command runs, or may hold a secret address, so no resume inherits them.
_NOT_KEPT = ("notify", "detach")
_REFUSED_WITH_THE_COMMAND = (
    *("ended", "ended_at", "exit_code", "detail", "objections", "resume_command", "flags"),
    *("gate_command", "validation_command", "check_places", "before", "max_cycles"),
)


def open_record(plan: Plan, name: str) -> RunRecord:
    """Gives a new record, or the one that the plan continues, with the plan written into it."""
    request, options, paths = plan.request, plan.options, RunPaths(plan.target.anchor, name)
    record = _earlier_record(plan, plan.continues) if plan.continues else _new_record(plan, name)
    remove(paths.stop)
    # What the person told a task while it waited for its turn is still to be heard.
    if not plan.continues and (replaced := load_run(record.anchor, name)) and replaced.process:
        remove(paths.told)
        remove(paths.log)
    if record.ended in ("done", "unverified"):
        record.objections = []  # further work has a new claim, which gets its own hearing
    record.flags = {
        key: redact(value) if isinstance(value, str) else value
        for key, value in request.flags.items()
        if key not in _NOT_KEPT
    }
    record.is_night, record.no_sandbox = request.is_night, request.no_sandbox
    if request.is_night:
        record.client_args, record.log = [redact(word) for word in request.words], paths.log
    if request.listed:
        record.task_list, record.list_process, after = request.listed
        record.after = record.after or after
    record.commits = bool(options.worktree or options.commit)
    record.runtime, record.process = plan.command.runtime, identify(os.getpid())
    record.command = shown_command([*plan.command.head, *plan.command.args])
    record.resume_command = _resume_command(plan, name)
    record.task = redact(plan.target.terms.task_description) or record.task
    record.max_cycles = (record.next_cycle or 1) - 1 + options.cycles
    record.max_usd, record.max_tokens = options.total_usd, options.total_tokens
    record.deadline = timestamp(plan.deadline) if plan.deadline else ""
    record.ended, record.ended_at, record.exit_code, record.detail = None, "", None, ""
    record.waiting, record.doing_since, record.advice = None, "", []
    _note_flagged_checks(record, plan)
    return record


def _new_record(plan: Plan, name: str) -> RunRecord:
    now, repo, session = time.time(), plan.repo, plan.target.session
    record = RunRecord(
        name=name,
        run_id=new_id("run", now),
        anchor=plan.target.anchor,
        repo=repo,
        folder=_here(plan),
        lease=plan.request.stored_lease,
        base=plan.base,
        base_branch=repo and git.current_branch(repo),
        session_id=session.paths.session_id if session else "",
        started_at=timestamp(now),
    )
    if plan.options.worktree:
        record.worktree, record.branch = copy_folder(repo, name), f"cl/{name}"
    return record


def _earlier_record(plan: Plan, earlier: RunRecord) -> RunRecord:
    """Reads it again, now that the run's lock is held. One from another machine is adopted."""
    stored = load_run(plan.target.anchor, earlier.name)
    if stored and stored.run_id == earlier.run_id:
        return stored
    here = _new_record(plan, earlier.name)
    local = {name: getattr(here, name) for name in ("repo", "worktree", "branch", "base_branch")}
    has_base = earlier.base and git.ask_git(plan.repo, "cat-file", "-e", earlier.base) is not None
    base = earlier.base if has_base else git.head(plan.repo)
    return earlier.model_copy(deep=True, update=local | {"base": base})


def _here(plan: Plan) -> str:
    return os.path.relpath(os.getcwd(), checkout_of(os.getcwd()) or plan.target.anchor)


def _note_flagged_checks(record: RunRecord, plan: Plan) -> None:
    """A flag's command runs where it was typed, and a file's at the checkout's root."""
    for name, key in (("gate", "gate"), ("validation", "validation_command")):
        command = getattr(plan.options, key).strip()
        place = CheckPlace(seconds=plan.options.validation_timeout_seconds)
        if key in plan.typed and command:
            place.folder = _here(plan)
            trust.approve(record.anchor, command, "person")  # for `--done`, and for a resume
        elif key in plan.request.flags:
            place.folder = record.check_places.get(name, CheckPlace(folder=_here(plan))).folder
        if command or name == "gate":
            note_check(record, name, command, place)


def note_check(record: RunRecord, name: str, command: str, place: CheckPlace) -> None:
    """Another command's results say nothing about this one, so they are forgotten."""
    if redact(command) != getattr(record, f"{name}_command"):
        setattr(record, f"{name}_command", redact(command))
        setattr(record.before, name, None)
        record.baseline.first_tallies.pop(name, None)
        if name == "gate":
            record.baseline.tally = None
    record.check_places[name] = place


def _resume_command(plan: Plan, name: str, more: Sequence[str] = ()) -> str:
    request = plan.request
    words = ["cl", "night" if request.is_night else "run", "--resume", "--run", name, *more]
    return redact(shlex.join(words if request.is_night else [*words, "--", *request.words]))


def take_back(run: Run) -> None:
    """After a refusal before any work, the earlier run is as it was, and a new one is gone."""
    record, earlier, copy = run.record, run.plan.continues, run.copy
    with contextlib.suppress(CLError, OSError):
        if earlier:
            for name in _REFUSED_WITH_THE_COMMAND:
                setattr(record, name, getattr(earlier, name))
            record.baseline.first_tallies = earlier.baseline.first_tallies
            record.baseline.tally = earlier.baseline.tally
            run.save()
            return
        if copy and record.tip == record.base and not copy.unsaved():
            copy.remove()
            git.ask_git(record.repo, "update-ref", "-d", f"refs/heads/{record.branch}", record.tip)
        remove(run.paths.record)
        if hasattr(run, "session") and not run.plan.target.session:
            for folder in (run.session.paths.root, run.session.paths.tmp):
                shutil.rmtree(folder)
        elif hasattr(run, "session") and run.plan.target.earlier:
            run.record = run.plan.target.earlier  # or the session would go on without its flags
            run.work_in(run.session)


def end(run: Run, ending: RunEnding, raising_flags: Sequence[str]) -> None:
    record, now = run.record, timestamp(time.time())
    record.ended, record.detail, record.exit_code = ending
    record.ended_at, record.waiting, record.doing_since = now, None, ""
    record.resume_command = _resume_command(run.plan, record.name, raising_flags)
    for cycle in (cycle for cycle in record.cycles if cycle.ended is None):
        cycle.ended, cycle.detail = ending.reason, ending.detail
    try:
        run.save()
        if hasattr(run, "session"):
            lift_ceilings(session := reread(run.session))
            if not session.paths.is_archived:
                make_durable(session)
            share(record, session)
    except (CLError, OSError) as error:
        tell(f"The run's record was not saved: {explained(error)}")
