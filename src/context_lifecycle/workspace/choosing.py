"""Chooses the run or the session that a command means. It loads neither Typer nor Pydantic.

Where a session's id is expected, `cl/NAME` stands for the run of that name: no id holds a `/`.
"""

from __future__ import annotations

import contextlib
import os
from datetime import datetime

from context_lifecycle.config.paths import SessionPaths, adoption_mark, session_ids
from context_lifecycle.errors import CLError, Refused, SessionNotStarted, UsageError
from context_lifecycle.hosts.registry import conversation_id
from context_lifecycle.io.checkouts import checkout_of, main_checkout
from context_lifecycle.io.files import list_names, write_atomic
from context_lifecycle.record import Record
from context_lifecycle.session import directory
from context_lifecycle.session.journal import Tail, Totals
from context_lifecycle.session.lineage import SessionIndex
from context_lifecycle.session.runs import all_runs, is_under_way, list_runs, run_of
from context_lifecycle.text import count
from context_lifecycle.workspace.branch_state import is_open, state_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from context_lifecycle.models.run import CycleRecord, RunRecord

RUN_PREFIX = "cl/"


class Chosen(Record):
    """A run, a session, or both. The run is read-only: it has fields and no methods."""

    run: RunRecord | None = None
    paths: SessionPaths | None = None  # None for a run that has yet to open a session
    is_named: bool = False  # by a flag or by the environment
    remark: str = ""  # says which was chosen, when none was named

    @property
    def session_paths(self) -> SessionPaths:
        if self.paths is None:
            problem = f"The run {self.run and self.run.name} has no session on this machine."
            raise SessionNotStarted(problem, "see `cl status`.")
        return self.paths


def choose(
    anchor: str,
    env: Mapping[str, str],
    named: str | None = None,
    without_runs: Callable[[str], tuple[SessionPaths, str]] = directory.implied_session,
) -> Chosen:
    """Takes what is `named`, else the environment's session, else the latest run.

    A session that changed files after that run is taken in its place.
    """
    if chosen := named_choice(anchor, env, named):
        return chosen
    if conversation_id(env):
        raise agent_has_no_session()
    if not (runs := runs_at(anchor)):
        return _of_session(*without_runs(anchor))
    here = checkout_of(os.getcwd())
    if own := next((run for run in runs if here and run.worktree == here), None):
        return _of_run(own, f"Using the run {own.name}, whose working copy this is.")
    if later := _later_session(runs[0]):
        remark = f"Using the session {later.session_id}, which changed files after the last run."
        return _of_session(later, remark)
    return _of_run(runs[0], f"Using the latest run, {runs[0].name}.")


def named_choice(anchor: str, env: Mapping[str, str], named: str | None) -> Chosen | None:
    """Finds what a flag, the environment or the client's own id names."""
    if named and named.startswith(RUN_PREFIX):
        return _of_run(run_named(anchor, named)).replace(is_named=True)
    paths = directory.named_session(anchor, env, named)
    return _of_session(paths).replace(is_named=True) if paths else None


def agent_has_no_session() -> SessionNotStarted:
    return SessionNotStarted(
        "This agent has no session, so its hooks have not run.",
        "name a session with --session ID, or ask the user to run `cl doctor`.",
    )


def choose_one_run(
    anchor: str | None, env: Mapping[str, str], name: str | None, *, at_work: bool = False
) -> RunRecord:
    """Takes the run that is named, else the only open one. It never guesses among several.

    With `at_work`, the runs that are under way come first. Without it, only a branch counts.
    """
    if name is not None:
        return run_named(anchor, name)
    own = named_choice(anchor, env, None) if anchor else None
    if own and own.run:
        return own.run
    runs = [run for run in runs_at(anchor) if at_work or run.branch]
    running = [run for run in runs if at_work and is_under_way(run)]
    # The latest stands in for none, so that a command which was killed can be repeated.
    found = running or [run for run in runs if is_open(run, state_of(run))] or runs[:1]
    if not found:
        raise Refused("There is no run here.", "see `cl status --all`.")
    if len(found) > 1:
        names = "".join(f"\n  {run.name}" for run in found)
        raise Refused(f"Several runs are open:{names}", f"name one, as with --run {found[0].name}.")
    return found[0]


def run_named(anchor: str | None, name: str) -> RunRecord:
    runs, wanted = runs_at(anchor), name.removeprefix(RUN_PREFIX)
    found = [run for run in runs if run.name == wanted]
    found = found or [run for run in runs if run.branch == RUN_PREFIX + wanted]
    if len(found) > 1:
        places = " and ".join(run.repo for run in found)
        raise Refused(f"A run is named {wanted} in {places}.", "go into the one that you mean.")
    if not found:
        known = ", ".join(run.name for run in runs[:10])
        fix = f"use one of {known}." if known else "see `cl status --all`."
        raise Refused(f"No run is named {wanted!r} here.", fix)
    return found[0]


def cycle_numbered(run: RunRecord, number: int) -> CycleRecord:
    if found := next((cycle for cycle in run.cycles if cycle.number == number), None):
        return found
    fix = f"it has had {count(len(run.cycles), 'cycle')}; `cl status` lists them."
    raise UsageError(f"{run.name} has no cycle {number}.", fix)


def runs_at(anchor: str | None) -> list[RunRecord]:
    """Lists an anchor's runs, or with none this machine's, the latest first."""
    if anchor is None:
        runs = all_runs(read_only=True)
    else:
        # A repository that had no config keeps its runs when one of its folders gains one.
        _adopt_old_runs(anchor)
        places = {anchor, main_checkout(checkout_of(anchor) or anchor)}
        runs = [run for place in places for run in list_runs(place, read_only=True)]
    return sorted(runs, key=lambda run: (is_under_way(run), _last_moment(run)), reverse=True)


def _adopt_old_runs(anchor: str) -> None:
    """Gives a record, once, to each run that version 1.0 kept only in its sessions."""
    if os.path.exists(mark := adoption_mark(anchor)):
        return
    sessions = (SessionPaths(anchor, name) for name in session_ids(anchor, "tmp/sessions"))
    old = [
        paths
        for paths in sessions
        if os.path.isdir(paths.runs) and not os.path.exists(paths.run_link)
    ]
    with contextlib.suppress(CLError, OSError):
        for paths in sorted(old, key=lambda paths: _totals(paths).at, reverse=True):
            run_of(paths)
        if old:
            write_atomic(mark, "", sync=False)


def _last_moment(run: RunRecord) -> float:
    """Returns when it last worked, on a clock that has never been set back."""
    cycles = () if is_under_way(run) else run.cycles[-1:]
    stamp = max(run.started_at, run.ended_at, *(cycle.started_at for cycle in cycles))
    totals = _totals(SessionPaths(run.anchor, run.session_id)) if run.session_id else Totals()
    at = datetime.fromisoformat(stamp).timestamp() if stamp else 0.0
    return at + totals.clock_skew + totals.order_skew


def _totals(paths: SessionPaths) -> Totals:
    return Tail(paths.journal).totals or Totals()


def _of_run(run: RunRecord, remark: str = "") -> Chosen:
    paths = SessionPaths(run.anchor, run.session_id) if run.session_id else None
    if paths and _totals(paths).closed == "resumed":  # as by `cl session resume`
        paths = SessionPaths(run.anchor, SessionIndex(run.anchor).newest_successor(run.session_id))
    return Chosen(run=run, paths=paths if paths and paths.exists() else None, remark=remark)


def _of_session(paths: SessionPaths, remark: str = "") -> Chosen:
    return Chosen(run=run_of(paths, read_only=True), paths=paths, remark=remark)


def _later_session(run: RunRecord) -> SessionPaths | None:
    """Finds the last session to change files after the run, other than a run's or its worker's."""
    since, later, of_runs = _last_moment(run), {}, set[str]()
    for name in session_ids(run.anchor, "tmp/sessions"):
        paths = SessionPaths(run.anchor, name)
        if os.path.exists(paths.run_link):
            of_runs.update(list_names(paths.descendants))
        elif (totals := _totals(paths)).at + totals.order_skew > since:
            later[name] = paths
    if not (names := later.keys() - of_runs):
        return None
    from context_lifecycle.changes.sharing import last_change_at

    at, name = max((last_change_at(later[name]), name) for name in names)
    return later[name] if at > since else None
